/* Which sums a Gaussian profiler keeps. */
#include "stages/profiler/gaussian.h"

#include "base/memory.h"
#include "stages/common/values.h"

enum {
    /* The products of a window grow with its square, so wider ones are narrowed to this first. */
    WHOLE_SAMPLES = 128,
    WHOLE_TEMPLATE_SAMPLES = 32,
    MOST_POINTS = 4096,
    MOST_CLASS_PRODUCTS = 1 << 22,
    MOST_SEPARATE_VIEWS = 64,
    MOST_BYTES = 768 << 20,
    MOST_PILOT_BYTES = 128 << 20,
};

double sc_layout_bytes(const sc_layout *layout) {
    size_t of_windows = layout->shared ? sc_layout_views(layout) * (layout->kept + SC_VALUE_BITS) : 0;
    return layout->cell_count * sc_class_sums_bytes(layout->classes, layout->kept, layout->moments) +
           sc_class_sums_bytes(1, of_windows, 0);
}

sc_ranking sc_layout_ranking(const sc_layout *layout) {
    const sc_gaussian_options *options = layout->options;
    return options->select == SC_BY_EVIDENCE && !options->shrinkage ? SC_BY_SOST : options->select;
}

static size_t samples_to_keep(const sc_layout *layout) {
    const sc_gaussian_options *options = layout->options;
    size_t length = layout->profiling->windows.length;
    size_t whole = layout->family == SC_TEMPLATE ? WHOLE_TEMPLATE_SAMPLES : WHOLE_SAMPLES;
    if (options->poi_list.count)
        return options->poi_list.count;
    return options->pois == SC_POIS_ALL ? length : SC_MIN(length, SC_MAX(whole, options->poi_count));
}

/* Second-order leakage shows in the products of each Hamming weight. */
static void plan_pilot(sc_layout *layout) {
    sc_ranking ranking = sc_layout_ranking(layout);
    sc_layout second_order = *layout;
    second_order.classes = sc_labels_classes(SC_LABELS_WEIGHT);
    second_order.moments = SC_KEEP_CLASS_PRODUCTS;
    layout->moments = SC_KEEP_SQUARES;
    if (ranking == SC_BY_SECOND_ORDER || (layout->family == SC_TEMPLATE && ranking == SC_BY_EVIDENCE &&
                                          sc_layout_bytes(&second_order) <= MOST_PILOT_BYTES))
        *layout = second_order;
}

static bool check_limits(const sc_layout *layout, sc_error *err) {
    const sc_gaussian_options *options = layout->options;
    const sc_profiling *profiling = layout->profiling;
    size_t kept = layout->kept, length = profiling->windows.length;
    for (size_t i = 0; i < options->poi_list.count; i++)
        if (options->poi_list.items[i] >= length)
            return sc_refuse(err,
                             "'pois' has sample %zu, but a window has %zu; count from the window's start",
                             options->poi_list.items[i], length);
    for (size_t i = 0; options->known_masks && i < profiling->stream_count; i++)
        if (!sc_bytes_check(profiling->streams[i], SC_FIELD_MASK, profiling->windows.sboxes,
                            profiling->windows.count, err))
            return false;
    double bytes = sc_layout_bytes(layout);
    const char *cure = layout->pilot ? "use shorter windows" : "use fewer 'pois', or Hamming-weight labels";
    if (!layout->pilot && kept > MOST_POINTS)
        return sc_refuse(err, "%zu points of interest would need %.0f MB of sums; the limit is %d points",
                         kept, bytes / 1e6, MOST_POINTS);
    if (!layout->pilot && layout->family == SC_TEMPLATE &&
        layout->classes * kept * kept > MOST_CLASS_PRODUCTS)
        return sc_refuse(err,
                         "%zu templates of %zu points would need %.0f MB of sums; the limit on classes x "
                         "points x points is %d, so %s",
                         layout->classes, kept, bytes / 1e6, MOST_CLASS_PRODUCTS, cure);
    if (bytes > MOST_BYTES)
        return sc_refuse(err,
                         "the sums of %zu samples a window would need %.0f MB; the limit is %.0f MB, so %s",
                         kept, bytes / 1e6, MOST_BYTES / 1e6, cure);
    /* The total, a chunk, and two copies on the way to the disk. */
    return sc_memory_fits(4 * bytes, "the profiler's sums", err);
}

bool sc_layout_plan(sc_layout *layout, bool pilot, sc_error *err) {
    sc_ranking ranking = sc_layout_ranking(layout);
    layout->shares = layout->options->known_masks ? 2 : 1;
    layout->pilot = pilot;
    layout->kept = pilot ? layout->profiling->windows.length : samples_to_keep(layout);
    layout->classes = sc_labels_classes(layout->profiling->labels);
    layout->moments = sc_family_moments(layout->family) |
                      (ranking == SC_BY_SOST || ranking == SC_BY_SNR ? SC_KEEP_SQUARES : 0);
    layout->cell_count = sc_layout_views(layout);
    layout->shared = false;
    layout->by_view =
        !pilot && layout->cell_count <= MOST_SEPARATE_VIEWS && sc_layout_bytes(layout) <= MOST_BYTES / 4.0;
    if (!layout->by_view)
        layout->cell_count = sc_layout_parts(layout);
    if (pilot)
        plan_pilot(layout);
    else
        layout->shared = layout->cell_count < sc_layout_views(layout);
    return check_limits(layout, err);
}

const double *sc_layout_baseline(const sc_layout *layout, const double *baselines, size_t view,
                                 double *kept) {
    if (!baselines)
        return NULL;
    const sc_windows *windows = &layout->profiling->windows;
    size_t part = sc_layout_part(layout, view);
    for (size_t i = 0; i < layout->kept; i++)
        kept[i] = baselines[view % windows->count * windows->length + sc_layout_column(layout, part, i)];
    return kept;
}

uint8_t *sc_layout_values(const sc_layout *layout, const sc_batch *batch) {
    const sc_windows *windows = &layout->profiling->windows;
    size_t count = batch->samples.rows * windows->count;
    uint8_t *values = SC_NEW_ALIGNED(uint8_t, (layout->shares * count));
    sc_profiling_values(layout->profiling, batch, values);
    if (layout->shares == 2) {
        sc_batch_bytes(batch, SC_FIELD_MASK, windows->sboxes, windows->count, values + count);
        for (size_t i = 0; i < count; i++)
            values[i] ^= values[count + i];
    }
    return values;
}

enum { ROWS_AHEAD = 16 };

#define GATHER(id, ctype, name)                                                                              \
    case id:                                                                                                 \
        for (size_t i = 0; i < kept; i++)                                                                    \
            ((ctype *)room)[row * kept + i] = ((const ctype *)from)[columns[i]];                             \
        break;

sc_samples sc_layout_samples(const sc_layout *layout, const sc_batch *batch, size_t view, void *room) {
    sc_samples window = sc_batch_window(batch, view % layout->profiling->windows.count);
    if (!layout->columns)
        return window;
    size_t kept = layout->kept;
    const uint32_t *columns = layout->columns + sc_layout_part(layout, view) * kept;
    size_t run = 1;
    while (run < kept && columns[run] == columns[0] + run)
        run++;
    if (run == kept)
        return sc_samples_part(window, (sc_range){0, window.rows}, (sc_range){columns[0], columns[0] + kept});
    for (size_t row = 0; row < window.rows; row++) {
        for (size_t i = 0; i < kept; i += 8)
            __builtin_prefetch(sc_samples_at(window, SC_MIN(row + ROWS_AHEAD, window.rows - 1), columns[i]));
        const void *from = sc_samples_at(window, row, 0);
        switch ((int)window.type) { SC_DTYPES(GATHER) }
    }
    return (sc_samples){room, window.type, window.rows, kept, kept * sc_dtype_size(window.type)};
}
