#include "model/pool.h"

#include "base/memory.h"
#include "base/parallel.h"
#include "model/algebra.h"

#include <math.h>
#include <string.h>

enum { MOST_FOLDS = 4, QUICK_WINDOWS = 1024, QUICK_TRACES = 256, MOST_CANDIDATES = 16, SCORED_ROWS = 1024 };

/* The held-out traces: the first of the examples, in folds that are each a small part of the sums. */
typedef struct {
    size_t traces, folds;
} split;

static split plan_split(const sc_pool *pool, bool thorough) {
    size_t examples = pool->windows[0].samples.rows, most = pool->traces / MOST_FOLDS;
    size_t quick = SC_MIN(QUICK_TRACES, QUICK_WINDOWS / SC_MAX(pool->window_count, 1) + 1);
    size_t traces = SC_MIN(examples, thorough ? MOST_FOLDS * most : SC_MIN(most, quick));
    return (split){traces, traces ? (traces + most - 1) / most : 0};
}

static sc_range fold_rows(split held, size_t fold) {
    return (sc_range){held.traces * fold / held.folds, held.traces * (fold + 1) / held.folds};
}

/* Some rows of all windows, one window after another and less their baselines. */
typedef struct {
    sc_samples samples;
    uint8_t *values, *classes;
} stack;

/* The caller releases it with free(). */
static stack *stack_rows(const sc_examples *windows, size_t count, sc_range rows, sc_labels labels) {
    size_t size = windows->samples.cols, total = count * sc_range_length(rows), at = 0;
    stack *all = sc_resize(NULL, 1, sizeof *all + total * (size * sizeof(double) + 2));
    double *x = (double *)(all + 1);
    all->samples = (sc_samples){x, SC_F64, total, size, size * sizeof *x};
    all->values = (uint8_t *)(x + total * size);
    all->classes = all->values + total;
    for (const sc_examples *window = windows; window < windows + count; window++)
        for (size_t row = rows.first; row < rows.end; row++, at++, x += size) {
            sc_to_f64(sc_samples_at(window->samples, row, 0), window->samples.type, size, x);
            if (window->baseline)
                sc_add_scaled(window->baseline, size, -1, x);
            all->values[at] = window->values[row];
            all->classes[at] = sc_labels_class(labels, window->values[row]);
        }
    return all;
}

/* The caller frees the result. */
static sc_class_sums *without(const sc_class_sums *sums, const stack *rows) {
    SC_SCOPED sc_class_sums *held = sc_class_sums_new(sums->classes, sums->samples, sums->moments);
    sc_class_sums_add(held, rows->samples, (sc_row_classes){rows->classes, 1});
    sc_class_sums *rest = sc_class_sums_copy(sums);
    sc_class_sums_merge(rest, held, -1);
    return rest;
}

/* Some numbers of points, each tried on each fold. */
typedef struct {
    const sc_pool_settings *settings;
    const sc_class_sums *sums;
    const sc_examples *windows;
    size_t window_count;
    split held;
    size_t sizes[MOST_CANDIDATES], size_count; /* falling */
    float *bits;                               /* sizes x windows x held-out traces */
} trial;

typedef struct {
    const trial *whole;
    sc_range rows;
    const stack *held;
    const sc_classes *rest;
    const uint32_t *points;
    size_t point_count;
} fold;

/* Small fits allocate so often that threads would mostly wait for the heap. */
static void share_out(const trial *t, size_t count, sc_job *job, void *context) {
    enum { LARGE_SAMPLES = 56, LARGE_WINDOWS = 4096 };
    if (t->sums->samples >= LARGE_SAMPLES || t->sums->class_products ||
        t->window_count * t->held.traces >= LARGE_WINDOWS)
        sc_parallel_for(count, job, context);
    else
        for (size_t index = 0; index < count; index++)
            job(context, index, 0);
}

typedef struct {
    const sc_model *model;
    const stack *held;
    float *bits;
} scoring;

static void score_block(void *context, size_t index, size_t worker) {
    const scoring *job = context;
    sc_samples all = job->held->samples;
    sc_range rows = {index * SCORED_ROWS, SC_MIN((index + 1) * SCORED_ROWS, all.rows)};
    (void)worker;
    sc_gaussian_information(job->model, sc_samples_part(all, rows, (sc_range){0, all.cols}),
                            job->held->values + rows.first, job->bits + rows.first);
}

static void try_size(void *context, size_t index, size_t worker) {
    const fold *f = context;
    const trial *t = f->whole;
    size_t rows = sc_range_length(f->rows);
    (void)worker;
    sc_model *model =
        sc_gaussian_fit(t->settings->gaussian, f->rest, f->points, SC_MIN(t->sizes[index], f->point_count));
    SC_SCOPED float *bits = SC_NEW(float, f->held->samples.rows);
    share_out(t, (f->held->samples.rows + SCORED_ROWS - 1) / SCORED_ROWS, score_block,
              &(scoring){model, f->held, bits});
    for (size_t w = 0; w < t->window_count; w++)
        memcpy(t->bits + (index * t->window_count + w) * t->held.traces + f->rows.first, bits + w * rows,
               rows * sizeof *bits);
    sc_model_free(model);
}

static void try_fold(void *context, size_t index, size_t worker) {
    const trial *t = context;
    (void)worker;
    sc_range rows = fold_rows(t->held, index);
    SC_SCOPED stack *held = stack_rows(t->windows, t->window_count, rows, sc_labels_of(t->sums->classes));
    SC_SCOPED sc_class_sums *sums = without(t->sums, held);
    SC_SCOPED sc_classes *rest = sc_classes_new(sums);
    SC_SCOPED uint32_t *points = SC_NEW(uint32_t, t->sizes[0]);
    sc_point_settings choice = t->settings->points;
    if (t->size_count == 1 && t->sizes[0] == sums->samples)
        choice.ranking = SC_BY_POSITION;
    fold f = {t, rows, held, rest, points, sc_points_choose(rest, choice, t->sizes[0], points)};
    share_out(t, t->size_count, try_size, &f);
}

static void run_trial(trial *t) {
    share_out(t, t->held.folds, try_fold, t);
}

typedef struct {
    double mean, error;
} average;

/* Of a - b, or of a alone. */
static average average_of(const float *a, const float *b, size_t n) {
    double sum = 0, squares = 0;
    for (size_t i = 0; i < n; i++) {
        double x = (double)a[i] - (b ? b[i] : 0);
        sum += x;
        squares += x * x;
    }
    return (average){sum / n, sqrt(fmax(squares - sum * sum / n, 0)) / n};
}

/* Too many points cost some attack traces, but the wrong few hide the leakage for good. So fewer must be
 * better by more than chance. */
static size_t best_size(const trial *t) {
    size_t n = t->window_count * t->held.traces, best = 0;
    double best_gain = 0;
    for (size_t i = 1; i < t->size_count; i++) {
        average gain = average_of(t->bits + i * n, t->bits, n);
        if (gain.mean > fmax(best_gain, 2 * gain.error + 1e-4)) {
            best = i;
            best_gain = gain.mean;
        }
    }
    return best;
}

typedef struct {
    const sc_pool *pool;
    trial all; /* with the bits of every window */
} separate_trials;

static void try_alone(void *context, size_t window, size_t worker) {
    const separate_trials *trials = context;
    (void)worker;
    trial t = trials->all;
    t.sums = trials->pool->sums[window]->sums;
    t.windows = &(sc_examples){t.windows[window].samples, t.windows[window].values};
    t.window_count = 1;
    t.bits += window * t.held.traces;
    run_trial(&t);
}

void sc_compare_windows(const sc_pool *pool, sc_pool_settings settings, sc_pool_fit *fit) {
    if (!fit->held_information || pool->sum_count < 2)
        return;
    if (fit->fell_back)
        settings.gaussian.family = SC_POOLED_TEMPLATE;
    split held = plan_split(pool, settings.thorough);
    size_t n = pool->window_count * held.traces;
    SC_SCOPED float *bits = SC_NEW(float, n);
    separate_trials trials = {pool,
                              {&settings,
                               pool->sums[0]->sums,
                               pool->windows,
                               pool->window_count,
                               held,
                               {fit->point_count},
                               1,
                               bits}};
    share_out(&trials.all, pool->window_count, try_alone, &trials);
    average gain = average_of(bits, fit->held_information, n), separate = average_of(bits, NULL, n);
    fit->separate_information = separate.mean;
    fit->pooling_hurts =
        separate.mean > 3 * separate.error && gain.mean > fmax(3 * gain.error, separate.mean / 10);
    fit->likeness = sc_likeness(pool->sums, pool->sum_count, fit->points, fit->point_count);
}

/* Tries each number of points that the settings allow, and leaves the best one first. The caller frees
 * the bits. */
static trial try_points(const sc_pool *pool, const sc_pool_settings *settings, const sc_class_sums *sums,
                        split held, size_t most) {
    trial t = {settings, sums, pool->windows, pool->window_count, held, {most}, 1};
    size_t least = settings->gaussian.family == SC_TEMPLATE ? 2 : 1, n = pool->window_count * held.traces;
    for (size_t size = (size_t)1 << (MOST_CANDIDATES - 2); !settings->point_count && size >= least; size /= 2)
        if (size * 5 <= most * 4)
            t.sizes[t.size_count++] = size;
    t.bits = SC_NEW(float, (t.size_count * n));
    run_trial(&t);
    size_t best = best_size(&t);
    t.sizes[0] = t.sizes[best];
    memmove(t.bits, t.bits + best * n, n * sizeof *t.bits);
    return t;
}

/* A few outlying traces can spoil the covariance of each class, and only held-out traces show that. */
static bool may_fall_back(const sc_pool_settings *settings) {
    return settings->gaussian.family == SC_TEMPLATE && settings->gaussian.shrink;
}

static void validate(const sc_pool *pool, sc_pool_settings *settings, const sc_class_sums *sums,
                     sc_pool_fit *fit) {
    split held = plan_split(pool, settings->thorough);
    size_t n = pool->window_count * held.traces;
    if (!n)
        return;
    trial t = try_points(pool, settings, sums, held, fit->point_count);
    if (may_fall_back(settings)) {
        settings->gaussian.family = SC_POOLED_TEMPLATE;
        trial pooled = try_points(pool, settings, sums, held, fit->point_count);
        average gain = average_of(pooled.bits, t.bits, n), own = average_of(pooled.bits, NULL, n);
        fit->fell_back = own.mean > 0 && gain.mean > 2 * gain.error + 1e-4;
        free(fit->fell_back ? t.bits : pooled.bits);
        if (fit->fell_back)
            t = pooled;
        else
            settings->gaussian.family = SC_TEMPLATE;
    }
    average information = average_of(t.bits, NULL, n);
    fit->point_count = t.sizes[0];
    fit->information = information.mean;
    fit->information_error = information.error;
    for (size_t w = 0; w < pool->window_count; w++)
        fit->window_information[w] = average_of(t.bits + w * held.traces, NULL, held.traces).mean;
    fit->held_information = t.bits;
}

sc_pool_fit sc_fit_pool(const sc_pool *pool, sc_pool_settings settings) {
    const sc_class_sums *first = pool->sums[0]->sums;
    bool apart = pool->sum_count == pool->window_count && (pool->sum_count > 1 || pool->windows->baseline);
    SC_SCOPED sc_class_sums *merged =
        apart ? sc_class_sums_new(first->classes, first->samples, first->moments) : NULL;
    for (size_t i = 0; merged && i < pool->sum_count; i++)
        sc_class_sums_merge_less(merged, pool->sums[i]->sums, pool->windows[i].baseline, 1);
    SC_SCOPED sc_classes *pooled = merged ? sc_classes_new(merged) : NULL;
    const sc_classes *classes = pooled ? pooled : pool->sums[0];
    const sc_class_sums *sums = classes->sums;

    sc_pool_fit fit = {.points = SC_NEW(uint32_t, sums->samples),
                       .window_information = SC_NEW(double, pool->window_count),
                       .skewed = sc_classes_skewed(sums)};
    fit.information = fit.information_error = fit.separate_information = fit.likeness = NAN;
    for (size_t w = 0; w < pool->window_count; w++)
        fit.window_information[w] = NAN;
    for (size_t c = 0; c < sums->classes; c++) {
        fit.counts[c] = sums->counts[c];
        fit.empty_classes += sums->counts[c] == 0;
    }
    fit.point_count = sc_points_choose(classes, settings.points,
                                       settings.point_count ? settings.point_count : SIZE_MAX, fit.points);
    if (fit.point_count && (settings.thorough || !settings.point_count || may_fall_back(&settings)))
        validate(pool, &settings, sums, &fit);
    if (fit.point_count && settings.thorough)
        fit.leaks = fit.information > 4 * fit.information_error || sc_points_clarity(classes) > 1;
    fit.model = sc_gaussian_fit(settings.gaussian, classes, fit.points, fit.point_count);
    return fit;
}

void sc_pool_fit_clear(sc_pool_fit *fit) {
    sc_model_free(fit->model);
    free(fit->points);
    free(fit->window_information);
    free(fit->held_information);
    *fit = (sc_pool_fit){0};
}
