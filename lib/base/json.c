#include "base/json.h"

#include "base/memory.h"

#include <math.h>
#include <stdarg.h>

json_t *sc_json_text(const char *text) {
    json_t *value = json_string(text);
    if (value)
        return value;
    SC_SCOPED char *ascii = sc_format("%s", text);
    for (char *c = ascii; *c; c++)
        *c = (unsigned char)*c < 128 ? *c : '?';
    return json_string(ascii);
}

json_t *sc_json_at(const json_t *value, ...) {
    va_list names;
    va_start(names, value);
    for (const char *name; (name = va_arg(names, const char *));)
        value = json_object_get(value, name);
    va_end(names);
    return (json_t *)value;
}

char *sc_number_list(const json_t *numbers) {
    enum { MOST_LISTED = 32 };
    char *list = sc_format("%s", "");
    for (size_t i = 0; i < SC_MIN(json_array_size(numbers), MOST_LISTED + 1); i++) {
        SC_SCOPED char *before = list;
        list = i == MOST_LISTED ? sc_format("%s and %zu more", before, json_array_size(numbers) - i)
                                : sc_format("%s%s%lld", before, i ? ", " : "",
                                            json_integer_value(json_array_get(numbers, i)));
    }
    return list;
}

json_t *sc_json_measure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}
