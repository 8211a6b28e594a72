#include "base/json.h"

#include "base/memory.h"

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
