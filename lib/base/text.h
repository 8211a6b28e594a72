/* Text for people to read. */
#ifndef SC_BASE_TEXT_H
#define SC_BASE_TEXT_H

#include <stdio.h>

/* A count with commas between thousands. The text lasts until the end of the enclosing block. */
#define SC_GROUPED(count) sc_grouped((double)(count), (char[32]){0})
const char *sc_grouped(double count, char text[32]);

/* Prints `lead`, then the text broken at spaces to fit 100 columns, later lines indented as far. */
void sc_print_wrapped(FILE *out, const char *lead, const char *text);

#endif
