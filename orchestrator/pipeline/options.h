/* Fills option structs from YAML, by their tables. */
#ifndef SC_PIPELINE_OPTIONS_H
#define SC_PIPELINE_OPTIONS_H

#include "orchestrator/pipeline/tree.h"

typedef struct {
    const sc_option *table;
    void *values; /* zeroed. What it comes to point to belongs to the tree */
} sc_option_target;

typedef struct {
    sc_problems *problems;
    const char *owner;   /* for messages: "stage 'pool'"; NULL for a command's flags */
    const char *folder;  /* that relative paths start from; NULL leaves them as they are */
    const char *ignored; /* a name in the map that the caller deals with */
    uint64_t hash;       /* gains every value that is neither neutral nor a preset */
} sc_option_reader;

/* Reads a map whose names come from any of the tables. It leaves the map as it was understood: names
 * as the tables spell them, presets added, paths absolute. Returns whether there was no problem. */
bool sc_options_read(sc_option_reader *reader, sc_yaml *map, const sc_option_target *targets, size_t count);

/* The entry after all the forms of this option. */
const sc_option *sc_option_next(const sc_option *option);

/* What all its forms take, in words: "auto, all or a whole number from 1". The caller frees it. */
char *sc_option_takes(const sc_option *option);

#endif
