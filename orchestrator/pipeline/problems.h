/* The faults of a pipeline, gathered so that they can all be told at once. */
#ifndef SC_PIPELINE_PROBLEMS_H
#define SC_PIPELINE_PROBLEMS_H

#include "runtime/option.h"
#include "runtime/pipeline.h"

/* A line of 0 is no place in a file: `origin`, which is borrowed, is then a flag or the PATH=VALUE of
 * a --set, whose value is never printed since it may be a key. */
typedef struct {
    const char *origin;
    size_t line, column;
} sc_position;

typedef struct {
    sc_position at;
    size_t order;
    char *text;
} sc_problem;

/* Starts as {0}. */
struct sc_problems {
    sc_problem *items;
    size_t count;
};

void sc_problem_add(sc_problems *problems, sc_position at, const char *format, ...) SC_PRINTF(3);

/* Writes them to stderr in the order of the file. */
void sc_problems_print(sc_problems *problems);
void sc_problems_clear(sc_problems *problems);

typedef SC_LIST(const char *) sc_words;

/* Whether two names differ at most in letter case, or in '-' for '_'. */
bool sc_same_word(const char *a, const char *b);

/* "did you mean 'x'?" if one of the words is near, else "choose from a, b, c". The caller frees it. */
char *sc_suggest(const char *wrong, sc_words words);

/* The words of a list that ends with NULL, borrowed. */
sc_words sc_words_of(const char *const *list);
/* With `separator` between them. The caller frees it. */
char *sc_words_join(sc_words words, const char *separator);

#endif
