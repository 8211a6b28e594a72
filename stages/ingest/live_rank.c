/* Follows the rankers' reports, for the clients and for the stop condition. */
#include "base/json.h"
#include "base/memory.h"
#include "base/parallel.h"
#include "proto/stage.pb-c.h"
#include "stages/common/rank_json.h"
#include "stages/ingest/live_intake.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

/* The first ranker is waited for, and the others are looked at this often. */
static const double glance_seconds = 0.05;
enum { PAUSE_MICROSECONDS = 2000 };

typedef struct {
    const sc_node *node;
    uint64_t version;
    json_t *report;
} ranker;

typedef struct {
    sc_intake *intake;
    const sc_node *source;
    SC_LIST(ranker) rankers;
} observer;

static void refresh(sc_stage *stage, ranker *known, double seconds) {
    Sc__StatusRequest request = SC__STATUS_REQUEST__INIT;
    request.known_version = known->version;
    request.known_phase = SC__PHASE__FAILED;
    request.await_report = true;
    request.seconds = seconds;
    sc_error ignored; /* the orchestrator reports a ranker's failure */
    SC_MESSAGE Sc__Status *status =
        sc_stage_call(stage, known->node, 0, "status", &request, &sc__status__descriptor, &ignored);
    if (!status || !*status->report)
        return;
    json_decref(known->report);
    known->report = json_loads(status->report, 0, NULL);
    known->version = status->version;
}

/* The lowest rank of this attack among the rankers that cover most of the key, since a rank over a few
 * bytes is low from the start. Such a rank waits for the other rankers' first. */
static bool lowest_rank(const observer *self, const sc_node *attack, Sc__LiveRank *lowest) {
    double least_missed = INFINITY;
    bool all_heard = true;
    for (const ranker *each = self->rankers.items; each < self->rankers.items + self->rankers.count; each++) {
        if (!sc_node_route(each->node, attack))
            continue;
        const json_t *latest = sc_json_at(each->report, "attacks", attack->name, "latest", NULL);
        all_heard &= latest != NULL;
        if (!latest)
            continue;
        const json_t *rank = sc_rank_that_counts(latest);
        double high = sc_json_number(rank, "log2_high"), missed = sc_json_number(latest, "bits_not_attacked");
        if (missed > least_missed || (missed == least_missed && high >= lowest->log2_high))
            continue;
        least_missed = missed;
        lowest->log2_rank = sc_json_number(rank, "log2_rank");
        lowest->log2_low = sc_json_number(rank, "log2_low");
        lowest->log2_high = high;
        lowest->profiling_traces = (uint64_t)sc_json_number(latest, "profiling_traces");
        lowest->attack_traces = (uint64_t)sc_json_number(latest, "attack_traces");
    }
    return least_missed == 0 || (isfinite(least_missed) && all_heard);
}

/* An attack source's rank is its own. A profiling source's is that of the attack that is furthest behind. */
static bool current_rank(const observer *self, Sc__LiveRank *rank) {
    if (self->source->role == SC_ATTACK)
        return lowest_rank(self, self->source, rank);
    bool found = false;
    for (const ranker *each = self->rankers.items; each < self->rankers.items + self->rankers.count; each++)
        for (size_t i = 0; i < each->node->route_count; i++) {
            Sc__LiveRank attack = SC__LIVE_RANK__INIT;
            if (!lowest_rank(self, each->node->routes[i].source, &attack))
                return false;
            if (!found || attack.log2_high > rank->log2_high)
                *rank = attack;
            found = true;
        }
    return found;
}

static void share(sc_intake *intake, const Sc__LiveRank *rank) {
    pthread_mutex_lock(&intake->lock);
    if (!intake->ranked || rank->log2_rank != intake->rank.log2_rank ||
        rank->attack_traces != intake->rank.attack_traces ||
        rank->profiling_traces != intake->rank.profiling_traces) {
        intake->rank = *rank;
        intake->ranked = true;
        intake->version++;
        pthread_cond_broadcast(&intake->changed);
    }
    pthread_mutex_unlock(&intake->lock);
}

/* Waits until a rank would be of use. False once the source has ended. */
static bool await_interest(sc_intake *intake) {
    pthread_mutex_lock(&intake->lock);
    while (!intake->ending && isnan(intake->options->stop.log2_rank_below) &&
           sc_intake_expected_until(intake) < sc_now())
        pthread_cond_wait(&intake->changed, &intake->lock);
    bool open = !intake->ending;
    pthread_mutex_unlock(&intake->lock);
    return open;
}

static void *observe(void *argument) {
    observer *self = argument;
    sc_intake *intake = self->intake;
    for (; await_interest(intake); usleep(PAUSE_MICROSECONDS)) {
        Sc__LiveRank rank = SC__LIVE_RANK__INIT;
        for (size_t i = 0; i < self->rankers.count; i++)
            refresh(intake->stage, &self->rankers.items[i], i ? 0 : glance_seconds);
        if (!current_rank(self, &rank))
            continue;
        share(intake, &rank);
        if (rank.log2_high < intake->options->stop.log2_rank_below)
            sc_intake_end(intake, SC_ENDED_BY_RANK);
    }
    return NULL;
}

bool sc_live_watch_ranks(sc_intake *intake, sc_error *err) {
    static observer self;
    self = (observer){intake, sc_stage_node(intake->stage)};
    const sc_pipeline *pipeline = self.source->pipeline;
    for (const sc_node *node = pipeline->nodes; node < pipeline->nodes + pipeline->node_count; node++)
        if (strcmp(node->def->name, "ranker") == 0 &&
            (self.source->role != SC_ATTACK || sc_node_route(node, self.source)))
            SC_APPEND(self.rankers.items, self.rankers.count)->node = node;
    if (self.rankers.count)
        sc_thread_start(observe, &self);
    return self.rankers.count || isnan(intake->options->stop.log2_rank_below) ||
           sc_refuse(err, "'stop' waits for a rank, but no ranker ranks these traces; add one");
}
