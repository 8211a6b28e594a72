#include "stages/ranker/curves.h"

#include "attack/ladder.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/sorting.h"
#include "base/text.h"
#include "stages/ranker/evidence.h"

enum { MOST_SUBKEYS = 64, MOST_RUNS = 128, LONGEST_ORDER = 100, MOST_RUNGS = 128 };

const sc_option sc_curves_table[] = {
    {SC_OPT_SIZE(sc_curves_options, orders), .max = 10000, .preset = "20",
     .help = "Random orders of the attack traces that guessing entropy and success rates are averaged over."},
    {SC_OPT_BOOL(sc_curves_options, key_rank), .preset = "true",
     .help = "Estimate the whole key's rank in each order, which is most of their cost."},
    {SC_OPT_SIZE(sc_curves_options, groups), .max = 200, .preset = "10",
     .help = "The most disjoint groups of attack traces to rank at each size."},
    {SC_OPT_SIZE(sc_curves_options, group_size), .min = 1, .unit = "traces",
     .help = "The size of the groups that are summarised; without it, the largest at which a full set of "
             "groups does not always find the key."},
    {SC_OPT_SIZE(sc_curves_options, traces), .min = 1, .unit = "traces",
     .help = "Where the curves end; without it, a little after the key is found."},
    {0},
};

typedef struct {
    sc_stage *stage;
    const sc_node *source;
    const Sc__Scores *scores;
    const sc_curves_options *options;
    uint8_t key[MOST_SUBKEYS]; /* by row */
    size_t horizon;            /* the most traces that a rank is of */

    SC_LIST(sc_range) ranges; /* the units that are shuffled, then the groups of each size in turn */
    size_t unit, unit_count;
    uint64_t sizes[MOST_RUNGS + 1]; /* of groups */
    size_t size_count;
    sc_trace_runs runs;
} study;

static json_t *json_size(size_t value) {
    return json_integer((json_int_t)value);
}

/* Two rungs after the one from which the final model keeps the key on top. */
static size_t natural_horizon(const json_t *curve, size_t traces) {
    for (size_t i = json_array_size(curve) - 1; i-- > 0;) {
        const json_t *point = json_array_get(curve, i);
        size_t fewer = (size_t)json_integer_value(json_object_get(point, "attack_traces"));
        if (fewer >= traces || json_number_value(json_object_get(point, "log2_rank")) > 0)
            break;
        traces = fewer;
    }
    return sc_attack_rung(sc_attack_rung(traces));
}

/* 1, 2, 3, 5, ... up to `last`, and `last` itself. */
static size_t list_rungs(size_t last, size_t rungs[MOST_RUNGS]) {
    size_t count = 0;
    for (size_t rung = 1; rung < last; rung = sc_attack_rung(rung))
        rungs[count++] = rung;
    rungs[count] = last;
    return count + 1;
}

static void add_ranges(study *self, size_t size, size_t count) {
    for (size_t i = 0; i < count; i++)
        *SC_APPEND(self->ranges.items, self->ranges.count) = (sc_range){i * size, (i + 1) * size};
}

/* Long curves shuffle short runs of traces, not single ones, so their cost does not grow. */
static void plan_orders(study *self) {
    self->unit = sc_attack_rung((self->horizon - 1) / LONGEST_ORDER);
    self->unit_count = SC_MIN(self->scores->attack_traces / self->unit, MOST_RUNS);
    add_ranges(self, self->unit, self->unit_count);
}

static size_t groups_of(const study *self, size_t size) {
    return SC_MIN(self->scores->attack_traces / size, self->options->groups);
}

static void plan_groups(study *self) {
    size_t chosen = self->options->group_size, count = 0;
    if (chosen > self->scores->attack_traces) {
        sc_stage_note(self->stage, "'%s' has too few traces for one group of %s.", self->source->name,
                      SC_GROUPED(chosen));
        return;
    }
    for (size_t size = 1; size <= SC_MIN(self->horizon, self->scores->attack_traces / 2);
         size = sc_attack_rung(size)) {
        self->sizes[count++] = size;
    }
    self->sizes[count] = SC_MAX(chosen, 1);
    self->size_count = sc_sort_distinct(self->sizes, count + 1);
    for (size_t s = 0; s < self->size_count; s++)
        add_ranges(self, self->sizes[s], groups_of(self, self->sizes[s]));
}

typedef struct {
    FILE *out;
    char *text;
    size_t size;
} csv_file;

static void start_csv(csv_file *csv, const char *heading) {
    csv->out = open_memstream(&csv->text, &csv->size);
    fputs(heading, csv->out);
}

static void store_csv(const study *self, csv_file *csv, const char *kind) {
    fclose(csv->out);
    SC_SCOPED char *name = sc_format("%s.%s.csv", self->source->name, kind);
    sc_stage_file(self->stage, name, (sc_bytes){(uint8_t *)csv->text, csv->size});
}

static void append(json_t *object, const char *member, json_t *value) {
    if (!json_object_get(object, member))
        json_object_set_new(object, member, json_array());
    json_array_append_new(json_object_get(object, member), value);
}

/* One rung of every order: the first order's values are given, and the next lie `rungs` further on. */
static void report_rung(const study *self, size_t traces, const double *log2_ranks,
                        const double *subkey_ranks, size_t rungs, json_t *report, FILE *csv) {
    size_t orders = self->options->orders, subkeys = self->scores->n_sboxes;
    sc_rank_spread whole = sc_repeat_spread(log2_ranks, orders, rungs);
    append(report, "attack_traces", json_size(traces));
    fprintf(csv, "\n%zu,", traces);
    if (self->options->key_rank) {
        append(report, "mean_log2_rank", json_real(whole.mean));
        fprintf(csv, "%.3f", whole.mean);
    }
    append(report, "success_rate", json_real(whole.success_rate));
    fprintf(csv, ",%g", whole.success_rate);
    json_t *ranks = json_array(), *rates = json_array();
    for (size_t j = 0; j < subkeys; j++) {
        double sum = 0, successes = 0;
        for (size_t order = 0; order < orders; order++) {
            sum += subkey_ranks[order * rungs * subkeys + j];
            successes += subkey_ranks[order * rungs * subkeys + j] == 1;
        }
        json_array_append_new(ranks, json_real(sum / orders));
        json_array_append_new(rates, json_real(successes / orders));
        fprintf(csv, ",%g,%g", sum / orders, successes / orders);
    }
    append(report, "subkey_ranks", ranks);
    append(report, "subkey_success_rates", rates);
}

static bool guessing_entropy(const study *self, sc_error *err) {
    size_t orders = self->options->orders, subkeys = self->scores->n_sboxes, rungs[MOST_RUNGS];
    size_t unit = self->unit, count = self->unit_count, rung_count = list_rungs(self->horizon / unit, rungs);
    SC_SCOPED double *log2_ranks = SC_NEW(double, (orders * rung_count * (1 + subkeys)));
    double *subkey_ranks = log2_ranks + orders * rung_count;
    if (!sc_repeat_orders(
            &self->runs,
            (sc_shuffles){self->ranges.items, count, orders, rungs, rung_count, self->options->key_rank},
            sc_stage_seed(self->stage, self->source->name), log2_ranks, subkey_ranks, err))
        return false;

    json_t *report = json_pack("{so so}", "orders", json_size(orders), "traces", json_size(count * unit));
    csv_file csv;
    start_csv(&csv, "attack_traces,mean_log2_rank,success_rate");
    for (size_t j = 0; j < subkeys; j++) {
        append(report, "subkeys", json_size(self->scores->sboxes[j]));
        fprintf(csv.out, ",rank_%u,success_rate_%u", self->scores->sboxes[j], self->scores->sboxes[j]);
    }
    for (size_t r = 0; r < rung_count; r++)
        report_rung(self, rungs[r] * unit, log2_ranks + r, subkey_ranks + r * subkeys, rung_count, report,
                    csv.out);
    fputc('\n', csv.out);
    store_csv(self, &csv, "guessing_entropy");
    sc_attack_report(self->stage, self->source, "guessing_entropy", report);
    return true;
}

static json_t *spread_json(size_t size, const double *log2_ranks, size_t count, FILE *csv) {
    sc_rank_spread spread = sc_repeat_spread(log2_ranks, count, 1);
    const double *q = spread.quantiles;
    json_t *report =
        json_pack("{so so sf sf s{sf sf sf sf sf}}", "size", json_size(size), "count", json_size(count),
                  "mean_log2_rank", spread.mean, "success_rate", spread.success_rate, "quantiles", "min",
                  q[0], "q25", q[1], "median", q[2], "q75", q[3], "max", q[4]);
    for (size_t g = 0; g < count; g++) {
        append(report, "log2_ranks", json_real(log2_ranks[g]));
        fprintf(csv, "%zu,%zu,%.3f\n", size, g, log2_ranks[g]);
    }
    return report;
}

static bool group_spread(const study *self, sc_error *err) {
    size_t chosen = self->options->group_size, count = self->ranges.count - self->unit_count;
    const uint64_t *sizes = self->sizes;
    SC_SCOPED double *log2_ranks = SC_NEW(double, count);
    if (!sc_repeat_groups(&self->runs, self->ranges.items + self->unit_count, count,
                          sc_stage_seed(self->stage, self->source->name), log2_ranks, err))
        return false;

    json_t *report = json_pack("{sb}", "round_one_only", self->scores->round_two);
    csv_file csv;
    start_csv(&csv, "attack_traces,group,log2_rank\n");
    const double *next = log2_ranks;
    for (size_t s = 0; s < self->size_count; next += groups_of(self, sizes[s++])) {
        json_t *spread = spread_json(sizes[s], next, groups_of(self, sizes[s]), csv.out);
        bool telling = groups_of(self, sizes[s]) == groups_of(self, 1) &&
                       json_real_value(json_object_get(spread, "success_rate")) < 1;
        if (chosen ? sizes[s] == chosen : s == 0 || telling)
            json_object_update(report, spread);
        append(report, "curve", spread);
    }
    store_csv(self, &csv, "groups");
    sc_attack_report(self->stage, self->source, "groups", report);
    return true;
}

bool sc_ranker_curves(sc_stage *stage, const sc_node *source, const Sc__Scores *scores, const json_t *curve,
                      const uint8_t *key, const sc_curves_options *options, sc_error *err) {
    bool wanted = json_array_size(curve) > 1 || options->traces || options->group_size;
    if (!wanted || scores->n_sboxes > MOST_SUBKEYS || !scores->attack_traces)
        return true;
    size_t horizon = options->traces ? options->traces : natural_horizon(curve, scores->attack_traces);
    study self = {stage, source, scores, options, .horizon = SC_MIN(horizon, scores->attack_traces)};
    for (size_t j = 0; j < scores->n_sboxes; j++)
        self.key[j] = key[scores->sboxes[j]];
    self.runs.key = self.key;
    if (options->orders)
        plan_orders(&self);
    if (options->groups)
        plan_groups(&self);
    bool ok =
        sc_fetch_evidence(stage, source, scores, self.ranges.items, self.ranges.count, &self.runs, err) &&
        (!self.unit_count || guessing_entropy(&self, err)) && (!self.size_count || group_spread(&self, err));
    free(self.ranges.items);
    free((void *)self.runs.evidence);
    return ok;
}
