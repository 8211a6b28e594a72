#include "stats/wild.h"

#include "base/memory.h"
#include "base/sorting.h"
#include "stats/extremes.h"

#include <math.h>

#define READ(id, ctype, name)                                                                                \
    case id:                                                                                                 \
        for (size_t row = 0; row < rows.samples.rows; row++, from += rows.samples.stride)                    \
            values[row] = rows.rejected && rows.rejected[row] ? NAN : (double)*(const ctype *)from;          \
        break;

void sc_column_read(sc_window_rows rows, size_t column, double *values) {
    const char *from = sc_samples_at(rows.samples, 0, sc_column_place(rows, column));
    switch ((int)rows.samples.type) { SC_DTYPES(READ) }
}

#define WRITE(id, ctype, name)                                                                               \
    case id:                                                                                                 \
        *(ctype *)to = (ctype)value;                                                                         \
        break;

void sc_column_write(sc_window_rows rows, size_t column, size_t row, double value) {
    void *to = (void *)sc_samples_at(rows.samples, row, sc_column_place(rows, column));
    switch ((int)rows.samples.type) { SC_DTYPES(WRITE) }
}

sc_bounds *sc_bounds_new(size_t columns) {
    sc_bounds *bounds = sc_resize(NULL, 1, sizeof *bounds + 2 * columns * sizeof(double));
    *bounds = (sc_bounds){columns, (double *)(bounds + 1), (double *)(bounds + 1) + columns};
    for (size_t c = 0; c < columns; c++) {
        bounds->low[c] = INFINITY;
        bounds->high[c] = -INFINITY;
    }
    return bounds;
}

void sc_bounds_widen(sc_bounds *bounds, const sc_bounds *more) {
    for (size_t c = 0; c < bounds->columns; c++) {
        bounds->low[c] = SC_MIN(bounds->low[c], more->low[c]);
        bounds->high[c] = SC_MAX(bounds->high[c], more->high[c]);
    }
}

size_t sc_bounds_crossings(const sc_bounds *inner, const sc_bounds *outer) {
    size_t count = 0;
    for (size_t c = 0; c < inner->columns; c++)
        count += sc_bounds_cross(inner, outer, c);
    return count;
}

sc_bounds *sc_bounds_of(sc_window_rows rows, sc_range wanted) {
    sc_bounds *bounds = sc_bounds_new(rows.count * rows.length);
    SC_SCOPED sc_range *spans = sc_resize(NULL, rows.count, sizeof *spans);
    SC_SCOPED size_t *columns = sc_resize(NULL, rows.count, sizeof *columns); /* the first of each span */
    size_t count = 0, size = sc_dtype_size(rows.samples.type);
    for (size_t w = 0; w < rows.count; w++) {
        size_t start = (rows.offsets ? rows.offsets[w] : w * rows.length) + wanted.first;
        if (!count || spans[count - 1].end != start || sc_range_length(wanted) < rows.length) {
            columns[count] = w * rows.length + wanted.first;
            spans[count++].first = start;
        }
        spans[count - 1].end = start + sc_range_length(wanted);
    }
    SC_SCOPED char *low = sc_resize(NULL, 2 * rows.samples.cols, size);
    char *high = low + rows.samples.cols * size;
    if (!SC_KERNELS(sc_extremes)->find(rows.samples, rows.rejected, spans, count, low, high))
        return bounds;
    for (size_t i = 0; i < count; i++) {
        size_t at = spans[i].first * size, length = sc_range_length(spans[i]);
        sc_to_f64(low + at, rows.samples.type, length, bounds->low + columns[i]);
        sc_to_f64(high + at, rows.samples.type, length, bounds->high + columns[i]);
    }
    return bounds;
}

static double second_least(double a, double b, double c, double d) {
    return SC_MIN(SC_MAX(SC_MIN(a, b), SC_MIN(c, d)), SC_MIN(SC_MAX(a, b), SC_MAX(c, d)));
}

/* The second narrowest edges of four groups of rows lie about 2.5 deviations apart. */
static sc_bounds *inner_edges(sc_window_rows rows) {
    enum { GROUPS = 4 };
    size_t used = SC_MIN(rows.samples.rows, (size_t)SC_ROUGH_ROWS);
    sc_bounds *of[GROUPS];
    for (size_t g = 0; g < GROUPS; g++) {
        sc_range part = {g * used / GROUPS, (g + 1) * used / GROUPS};
        sc_window_rows group = rows;
        group.samples = sc_samples_part(rows.samples, part, (sc_range){0, rows.samples.cols});
        group.rejected = rows.rejected ? rows.rejected + part.first : NULL;
        of[g] = sc_bounds_of(group, (sc_range){0, rows.length});
    }
    for (size_t c = 0; c < of[0]->columns; c++) {
        of[0]->low[c] = -second_least(-of[0]->low[c], -of[1]->low[c], -of[2]->low[c], -of[3]->low[c]);
        of[0]->high[c] = second_least(of[0]->high[c], of[1]->high[c], of[2]->high[c], of[3]->high[c]);
    }
    for (size_t g = 1; g < GROUPS; g++)
        free(of[g]);
    return of[0];
}

sc_bounds *sc_bounds_rough(sc_window_rows rows) {
    sc_bounds *bounds = inner_edges(rows);
    for (size_t first = 0; first < bounds->columns; first += rows.length) {
        /* A column that came out narrow by chance would raise false alarms, so it leans on its window. */
        double *low = bounds->low + first, *high = bounds->high + first, typical = 0;
        for (size_t s = 0; s < rows.length; s++)
            typical += SC_MAX(high[s] - low[s], 0.0);
        typical /= (double)rows.length;
        for (size_t s = 0; s < rows.length; s++) {
            double margin = SC_MAX(2.5 * (high[s] - low[s]), 2 * typical);
            low[s] -= margin;
            high[s] += margin;
        }
    }
    return bounds;
}

sc_usual sc_usual_among(const double *values, size_t count, double least_reach) {
    enum { MOST_SORTED = 256 };
    double sorted[MOST_SORTED];
    size_t known = 0, tried = SC_MIN(count, (size_t)MOST_SORTED);
    for (size_t i = 0; i < tried; i++)
        if (!isnan(sorted[known] = values[i * count / tried]))
            known++;
    if (known < SC_TELLING_ROWS)
        return (sc_usual){0, INFINITY};
    sc_sort_doubles(sorted, known);
    double low = sorted[known / 8], high = sorted[known - 1 - known / 8];
    double middle = low / 2 + high / 2, near = 2 * (high - low), n = 0, sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        double x = values[i] - middle;
        if (fabs(x) <= near) {
            n++;
            sum += x;
            squares += x * x;
        }
    }
    double deviation = sqrt(fmax(squares - sum * sum / n, 0) / (n - 1));
    double reach = fmax(fmax(SC_WILD_DEVIATIONS * deviation, near), least_reach);
    return (sc_usual){middle + sum / n, reach > 0 ? reach : INFINITY};
}

double sc_nearest_among(const double *values, size_t count, double centre) {
    double nearest = INFINITY;
    for (size_t i = 0; i < count; i++)
        if (fabs(values[i] - centre) < fabs(nearest - centre))
            nearest = values[i];
    return nearest;
}
