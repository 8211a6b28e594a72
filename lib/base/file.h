/* Whole files and folders. What is made here is private to the user, since runs hold keys. */
#ifndef SC_BASE_FILE_H
#define SC_BASE_FILE_H

#include "base/error.h"

#include <stddef.h>

/* The caller frees the result, which has a NUL after its *size bytes. Refuses more than `limit` bytes. */
char *sc_file_read(const char *path, size_t limit, size_t *size, sc_error *err);

/* Replaces the file in one step: a reader sees the old content or the new, never a part. It does not
 * wait for the disk, so it is for files that can be made again. */
bool sc_file_replace(const char *path, const void *data, size_t size, sc_error *err);

/* Writes all of it, or fails with errno set. */
bool sc_write_all(int fd, const void *data, size_t size);

/* Makes the folder and its missing parents. */
bool sc_folder_make(const char *path, sc_error *err);

bool sc_folder_has_entries(const char *path);

/* Removes a file, or a folder with all in it. A missing one is fine. Links are not followed. */
bool sc_path_remove(const char *path, sc_error *err);

/* `path` as seen from `folder` (NULL: the current one), made absolute. The caller frees it. */
char *sc_path_absolute(const char *folder, const char *path);

#endif
