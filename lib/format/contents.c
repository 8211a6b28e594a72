#include "format/contents.h"

#include "format/archive.h"
#include "format/names.h"

#include <string.h>

#define MAGIC(text) text, sizeof(text) - 1

/* What users hand in by mistake. */
static const struct {
    const char *magic;
    size_t size;
    const char *what;
} foreign[] = {
    {MAGIC("\x80\x02"), NULL},
    {MAGIC("\x80\x03"), NULL},
    {MAGIC("\x80\x04"), NULL},
    {MAGIC("\x80\x05"), NULL},
    {MAGIC("\x1f\x8b\x08"), "compressed with gzip; unpack it first"},
    {MAGIC("BZh9"), "compressed with bzip2; unpack it first"},
    {MAGIC("\xfd"
           "7zXZ"),
     "compressed with xz; unpack it first"},
    {MAGIC("\x28\xb5\x2f\xfd"), "compressed with Zstandard; unpack it first"},
    {MAGIC("7z\xbc\xaf"), "a 7-Zip archive; unpack it first"},
    {MAGIC("Rar!"), "a RAR archive; unpack it first"},
    {MAGIC("\x89PNG"), "a PNG image"},
    {MAGIC("\xff\xd8\xff"), "a JPEG image"},
    {MAGIC("%PDF"), "a PDF document"},
    {MAGIC("\xd0\xcf\x11\xe0"), "a Microsoft Office document; save it as CSV"},
    {MAGIC("SQLite format"), "an SQLite database"},
    {MAGIC("version https://git-lfs"), "a Git LFS pointer, not the data; run 'git lfs pull'"},
};

static bool starts_with(const sc_blob *blob, const char *magic, size_t size) {
    return blob->size >= size && memcmp(blob->data, magic, size) == 0;
}

static bool is_native(const sc_blob *blob, sc_error *err) {
    for (size_t i = 0; i < SC_COUNT(foreign); i++) {
        if (!starts_with(blob, foreign[i].magic, foreign[i].size))
            continue;
        if (foreign[i].what)
            return sc_refuse(err, "this is %s", foreign[i].what);
        if (blob->data[blob->size - 1] == '.')
            return sc_refuse(err, "this is a Python pickle, which is a program and is never run; save the "
                                  "arrays with numpy.save");
    }
    return true;
}

static bool read_text(sc_contents *contents, const sc_blob *blob, sc_error *err) {
    if (blob->data[0] == '<')
        return sc_refuse(err, "this is an XML or HTML document, not a file of traces");
    bool project = memmem(blob->data, SC_MIN(blob->size, 4096), MAGIC("[Trace Management]"));
    if (!blob->path || (!project && strcmp(sc_leaf(blob->path), "zarr.json") != 0))
        return sc_csv_read(contents, blob, err);
    sc_archive *folder = sc_archive_folder(contents, sc_parent(&contents->pool, blob->path));
    return (project ? sc_chipwhisperer_read : sc_zarr_read)(contents, folder, sc_leaf(blob->path), err);
}

bool sc_contents_read(sc_contents *contents, const sc_blob *blob, sc_error *err) {
    if (!blob->size)
        return sc_refuse(err, "the file is empty");
    if (contents->reading.raw.samples)
        return sc_raw_read(contents, blob, err);
    if (starts_with(blob, MAGIC("\x93NUMPY"))) {
        contents->format = "npy";
        return sc_npy_read(contents, blob, "", err);
    }
    if (starts_with(blob, MAGIC("PK\3\4")) || starts_with(blob, MAGIC("PK\5\6")))
        return sc_zip_read(contents, blob, err);
    if (blob->path && sc_hdf5_test(blob))
        return sc_hdf5_read(contents, blob, err);
    if (sc_lecroy_test(blob))
        return sc_lecroy_read(contents, blob, err);
    if (blob->path && sc_matlab_test(blob))
        return sc_matlab_read(contents, blob, err);
    if (sc_trs_test(blob))
        return sc_trs_read(contents, blob, err);
    if (!is_native(blob, err))
        return false;
    if (sc_text_test(blob))
        return read_text(contents, blob, err);
    if (contents->reading.want >= SC_WANT_BLOCKS)
        return sc_raw_read(contents, blob, err);
    return sc_refuse(err,
                     "not a known format, or its header is damaged; if it is raw binary, describe it with "
                     "the ingest stage's 'raw' option");
}

/* Says so when a file's name promises another format. */
static void check_extension(sc_contents *contents, const char *path) {
    static const char *const promises[][2] = {{".npy", "npy"}, {".npz", "npz"},    {".trs", "trs"},
                                              {".ets", "ets"}, {".mat", "matlab"}, {".trc", "lecroy"},
                                              {".csv", "text"}};
    for (size_t i = 0; i < SC_COUNT(promises); i++)
        if (strcasecmp(sc_extension(path), promises[i][0]) == 0 && !strstr(contents->format, promises[i][1]))
            sc_contents_note(contents, "Despite its name, %s is in the %s format.", sc_leaf(path),
                             contents->format);
}

bool sc_contents_open(sc_contents *contents, const char *path, sc_error *err) {
    const sc_blob *blob = sc_blob_shelve(&contents->pool, contents->reading.shelf, path, err);
    if (!blob || !sc_contents_read(contents, blob, err))
        return sc_wrap(err, "%s", path);
    if (!contents->array_count)
        return sc_refuse(err, "%s: it holds no arrays", path);
    *SC_APPEND(contents->paths, contents->path_count) = blob->path;
    check_extension(contents, path);
    return true;
}

void sc_contents_clear(sc_contents *contents) {
    sc_pool_clear(&contents->pool);
    free(contents->arrays);
    free(contents->segment_ends);
    free(contents->notes);
    free(contents->left_out);
    free(contents->paths);
    *contents = (sc_contents){contents->reading};
}

void sc_contents_add(sc_contents *contents, sc_array array) {
    if (!array.unusable && !sc_element_valid(array.element))
        array.unusable = "it holds neither real numbers nor text";
    *SC_APPEND(contents->arrays, contents->array_count) = array;
}

void sc_leave_out(sc_left_out **list, size_t *count, const char *reason, size_t traces) {
    for (size_t i = 0; i < *count; i++)
        if (strcmp((*list)[i].reason, reason) == 0) {
            (*list)[i].traces += traces;
            return;
        }
    if (traces)
        *SC_APPEND(*list, *count) = (sc_left_out){reason, traces};
}
