/* The files of a project, in a folder or in a zip archive. Nothing is ever extracted by name. */
#ifndef SC_FORMAT_ARCHIVE_H
#define SC_FORMAT_ARCHIVE_H

#include "format/contents.h"

/* It belongs to the contents. */
sc_archive *sc_archive_folder(sc_contents *contents, const char *path);

/* Names have forward slashes. Both are safe from any thread. */
bool sc_archive_has(sc_archive *archive, const char *name);
const sc_blob *sc_archive_get(sc_archive *archive, sc_pool *pool, const char *name, sc_error *err);

#endif
