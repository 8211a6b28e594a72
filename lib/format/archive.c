/* libzip reads the directory; the members are then mapped, or inflated whole, which is much quicker than
 * its streams. */
#include "format/archive.h"

#include "format/names.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

struct sc_archive {
    const char *folder; /* or else: */
    const sc_blob *file;
    zip_t *zip;
    zip_source_t *source;
    pthread_mutex_t lock;
};

sc_archive *sc_archive_folder(sc_contents *contents, const char *path) {
    sc_archive *archive = SC_POOL_NEW(&contents->pool, sc_archive, 1);
    archive->folder = path;
    return archive;
}

bool sc_archive_has(sc_archive *archive, const char *name) {
    if (archive->folder) {
        SC_SCOPED char *path = sc_format("%s/%s", archive->folder, name);
        return access(path, F_OK) == 0;
    }
    pthread_mutex_lock(&archive->lock);
    bool found = zip_name_locate(archive->zip, name, 0) >= 0;
    pthread_mutex_unlock(&archive->lock);
    return found;
}

/* libzip tells where a member's data start only by where reading its first byte leaves the source. */
static bool locate_member(sc_archive *archive, const char *name, zip_stat_t *member, size_t *offset,
                          sc_error *err) {
    if (zip_stat(archive->zip, name, 0, member) != 0)
        return sc_refuse(err, "not in the archive");
    if (member->encryption_method != ZIP_EM_NONE)
        return sc_refuse(err, "it is encrypted; unpack the archive first");
    if (member->comp_method != ZIP_CM_STORE && member->comp_method != ZIP_CM_DEFLATE)
        return sc_refuse(err, "zip compression method %d is not read; unpack the archive first",
                         member->comp_method);
    *offset = 0;
    if (!member->comp_size)
        return true;
    zip_file_t *file = zip_fopen_index(archive->zip, member->index, ZIP_FL_COMPRESSED);
    uint8_t first;
    bool ok = file && zip_fread(file, &first, 1) == 1;
    *offset = (size_t)zip_source_tell(archive->source) - 1;
    if (file)
        zip_fclose(file);
    return (ok && sc_plus(*offset, member->comp_size) <= archive->file->size &&
            archive->file->data[*offset] == first) ||
           sc_refuse(err, "the archive is damaged or truncated");
}

static const sc_blob *get_member(sc_archive *archive, sc_pool *pool, const char *name, sc_error *err) {
    zip_stat_t member;
    size_t offset;
    pthread_mutex_lock(&archive->lock);
    bool found = locate_member(archive, name, &member, &offset, err);
    pthread_mutex_unlock(&archive->lock);
    if (!found)
        return NULL;
    if (member.comp_method == ZIP_CM_STORE)
        return sc_blob_part(pool, archive->file, offset, member.comp_size);
    sc_deflated packed = {archive->file->data + offset, member.comp_size, .crc = member.crc};
    return sc_blob_inflated(pool, packed, member.size, err);
}

const sc_blob *sc_archive_get(sc_archive *archive, sc_pool *pool, const char *name, sc_error *err) {
    const sc_blob *blob = archive->folder
                              ? sc_blob_open(pool, sc_pool_format(pool, "%s/%s", archive->folder, name), err)
                              : get_member(archive, pool, name, err);
    if (!blob)
        sc_error_prefix(err, "%s", name);
    return blob;
}

static void discard(void *zip) {
    zip_discard(zip);
}

static sc_archive *open_zip(sc_pool *pool, const sc_blob *file, sc_error *err) {
    sc_archive *archive = SC_POOL_NEW(pool, sc_archive, 1);
    zip_error_t problem;
    zip_error_init(&problem);
    *archive = (sc_archive){.file = file,
                            .source = zip_source_buffer_create(file->data, file->size, 0, &problem),
                            .lock = PTHREAD_MUTEX_INITIALIZER};
    archive->zip = archive->source ? zip_open_from_source(archive->source, ZIP_RDONLY, &problem) : NULL;
    if (archive->zip) {
        sc_pool_own(pool, archive->zip, discard);
    } else {
        sc_refuse(err, "the zip archive is damaged or truncated (%s)", zip_error_strerror(&problem));
        zip_source_free(archive->source);
    }
    zip_error_fini(&problem);
    return archive->zip ? archive : NULL;
}

/* NULL past the last. Files that archivers add of their own have the name "". */
static const char *member_name(const sc_archive *archive, size_t index) {
    const char *name = zip_get_name(archive->zip, index, 0);
    return name && sc_leaf(name)[0] == '.' ? "" : name;
}

static bool read_npz(sc_contents *contents, sc_archive *archive, sc_error *err) {
    contents->format = "npz";
    const char *name;
    for (size_t i = 0; (name = member_name(archive, i)); i++) {
        if (strcmp(sc_extension(name), ".npy") != 0)
            continue;
        const sc_blob *member = sc_archive_get(archive, &contents->pool, name, err);
        if (!member)
            return false;
        const char *stem = sc_pool_format(&contents->pool, "%.*s", (int)(sc_extension(name) - name), name);
        if (!sc_npy_read(contents, member, stem, err))
            return sc_wrap(err, "%s", name);
    }
    return contents->array_count ||
           sc_refuse(err,
                     "this zip archive holds no .npy arrays, ChipWhisperer project or Zarr group; unpack it");
}

bool sc_zip_read(sc_contents *contents, const sc_blob *blob, sc_error *err) {
    sc_archive *archive = open_zip(&contents->pool, blob, err);
    if (!archive)
        return false;
    if (sc_archive_has(archive, "[Content_Types].xml") || sc_archive_has(archive, "content.xml"))
        return sc_refuse(err, "this is a spreadsheet or an office document; save it as CSV");
    const char *name, *project = NULL, *group = NULL;
    for (size_t i = 0; (name = member_name(archive, i)); i++) {
        bool is_project = strcasecmp(sc_extension(name), ".cwp") == 0;
        if (is_project && project)
            return sc_refuse(err, "it holds several projects, %s and %s; unpack it and name one", project,
                             name);
        project = is_project ? name : project;
        if (strcmp(sc_leaf(name), "zarr.json") == 0 && (!group || strlen(name) < strlen(group)))
            group = name;
    }
    return project ? sc_chipwhisperer_read(contents, archive, project, err)
           : group ? sc_zarr_read(contents, archive, group, err)
                   : read_npz(contents, archive, err);
}
