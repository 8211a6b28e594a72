/* Finding files: those that a path stands for (see traceset.h), and those that belong with them. */
#ifndef SC_FORMAT_PATHS_H
#define SC_FORMAT_PATHS_H

#include "format/traceset.h"

/* The file itself, a glob's matches or all of a folder's files, in numeric order. */
bool sc_paths_expand(const char *path, sc_paths *paths, sc_error *err);

/* As sc_paths_find(). If that lists the traces' folder, `near` gets all of its files; the caller frees it. */
bool sc_paths_find_among(const char *path, sc_paths *paths, sc_paths *near, sc_error *err);

/* For each field, the files beside the traces whose names say that they hold it: one for each trace file, or
 * one for all where no other traces are near that it could belong to. Uses up `near`, which may be empty. */
void sc_paths_beside(const sc_paths *traces, sc_paths *near, sc_paths found[SC_FIELD_COUNT]);

/* Whether the files' last numbers count up from 0 or from 1; *first says which. */
bool sc_paths_numbered(const sc_paths *paths, size_t *first);

/* Whether files at the same place in both lists have the same last number, where both have one. */
bool sc_paths_pair_up(const sc_paths *a, const sc_paths *b);

/* Mixes in the path, size and time of a file. */
uint64_t sc_path_fingerprint(const char *path, uint64_t hash);

/* Appends the files in a folder and in all those inside it. */
void sc_paths_under(const char *folder, sc_paths *paths);

#endif
