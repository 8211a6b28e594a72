#include "orchestrator/pipeline/problems.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MOST_PRINTED = 100, LONGEST_COMPARED = 64 };

void sc_problem_add(sc_problems *problems, sc_position at, const char *format, ...) {
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    sc_problem problem = {at, problems->count, sc_format("%s", text)};
    *SC_APPEND(problems->items, problems->count) = problem;
}

static int by_position(const void *left, const void *right) {
    const sc_problem *a = left, *b = right;
    size_t x[] = {a->at.line, a->at.column, a->order}, y[] = {b->at.line, b->at.column, b->order};
    for (size_t i = 0; i < SC_COUNT(x); i++)
        if (x[i] != y[i])
            return x[i] < y[i] ? -1 : 1;
    return 0;
}

void sc_problems_print(sc_problems *problems) {
    if (problems->count)
        qsort(problems->items, problems->count, sizeof *problems->items, by_position);
    for (size_t i = 0; i < SC_MIN(problems->count, MOST_PRINTED); i++) {
        const sc_problem *problem = &problems->items[i];
        const char *origin = problem->at.origin;
        if (problem->at.line)
            fprintf(stderr, "%s:%zu:%zu: %s\n", origin, problem->at.line, problem->at.column, problem->text);
        else
            fprintf(stderr, "%s%.*s: %s\n", strchr(origin, '=') ? "--set " : "", (int)strcspn(origin, "="),
                    origin, problem->text);
    }
}

void sc_problems_clear(sc_problems *problems) {
    for (size_t i = 0; i < problems->count; i++)
        free(problems->items[i].text);
    free(problems->items);
    *problems = (sc_problems){0};
}

static int folded(char c) {
    return c == '_' ? '-' : tolower((unsigned char)c);
}

bool sc_same_word(const char *a, const char *b) {
    while (*a && folded(*a) == folded(*b))
        a++, b++;
    return !*a && !*b;
}

/* Insertions, deletions, changes and swaps of neighbours. */
static size_t edit_distance(const char *a, const char *b) {
    size_t n = strnlen(a, LONGEST_COMPARED), m = strnlen(b, LONGEST_COMPARED);
    uint8_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= n; i++)
        for (size_t j = 0; j <= m; j++) {
            size_t best = i + j;
            if (i && j) {
                best = SC_MIN(cost[i - 1][j], cost[i][j - 1]) + 1u;
                best = SC_MIN(best, cost[i - 1][j - 1] + (size_t)(folded(a[i - 1]) != folded(b[j - 1])));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = SC_MIN(best, cost[i - 2][j - 2] + 1u);
            cost[i][j] = (uint8_t)best;
        }
    return cost[n][m];
}

char *sc_suggest(const char *wrong, sc_words words) {
    const char *nearest = NULL;
    size_t least = 2 + strlen(wrong) / 4;
    for (size_t i = 0; i < words.count; i++) {
        size_t distance = edit_distance(wrong, words.items[i]);
        if (distance < least) {
            least = distance;
            nearest = words.items[i];
        }
    }
    if (nearest)
        return sc_format("did you mean '%s'?", nearest);
    SC_SCOPED char *all = sc_words_join(words, ", ");
    return words.count ? sc_format("choose from %s", all) : sc_format("remove it");
}

sc_words sc_words_of(const char *const *list) {
    sc_words words = {(const char **)list, 0};
    while (list[words.count])
        words.count++;
    return words;
}

char *sc_words_join(sc_words words, const char *separator) {
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (size_t i = 0; i < words.count; i++)
        fprintf(out, "%s%s", i ? separator : "", words.items[i]);
    fclose(out);
    return text;
}
