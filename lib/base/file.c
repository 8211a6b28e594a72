#include "base/file.h"

#include "base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *sc_file_read(const char *path, size_t limit, size_t *size, sc_error *err) {
    FILE *file = fopen(path, "rbe");
    if (!file) {
        sc_refuse(err, "%s: %s", path, strerror(errno));
        return NULL;
    }
    char *data = NULL;
    *size = 0;
    for (size_t capacity = 1 << 14; !data || (!feof(file) && !ferror(file) && *size <= limit);
         capacity *= 2) {
        data = sc_resize(data, capacity + 1, 1);
        *size += fread(data + *size, 1, capacity - *size, file);
    }
    data[*size] = '\0';
    bool ok = (!ferror(file) || sc_refuse(err, "%s: %s", path, strerror(errno))) &&
              (*size <= limit || sc_refuse(err, "%s: larger than the limit of %zu bytes", path, limit));
    fclose(file);
    if (ok)
        return data;
    free(data);
    return NULL;
}

bool sc_write_all(int fd, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR)
            return false;
        done += (size_t)SC_MAX(written, 0);
    }
    return true;
}

/* A rename over a file makes ext4 write the new one out first, which takes milliseconds. */
static bool put_in_place(const char *partial, const char *path) {
    struct stat old;
    if (lstat(path, &old) == 0 && S_ISREG(old.st_mode) &&
        renameat2(AT_FDCWD, partial, AT_FDCWD, path, RENAME_EXCHANGE) == 0)
        return unlink(partial) == 0;
    return rename(partial, path) == 0;
}

bool sc_file_replace(const char *path, const void *data, size_t size, sc_error *err) {
    SC_SCOPED char *partial = sc_format("%s.partial", path);
    int fd = open(partial, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool ok = fd >= 0 && sc_write_all(fd, data, size);
    ok = fd >= 0 && close(fd) == 0 && ok && put_in_place(partial, path);
    if (!ok) {
        sc_fail(err, "cannot write %s: %s", path, strerror(errno));
        unlink(partial);
    }
    return ok;
}

bool sc_folder_make(const char *path, sc_error *err) {
    if (mkdir(path, 0700) == 0 || errno == EEXIST)
        return true;
    SC_SCOPED char *walk = sc_format("%s/", path);
    for (char *slash = strchr(walk + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(walk, 0700) != 0 && errno != EEXIST)
            return sc_fail(err, "cannot make the folder %s: %s", walk, strerror(errno));
        *slash = '/';
    }
    return true;
}

bool sc_folder_has_entries(const char *path) {
    DIR *folder = opendir(path);
    size_t count = 0;
    while (folder && count <= 2 && readdir(folder)) /* "." and ".." are two */
        count++;
    if (folder)
        closedir(folder);
    return count > 2;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

bool sc_path_remove(const char *path, sc_error *err) {
    return nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) == 0 || errno == ENOENT ||
           sc_fail(err, "cannot remove %s: %s", path, strerror(errno));
}

char *sc_path_absolute(const char *folder, const char *path) {
    if (path[0] == '/')
        return sc_format("%s", path);
    SC_SCOPED char *base = realpath(folder ? folder : ".", NULL);
    while (path[0] == '.' && path[1] == '/')
        path += 2;
    return sc_format("%s/%s", base ? base : folder ? folder : ".", path);
}
