#include "runtime/store.h"

#include "base/checksum.h"
#include "base/file.h"
#include "base/memory.h"

#include <errno.h>
#include <lmdb.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { FORMAT_VERSION = 1 };

/* Before each value. The checksum covers the version and the name too. */
typedef struct {
    uint64_t version, checksum;
} value_header;

typedef struct {
    char *name;
    sc_bytes value;
} change;

typedef struct {
    change *items;
    size_t count, bytes;
} change_list;

struct sc_store {
    char *path;
    pthread_mutex_t env_lock; /* stands in for LMDB's lock file, whose mapping a full disk would break */
    MDB_env *env;
    MDB_txn *check_txn; /* of the check at opening; kept here so that they can be released after a fault */
    MDB_cursor *check_cursor;
    /* A commit works on a list of its own, so that readers of new values do not wait for the disk. */
    pthread_mutex_t changes_lock;
    change_list waiting, committing;
};

static uint64_t checksum_of(uint64_t version, MDB_val name, const void *data, size_t size) {
    return sc_checksum(data, size, sc_checksum(name.mv_data, name.mv_size, version));
}

/* Gives the part after the header. A later format is an input error, damage a run error. */
static bool check_value(MDB_val name, MDB_val stored, sc_bytes *value, sc_error *err) {
    value_header header = {0};
    if (stored.mv_size >= sizeof header) {
        memcpy(&header, stored.mv_data, sizeof header);
        *value = (sc_bytes){(uint8_t *)stored.mv_data + sizeof header, stored.mv_size - sizeof header};
    }
    if (!header.version || header.checksum != checksum_of(header.version, name, value->data, value->size))
        return sc_fail(err, "a value does not match its checksum");
    return header.version == FORMAT_VERSION ||
           sc_refuse(err, "it has format %zu, from a later release of sidestream; use that release",
                     (size_t)header.version);
}

static int open_env(sc_store *store) {
    int status = mdb_env_create(&store->env);
    /* Without the second sync a power cut may undo the last commit, whole, which only repeats its work. */
    unsigned flags = MDB_NOSUBDIR | MDB_NOLOCK | MDB_NOMETASYNC;
    status = status ? status : mdb_env_open(store->env, store->path, flags, 0600);
    if (status) {
        mdb_env_close(store->env);
        store->env = NULL;
    }
    return status;
}

static int begin(sc_store *store, unsigned flags, MDB_txn **txn, MDB_dbi *dbi) {
    *txn = NULL;
    int status = mdb_txn_begin(store->env, NULL, flags, txn);
    return status ? status : mdb_dbi_open(*txn, NULL, 0, dbi);
}

static bool check_all_values(sc_store *store, sc_error *err) {
    MDB_dbi dbi;
    MDB_stat expected = {0};
    int status = begin(store, MDB_RDONLY, &store->check_txn, &dbi);
    status = status ? status : mdb_stat(store->check_txn, dbi, &expected);
    status = status ? status : mdb_cursor_open(store->check_txn, dbi, &store->check_cursor);
    size_t count = 0;
    bool ok = true;
    MDB_val name, stored;
    sc_bytes value;
    while (ok && !status && count <= expected.ms_entries &&
           !(status = mdb_cursor_get(store->check_cursor, &name, &stored, MDB_NEXT))) {
        ok = check_value(name, stored, &value, err);
        count++;
    }
    return ok &&
           ((status == MDB_NOTFOUND && count == expected.ms_entries) || sc_fail(err, "values are missing"));
}

/* LMDB trusts its file: a cut or garbled one makes it fault or abort. */
static sigjmp_buf fault_escape;
static _Thread_local bool checking;

static void on_fault(int number) {
    if (checking)
        siglongjmp(fault_escape, 1); // NOLINT(bugprone-signal-handler): the faulting code is abandoned
    signal(number, SIG_DFL);
    raise(number);
}

static bool open_and_check(sc_store *store, sc_error *err) {
    int status = open_env(store);
    if (status == MDB_INVALID || status == MDB_VERSION_MISMATCH || status == EINVAL)
        return sc_fail(err, "its header is garbled");
    return (!status || sc_refuse(err, "%s", mdb_strerror(status))) && check_all_values(store, err);
}

static bool check_file(sc_store *store, sc_error *err) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE};
    struct sigaction before[SC_COUNT(faults)];
    for (size_t i = 0; i < SC_COUNT(faults); i++)
        sigaction(faults[i], &(struct sigaction){.sa_handler = on_fault}, &before[i]);
    checking = true;
    volatile bool ok = false;
    if (sigsetjmp(fault_escape, 1) == 0)
        ok = open_and_check(store, err);
    else
        sc_fail(err, "it is cut short or garbled");
    checking = false;
    mdb_cursor_close(store->check_cursor);
    mdb_txn_abort(store->check_txn);
    for (size_t i = 0; i < SC_COUNT(faults); i++)
        sigaction(faults[i], &before[i], NULL);
    return ok;
}

sc_store *sc_store_open(const char *path, sc_error *damage, sc_error *err) {
    sc_store *store = SC_NEW(sc_store, 1);
    *store = (sc_store){.path = sc_format("%s", path),
                        .env_lock = PTHREAD_MUTEX_INITIALIZER,
                        .changes_lock = PTHREAD_MUTEX_INITIALIZER};
    damage->kind = SC_ERROR_NONE;
    if (access(path, F_OK) != 0 || check_file(store, damage))
        return store;
    if (damage->kind == SC_ERROR_INPUT)
        sc_refuse(err, "cannot open %s: %s", path, damage->message);
    else if (sc_store_discard(store, err))
        return store;
    sc_store_close(store);
    return NULL;
}

static void clear_changes(change_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].name);
        free(list->items[i].value.data);
    }
    free(list->items);
    *list = (change_list){0};
}

void sc_store_close(sc_store *store) {
    mdb_env_close(store->env);
    clear_changes(&store->waiting);
    clear_changes(&store->committing);
    free(store->path);
    free(store);
}

bool sc_store_discard(sc_store *store, sc_error *err) {
    mdb_env_close(store->env);
    store->env = NULL;
    return sc_path_remove(store->path, err);
}

static change *find_change(const change_list *list, const char *name) {
    for (size_t i = list->count; i--;)
        if (strcmp(list->items[i].name, name) == 0)
            return &list->items[i];
    return NULL;
}

void sc_store_put(sc_store *store, const char *name, sc_bytes value) {
    pthread_mutex_lock(&store->changes_lock);
    change *slot = find_change(&store->waiting, name);
    if (!slot) {
        slot = SC_APPEND(store->waiting.items, store->waiting.count);
        slot->name = sc_format("%s", name);
    }
    store->waiting.bytes += value.size - slot->value.size;
    free(slot->value.data);
    slot->value = value;
    pthread_mutex_unlock(&store->changes_lock);
}

size_t sc_store_uncommitted_bytes(sc_store *store) {
    pthread_mutex_lock(&store->changes_lock);
    size_t bytes = store->waiting.bytes;
    pthread_mutex_unlock(&store->changes_lock);
    return bytes;
}

static sc_bytes copy_of(sc_bytes bytes) {
    return (sc_bytes){bytes.data ? sc_copy(bytes.data, bytes.size) : NULL, bytes.size};
}

static bool get_committed(sc_store *store, const char *name, sc_bytes *value, sc_error *err) {
    MDB_txn *txn;
    MDB_dbi dbi;
    MDB_val key = {strlen(name), (void *)name}, stored;
    sc_bytes found = {0};
    int status = begin(store, MDB_RDONLY, &txn, &dbi);
    status = status ? status : mdb_get(txn, dbi, &key, &stored);
    bool ok = status == MDB_NOTFOUND ||
              (status ? sc_fail(err, "%s", mdb_strerror(status)) : check_value(key, stored, &found, err));
    if (ok)
        *value = copy_of(found);
    mdb_txn_abort(txn);
    return ok || sc_wrap(err, "cannot read '%s' from %s", name, store->path);
}

bool sc_store_get(sc_store *store, const char *name, sc_bytes *value, sc_error *err) {
    pthread_mutex_lock(&store->changes_lock);
    const change *changed = find_change(&store->waiting, name);
    changed = changed ? changed : find_change(&store->committing, name);
    *value = changed ? copy_of(changed->value) : (sc_bytes){0};
    pthread_mutex_unlock(&store->changes_lock);
    if (changed)
        return true;

    pthread_mutex_lock(&store->env_lock);
    bool ok = !store->env || get_committed(store, name, value, err);
    pthread_mutex_unlock(&store->env_lock);
    return ok;
}

static int write_change(MDB_txn *txn, MDB_dbi dbi, const change *item) {
    MDB_val key = {strlen(item->name), item->name}, stored = {sizeof(value_header) + item->value.size, NULL};
    if (!item->value.data) {
        int status = mdb_del(txn, dbi, &key, NULL);
        return status == MDB_NOTFOUND ? 0 : status;
    }
    value_header header = {FORMAT_VERSION,
                           checksum_of(FORMAT_VERSION, key, item->value.data, item->value.size)};
    int status = mdb_put(txn, dbi, &key, &stored, MDB_RESERVE);
    if (!status) {
        memcpy(stored.mv_data, &header, sizeof header);
        memcpy((char *)stored.mv_data + sizeof header, item->value.data, item->value.size);
    }
    return status;
}

/* The map grows with the state, since one huge map would fail where address space is limited. */
static int make_room(sc_store *store) {
    const size_t unit = 16 << 20, for_each_value = 64 << 10;
    MDB_envinfo map;
    MDB_stat pages;
    mdb_env_info(store->env, &map);
    mdb_env_stat(store->env, &pages);
    size_t needed = (map.me_last_pgno + 1) * pages.ms_psize + store->committing.bytes +
                    store->committing.count * for_each_value + unit;
    return needed <= map.me_mapsize ? 0 : mdb_env_set_mapsize(store->env, (needed / unit + 1) * 2 * unit);
}

static int write_changes(sc_store *store) {
    MDB_txn *txn = NULL;
    MDB_dbi dbi;
    int status = store->env ? 0 : open_env(store);
    status = status ? status : make_room(store);
    status = status ? status : begin(store, 0, &txn, &dbi);
    for (size_t i = 0; !status && i < store->committing.count; i++)
        status = write_change(txn, dbi, &store->committing.items[i]);
    if (!status)
        return mdb_txn_commit(txn);
    mdb_txn_abort(txn);
    return status;
}

bool sc_store_commit(sc_store *store, sc_error *err) {
    pthread_mutex_lock(&store->env_lock);
    pthread_mutex_lock(&store->changes_lock);
    store->committing = store->waiting;
    store->waiting = (change_list){0};
    pthread_mutex_unlock(&store->changes_lock);

    int status = write_changes(store);

    pthread_mutex_lock(&store->changes_lock);
    if (!status)
        clear_changes(&store->committing);
    pthread_mutex_unlock(&store->changes_lock);
    pthread_mutex_unlock(&store->env_lock);
    /* LMDB reports a write that was cut short as EIO. */
    bool full = status == ENOSPC || status == EIO || status == EDQUOT || status == EFBIG;
    return !status || sc_fail(err, "cannot write %s: %s%s", store->path, mdb_strerror(status),
                              full ? "; if the disk is full, make room and run again to resume" : "");
}
