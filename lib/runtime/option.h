/* An option table is the only description of an option: parsing, range checks, help, the reference
 * and the JSON Schema all come from it. Stages and commands both use these tables.
 *
 *     {SC_OPT_SIZE(crop_options, length), .min = 1, .preset = "50", .unit = "samples", .help = "..."},
 *
 * An option that takes several forms (`pois: 10`, `pois: all`, `pois: [3, 7]`) has one entry for each,
 * next to each other, with a field of its own and `.as` for the shared name. The first entry has the
 * preset and the help. A field that gets no value is zero, except that a choice is -1 and a real NaN. */
#ifndef SC_RUNTIME_OPTION_H
#define SC_RUNTIME_OPTION_H

#include "base/bytes.h"
#include "base/memory.h"
#include "base/samples.h"

typedef enum {
    SC_OPTION_BOOL,   /* bool */
    SC_OPTION_SIZE,   /* size_t */
    SC_OPTION_REAL,   /* double, finite */
    SC_OPTION_TEXT,   /* const char * */
    SC_OPTION_PATH,   /* const char *, made absolute from the pipeline file's folder */
    SC_OPTION_CHOICE, /* int or an enum: the index in `choices` */
    SC_OPTION_KEY,    /* sc_bytes, from hex; never quoted in a message */
    SC_OPTION_RANGE,  /* sc_range, from [first, end] with first < end */
    SC_OPTION_GROUP,  /* a struct, described by the table `group` */
} sc_option_type;

typedef struct sc_option {
    const char *field; /* NULL ends a table */
    sc_option_type type;
    size_t offset, size; /* of the field; for a list, the size is an item's */
    bool list;

    const char *as;     /* the user's name for it, where that is not the field's */
    const char *preset; /* YAML text, used when the option is not given */
    bool required;
    bool neutral;    /* changes no result, so changing it keeps the work of a run */
    double min, max; /* of a number; a max of 0 is no limit, and a real with both 0 has none at all */
    const char *const *choices; /* ends with NULL */
    const struct sc_option *group;
    const char *bare; /* for a command's flag: its value when none follows it */
    const char *unit; /* "samples"; for a command's flag, the placeholder: "DIR" */
    const char *help;
} sc_option;

#define SC_OPT(kind, options, name)                                                                          \
    .field = #name, .type = (kind), .offset = offsetof(options, name), .size = sizeof(((options *)0)->name)
/* For an SC_LIST. A lone value is read as a list of one. */
#define SC_OPT_LIST(kind, options, name)                                                                     \
    .field = #name, .type = (kind), .offset = offsetof(options, name),                                       \
    .size = sizeof(*((options *)0)->name.items), .list = true

#define SC_OPT_BOOL(options, name) SC_OPT(SC_OPTION_BOOL, options, name)
#define SC_OPT_SIZE(options, name) SC_OPT(SC_OPTION_SIZE, options, name)
#define SC_OPT_REAL(options, name) SC_OPT(SC_OPTION_REAL, options, name)
#define SC_OPT_TEXT(options, name) SC_OPT(SC_OPTION_TEXT, options, name)
#define SC_OPT_PATH(options, name) SC_OPT(SC_OPTION_PATH, options, name)
#define SC_OPT_KEY(options, name) SC_OPT(SC_OPTION_KEY, options, name)
#define SC_OPT_RANGE(options, name) SC_OPT(SC_OPTION_RANGE, options, name)
#define SC_OPT_CHOICE(options, name, names) SC_OPT(SC_OPTION_CHOICE, options, name), .choices = (names)
#define SC_OPT_GROUP(options, name, table) SC_OPT(SC_OPTION_GROUP, options, name), .group = (table)

static inline const char *sc_option_name(const sc_option *option) {
    return option->as ? option->as : option->field;
}

#endif
