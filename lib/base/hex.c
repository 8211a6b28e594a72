#include "base/hex.h"

#include "base/memory.h"

static int digit_value(char c) {
    if (c >= '0' && c <= '9')
        return c - '0';
    c = (char)(c | 0x20);
    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

static bool is_separator(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == ',' || c == ':';
}

bool sc_hex_parse(const char *text, size_t length, uint8_t *bytes, size_t capacity, size_t *size,
                  sc_error *err) {
    size_t count = 0, groups = 0, longest = 0, odd = 0;
    for (size_t at = 0; at < length;) {
        if (is_separator(text[at])) {
            at++;
            continue;
        }
        if (length - at > 2 && text[at] == '0' && (text[at + 1] | 0x20) == 'x' && !is_separator(text[at + 2]))
            at += 2;
        size_t first = at;
        int byte = 0;
        for (; at < length && !is_separator(text[at]); at++) {
            int digit = digit_value(text[at]);
            if (digit < 0)
                return sc_refuse(err, "character %zu is not a hex digit", at + 1);
            bool second = (at - first) % 2;
            byte = second ? byte * 16 + digit : digit;
            count += !second;
            if (count <= capacity)
                bytes[count - 1] = (uint8_t)byte;
        }
        groups++;
        longest = SC_MAX(longest, at - first);
        odd = (at - first) % 2 ? at - first : odd;
    }
    if (odd && (longest > 2 || groups == 1))
        return sc_refuse(err, "an odd number of hex digits (%zu); each byte takes two", odd);
    *size = count;
    return true;
}

char *sc_hex_format(const uint8_t *bytes, size_t size) {
    char *text = SC_NEW(char, 2 * size + 1);
    for (size_t i = 0; i < size; i++) {
        text[2 * i] = "0123456789abcdef"[bytes[i] >> 4];
        text[2 * i + 1] = "0123456789abcdef"[bytes[i] & 15];
    }
    return text;
}
