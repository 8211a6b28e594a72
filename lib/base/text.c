#include "base/text.h"

#include <string.h>

enum { COLUMNS = 100 };

const char *sc_grouped(double count, char text[32]) {
    char digits[24], *end = text;
    snprintf(digits, sizeof digits, "%.0f", count);
    for (size_t i = 0, length = strlen(digits); i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    *end = '\0';
    return text;
}

void sc_print_wrapped(FILE *out, const char *lead, const char *text) {
    int indent = fprintf(out, "%s", lead), column = indent;
    while (text && *text) {
        int word = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + word > COLUMNS)
            column = fprintf(out, "\n%*s", indent, "") - 1;
        column += fprintf(out, "%s%.*s", column > indent ? " " : "", word, text);
        text += word;
        if (*text && *text++ == '\n')
            column = fprintf(out, "\n%*s", *text && *text != '\n' ? indent : 0, "") - 1;
    }
    fputc('\n', out);
}
