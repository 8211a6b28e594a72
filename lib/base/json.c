#include "base/json.h"

#include "base/file.h"
#include "base/memory.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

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

json_t *sc_json_load(const char *folder, const char *name, sc_error *err) {
    SC_SCOPED char *path = sc_format("%s/%s", folder, name);
    size_t size;
    SC_SCOPED char *text = sc_file_read(path, (size_t)1 << 30, &size, err);
    json_error_t problem;
    json_t *value = text ? json_loadb(text, size, 0, &problem) : NULL;
    if (text && !value)
        sc_refuse(err, "%s:%d:%d: %s", path, problem.line, problem.column, problem.text);
    return value;
}

bool sc_json_store(const char *folder, const char *name, const json_t *value, sc_error *err) {
    SC_SCOPED char *text = json_dumps(value, SC_JSON_STYLE), *line = sc_format("%s\n", text);
    SC_SCOPED char *path = sc_format("%s/%s", folder, name);
    return sc_file_replace(path, line, strlen(line), err);
}
