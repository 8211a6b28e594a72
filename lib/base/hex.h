/* Keys and blocks as users type them. */
#ifndef SC_BASE_HEX_H
#define SC_BASE_HEX_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* Reads hex in either case, whole or in groups split by blanks, commas or colons, each with or without
 * 0x. Where no group is longer than two digits, each is a byte, even a lone digit. Writes at most
 * `capacity` bytes and sets *size to the number that the text holds. Errors never quote the text,
 * since it may be a key. */
bool sc_hex_parse(const char *text, size_t length, uint8_t *bytes, size_t capacity, size_t *size,
                  sc_error *err);

/* Lower case. The caller frees it. */
char *sc_hex_format(const uint8_t *bytes, size_t size);

#endif
