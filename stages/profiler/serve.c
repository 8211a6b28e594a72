/* Sums a chunk for another process: replica 0, or a profiler that keeps the same sums. In the second case
 * the answer is kept until each of them has had it, so that they make one pass between them. One that lags
 * too far, or was restarted, just has its chunk summed again. */
#include "stages/profiler/gaussian.h"

#include "base/checksum.h"
#include "base/memory.h"

#include <pthread.h>

enum { KEPT_ANSWERS = 64, KEPT_BYTES = 64 << 20 };

typedef struct {
    uint64_t request; /* its checksum; 0 if the place is free */
    sc_bytes sums;    /* none while it is being summed */
    size_t awaited;   /* by so many more profilers */
} answer;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    answer ring[KEPT_ANSWERS];
    size_t next;
} kept = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static answer *find(uint64_t request) {
    for (size_t i = 0; i < KEPT_ANSWERS; i++)
        if (kept.ring[i].request == request)
            return &kept.ring[i];
    return NULL;
}

static void drop(answer *old) {
    free(old->sums.data);
    *old = (answer){0};
}

/* Gives a copy of the answer, or else none, and then the caller must settle() the request. */
static sc_bytes look_up(uint64_t request, size_t sharers, size_t places) {
    sc_bytes sums = {0};
    answer *found;
    pthread_mutex_lock(&kept.lock);
    while ((found = find(request)) && !found->sums.data)
        pthread_cond_wait(&kept.changed, &kept.lock);
    if (found) {
        sums = (sc_bytes){sc_copy(found->sums.data, found->sums.size), found->sums.size};
        if (--found->awaited == 0)
            drop(found);
    } else {
        found = &kept.ring[kept.next++ % places];
        drop(found);
        *found = (answer){request, .awaited = sharers - 1};
    }
    pthread_mutex_unlock(&kept.lock);
    return sums;
}

/* `sums` is none after a failure, which the others are left to meet for themselves. */
static void settle(uint64_t request, sc_bytes sums) {
    pthread_mutex_lock(&kept.lock);
    answer *found = find(request);
    if (found && !sums.data)
        drop(found);
    else if (found && !found->sums.data)
        found->sums = (sc_bytes){sc_copy(sums.data, sums.size), sums.size};
    pthread_cond_broadcast(&kept.changed);
    pthread_mutex_unlock(&kept.lock);
}

static sc_bytes sum(const sc_layout *layout, const Sc__SumsRequest *request, sc_error *err) {
    sc_sums *sums = sc_sums_new(layout);
    sc_bytes packed = {0};
    if (sc_sums_make(sums, layout, request->route, (sc_range){request->first, request->end}, err))
        packed = sc_sums_pack(sums);
    sc_sums_free(sums);
    return packed;
}

static sc_bytes sum_once(const sc_layout *layout, const Sc__SumsRequest *request, sc_error *err) {
    sc_bytes packed = sc_message_pack(request);
    uint64_t checksum = sc_checksum(packed.data, packed.size, 0) | 1;
    free(packed.data);
    size_t places = SC_MIN((size_t)(KEPT_BYTES / sc_layout_bytes(layout)) + 2, KEPT_ANSWERS);
    sc_bytes sums = look_up(checksum, request->sharers, places);
    if (!sums.data) {
        sums = sum(layout, request, err);
        settle(checksum, sums);
    }
    return sums;
}

bool sc_serve_sums(sc_layout layout, const Sc__SumsRequest *request, sc_reply *reply, sc_error *err) {
    if (!sc_layout_plan(&layout, request->pilot, err))
        return false;
    size_t length = layout.profiling->windows.length;
    bool sound = request->route < layout.profiling->stream_count && request->first < request->end &&
                 (request->n_columns ? request->n_columns == sc_layout_parts(&layout) * layout.kept
                                     : layout.kept == length) &&
                 (!request->n_baselines || request->n_baselines == layout.profiling->windows.count * length);
    for (size_t i = 0; i < request->n_columns; i++)
        sound = sound && request->columns[i] < length;
    if (!sound)
        return sc_fail(err, "a request for sums is malformed");
    layout.columns = request->n_columns ? request->columns : NULL;
    layout.baselines = request->n_baselines ? request->baselines : NULL;
    reply->message = request->sharers > 1 ? sum_once(&layout, request, err) : sum(&layout, request, err);
    return reply->message.data;
}
