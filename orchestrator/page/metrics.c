/* A run's state for Prometheus. Names of stages and sources need no escaping as labels. */
#include "base/json.h"
#include "base/memory.h"
#include "orchestrator/page/state.h"

#include <string.h>

typedef struct {
    const char *name, *type, *part, *member, *help;
} metric;

static const metric stage_metrics[] = {
    {"stage_traces", "gauge", "progress", "traces", "Traces that the stage has handled."},
    {"stage_traces_expected", "gauge", "progress", "total", "Traces that the stage will handle."},
    {"stage_traces_per_second", "gauge", "progress", "rate", "The stage's present rate."},
    {"stage_backlog_traces", "gauge", "progress", "backlog", "Traces that wait for the stage."},
    {"stage_restarts_total", "counter", "result", "restarts", "Times that the stage was restarted."},
    {"stage_rejected_total", "counter", "result", "rejected", "Traces that the stage rejected."},
};

static const metric rank_metrics[] = {
    {"rank_log2", "gauge", NULL, "log2_rank", "The latest rank of the known key, in bits."},
    {"rank_log2_low", "gauge", NULL, "log2_low", "The lower end of its interval."},
    {"rank_log2_high", "gauge", NULL, "log2_high", "The upper end of its interval."},
    {"rank_attack_traces", "gauge", NULL, "attack_traces", "Attack traces behind that rank."},
    {"rank_profiling_traces", "gauge", NULL, "profiling_traces", "Profiling traces behind that rank."},
};

static void introduce(const metric *one, FILE *out) {
    fprintf(out, "# HELP sidestream_%s %s\n# TYPE sidestream_%s %s\n", one->name, one->help, one->name,
            one->type);
}

static void write_value(const metric *one, const char *stage, const char *attack, const json_t *holder,
                        FILE *out) {
    const json_t *value = json_object_get(holder, one->member);
    if (!json_is_number(value))
        return;
    fprintf(out, "sidestream_%s{stage=\"%s\"", one->name, stage);
    if (attack)
        fprintf(out, ",attack=\"%s\"", attack);
    fprintf(out, "} %.15g\n", json_number_value(value));
}

static const json_t *latest_rank(const json_t *attack) {
    const json_t *final = json_object_get(attack, "final"), *curve = json_object_get(attack, "curve");
    const json_t *latest = json_object_get(attack, "latest");
    if (json_is_object(final) || json_is_object(latest))
        return json_is_object(final) ? final : latest;
    return json_array_get(curve, json_array_size(curve) - 1);
}

static json_t *stages_of(const json_t *state, const char *part) {
    return sc_json_at(state, part, "stages", NULL);
}

void sc_page_write_metrics(const json_t *state, FILE *out) {
    static const char *const statuses[] = {"running", "complete", "interrupted", "failed"};
    const char *status = json_string_value(sc_json_at(state, "result", "status", NULL));
    introduce(&(metric){"status", "gauge", .help = "1 for the state that the run is in."}, out);
    for (size_t i = 0; i < SC_COUNT(statuses); i++)
        fprintf(out, "sidestream_status{status=\"%s\"} %d\n", statuses[i],
                status && strcmp(status, statuses[i]) == 0);

    const char *name, *source;
    json_t *stage, *attack;
    for (const metric *one = stage_metrics; one < stage_metrics + SC_COUNT(stage_metrics); one++) {
        introduce(one, out);
        json_object_foreach (stages_of(state, one->part), name, stage)
            write_value(one, name, NULL, stage, out);
    }
    for (const metric *one = rank_metrics; one < rank_metrics + SC_COUNT(rank_metrics); one++) {
        introduce(one, out);
        json_object_foreach (stages_of(state, "result"), name, stage)
            json_object_foreach (json_object_get(stage, "attacks"), source, attack)
                write_value(one, name, source, latest_rank(attack), out);
    }
}
