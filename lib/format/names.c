#include "format/names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { MOST_WORDS = 48, WORD_SIZE = 40 };

static const char *const subject_words[SC_SUBJECT_UNKNOWN] = {
    [SC_FIELD_PLAINTEXT] = " plaintext plain ptext ptxt pt textin input datain ",
    [SC_FIELD_CIPHERTEXT] = " ciphertext cipher ctext ctxt ct textout output dataout ",
    [SC_FIELD_KEY] = " key keylist knownkey ",
    [SC_FIELD_LABEL] = " label ",
    [SC_FIELD_MASK] = " mask ",
    [SC_FIELD_GROUP] = " group setindex ",
    [SC_SUBJECT_TRACES] = " trace wave waveform sample measurement leakage ",
};
static const char *const filler_words = " metadata meta data list array aes tvla hex ";

typedef struct {
    char text[MOST_WORDS][WORD_SIZE];
    size_t count, first_of_leaf;
} words;

/* Whether the list has the two words joined, with or without their final s. */
static bool among(const char *list, const char *first, const char *second) {
    char word[2 * WORD_SIZE + 2] = " ";
    char *end = stpcpy(stpcpy(word + 1, first), second);
    end -= end[-1] == 's' && end - word > 2;
    memcpy(end, " ", 2);
    return strstr(list, word);
}

/* Splits at punctuation, between letters and digits, and before a capital that follows a small letter. */
static void split(const char *name, size_t length, words *all) {
    all->count = all->first_of_leaf = 0;
    size_t used = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned char c = name[i], before = i ? name[i - 1] : 0;
        if (c == '/')
            all->first_of_leaf = all->count;
        if (!isalnum(c) && c < 0x80) {
            used = 0;
            continue;
        }
        if (!used || used == WORD_SIZE - 1 || !isdigit(c) != !isdigit(before) ||
            (isupper(c) && islower(before))) {
            if (all->count == MOST_WORDS)
                return;
            all->count++;
            used = 0;
        }
        all->text[all->count - 1][used++] = (char)tolower(c);
        all->text[all->count - 1][used] = '\0';
    }
}

static bool is_word(const words *all, size_t i) {
    return i < all->count && !isdigit((unsigned char)all->text[i][0]);
}

/* The subject that word i stands for, alone or with the next; *length says which. */
static int subject_at(const words *all, size_t i, size_t *length) {
    for (*length = is_word(all, i) ? 1 + is_word(all, i + 1) : 0; *length; --*length)
        for (int subject = 0; subject < SC_SUBJECT_UNKNOWN; subject++)
            if (among(subject_words[subject], all->text[i], *length == 2 ? all->text[i + 1] : ""))
                return subject;
    *length = 1;
    return SC_SUBJECT_UNKNOWN;
}

static sc_name understand(const char *text, size_t text_length) {
    words all;
    split(text, text_length, &all);
    sc_name name = {SC_SUBJECT_UNKNOWN};
    for (size_t i = 0, length; i < all.count; i += length) {
        const char *word = all.text[i];
        int subject = subject_at(&all, i, &length);
        bool plain = is_word(&all, i);
        name.profiling |= plain && among(" profiling profile train training ", word, "");
        name.attack |= plain && among(" attack test ", word, "");
        if (subject != SC_SUBJECT_UNKNOWN) {
            name.subject = i >= all.first_of_leaf ? subject : name.subject;
        } else if (!plain || !among(filler_words, word, "")) {
            size_t used = strlen(name.owner);
            snprintf(name.owner + used, sizeof name.owner - used, "%s ", word);
        }
    }
    return name;
}

sc_name sc_name_of_array(const char *name) {
    return understand(name, strlen(name));
}

sc_name sc_name_of_file(const char *path) {
    return understand(sc_leaf(path), (size_t)(sc_extension(path) - sc_leaf(path)));
}

const char *sc_leaf(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *sc_extension(const char *path) {
    const char *dot = strrchr(sc_leaf(path), '.');
    return dot && isalpha((unsigned char)dot[1]) ? dot : path + strlen(path);
}

const char *sc_parent(sc_pool *pool, const char *path) {
    int length = (int)(sc_leaf(path) - path);
    return length ? sc_pool_format(pool, "%.*s", SC_MAX(length - 1, 1), path) : ".";
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Of any length. If they are equal, moves past both. */
static int compare_numbers(const char **a, const char **b) {
    const char *x = *a, *y = *b;
    while (*x == '0')
        x++;
    while (*y == '0')
        y++;
    int order = 0;
    for (; is_digit(*x) && is_digit(*y); x++, y++)
        order = order ? order : *x - *y;
    *a = x;
    *b = y;
    return is_digit(*x) ? 1 : is_digit(*y) ? -1 : order;
}

int sc_name_compare(const char *a, const char *b) {
    size_t same = 0;
    while (a[same] && a[same] == b[same])
        same++;
    while (same && isdigit((unsigned char)a[same - 1]))
        same--;
    for (const char *x = a + same, *y = b + same; *x || *y;) {
        if (isdigit((unsigned char)*x) && isdigit((unsigned char)*y)) {
            int order = compare_numbers(&x, &y);
            if (order)
                return order;
        } else if (*x++ != *y++) {
            return (unsigned char)x[-1] - (unsigned char)y[-1];
        }
    }
    return strcmp(a, b);
}
