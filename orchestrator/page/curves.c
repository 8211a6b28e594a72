/* The curves along a trace that stages leave as float32 .npy files, made small enough for a page. */
#include "base/checksum.h"
#include "base/hex.h"
#include "base/memory.h"
#include "format/traceset.h"
#include "orchestrator/page/state.h"

#include <dirent.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_VALUES = 1 << 18, FEW_ROWS = 8, MAX_ROWS = 32, GAP = 0xffff };

/* Nothing else is shown: scores would give the key away. */
static const char *const plotted[] = {"snr", "sost", "ttest", "cpa", "correlation", "before", "after"};

/* Names of stages and sources need no escaping in JSON or HTML. */
static bool is_plain(const char *name) {
    const char *allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-.";
    return name[0] != '.' && !name[strspn(name, allowed)];
}

/* KIND.npy or SOURCE.KIND.npy */
static int is_plotted(const struct dirent *file) {
    const char *name = file->d_name, *extension = strrchr(name, '.');
    if (!is_plain(name) || !extension || strcmp(extension, ".npy") != 0)
        return false;
    const char *dot = memrchr(name, '.', extension - name), *kind = dot ? dot + 1 : name;
    for (size_t i = 0; i < SC_COUNT(plotted); i++)
        if (kind + strlen(plotted[i]) == extension && strncmp(kind, plotted[i], extension - kind) == 0)
            return true;
    return false;
}

static int is_stage(const struct dirent *entry) {
    return is_plain(entry->d_name) && !strchr(entry->d_name, '.');
}

typedef void visitor(const char *path, const char *name, void *context);

static void visit_stage(const char *folder, const char *stage, visitor *visit, void *context) {
    SC_SCOPED char *inside = sc_format("%s/%s", folder, stage);
    SC_SCOPED struct dirent **files = NULL;
    int count = scandir(inside, &files, is_plotted, alphasort);
    for (int i = 0; i < count; i++) {
        SC_SCOPED char *path = sc_format("%s/%s", inside, files[i]->d_name);
        visit(path, path + strlen(folder) + 1, context);
        free(files[i]);
    }
}

static void visit_files(const char *folder, visitor *visit, void *context) {
    SC_SCOPED struct dirent **stages = NULL;
    int count = scandir(folder, &stages, is_stage, alphasort);
    for (int i = 0; i < count; i++) {
        visit_stage(folder, stages[i]->d_name, visit, context);
        free(stages[i]);
    }
}

static void add_to_stamp(const char *path, const char *name, void *context) {
    uint64_t *stamp = context;
    struct stat file = {0};
    stat(path, &file);
    uint64_t facts[] = {file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
    *stamp = sc_checksum(name, strlen(name), sc_checksum(facts, sizeof facts, *stamp));
}

uint64_t sc_page_curves_stamp(const char *folder) {
    uint64_t stamp = 0;
    visit_files(folder, add_to_stamp, &stamp);
    return stamp;
}

typedef struct {
    float *values;
    uint16_t *owners; /* where many rows were folded into one: the row that each value came from */
    size_t rows, cols;
} curve;

static void clear_curve(curve *self) {
    free(self->values);
    free(self->owners);
}

/* Reads a row at a time, so that memory does not grow with their number. */
static bool fold_rows(sc_traceset *file, size_t rows, curve *self, sc_error *err) {
    SC_SCOPED float *next = SC_NEW_ALIGNED(float, self->cols);
    float *top = self->values;
    self->owners = SC_NEW(uint16_t, self->cols);
    for (size_t row = 1; row < rows; row++) {
        if (!sc_traceset_read(file, (sc_range){row, row + 1}, &(sc_range){0, self->cols}, 1, next, err))
            return false;
        for (size_t i = 0; i < self->cols; i++)
            if (!(fabsf(next[i]) <= fabsf(top[i])) && !isnan(next[i])) {
                top[i] = next[i];
                self->owners[i] = (uint16_t)row;
            }
    }
    return true;
}

static bool load_curve(const char *path, curve *self, sc_error *err) {
    sc_traceset_options options = {
        .path = path, .orientation = SC_TRACES_IN_ROWS, .unsought = ~0u, .key_known = true};
    sc_traceset *file = sc_traceset_open(&options, err);
    if (!file)
        return false;
    const sc_traceset_info *shape = sc_traceset_describe(file);
    size_t rows = shape->traces, cols = shape->samples;
    bool crowded = rows > MAX_ROWS || (rows > FEW_ROWS && rows * cols > MAX_VALUES);
    *self = (curve){.rows = crowded ? 1 : rows, .cols = cols};
    self->values = SC_NEW_ALIGNED(float, self->rows *cols);
    bool ok = shape->type == SC_F32 && rows > 0 &&
              sc_traceset_read(file, (sc_range){0, self->rows}, &(sc_range){0, cols}, 1, self->values, err) &&
              (!crowded || fold_rows(file, rows, self, err));
    sc_traceset_close(file);
    return ok;
}

/* Keeps the lowest and the highest of every 2 * step values, so that no peak is lost. */
static void thin_columns(curve *table, size_t step) {
    float *values = table->values;
    uint16_t *owners = table->owners;
    size_t kept = 0;
    for (size_t row_end = table->cols; row_end <= table->rows * table->cols; row_end += table->cols)
        for (size_t first = row_end - table->cols; first < row_end; first += 2 * step) {
            size_t low = first, high = first;
            for (size_t i = first; i < SC_MIN(first + 2 * step, row_end); i++) {
                low = values[i] < values[low] || isnan(values[low]) ? i : low;
                high = values[i] > values[high] || isnan(values[high]) ? i : high;
            }
            size_t order[] = {SC_MIN(low, high), SC_MAX(low, high)};
            float pair[] = {values[order[0]], values[order[1]]};
            for (size_t i = 0; i < 2; i++, kept++) {
                values[kept] = pair[i];
                if (owners)
                    owners[kept] = owners[order[i]];
            }
        }
    table->cols = kept / table->rows;
}

static void write_numbers(const char *member, const uint16_t *numbers, size_t count, FILE *out) {
    SC_SCOPED char *hex = sc_hex_format((const uint8_t *)numbers, count * sizeof *numbers);
    fprintf(out, ",\"%s\":\"", member);
    fputs(hex, out);
    fputc('"', out);
}

/* An infinity, which a noiseless device gives, is drawn at the edge of the plot. */
static void write_values(const float *values, size_t count, FILE *out) {
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < count; i++)
        if (isfinite(values[i])) {
            low = SC_MIN(low, values[i]);
            high = SC_MAX(high, values[i]);
        }
    if (!(low < high)) {
        low = isfinite(low) ? low : 0;
        high = low + fabs(low) + 1;
    }
    SC_SCOPED uint16_t *codes = SC_NEW(uint16_t, count);
    double scale = (GAP - 1) / (high - low);
    for (size_t i = 0; i < count; i++)
        codes[i] =
            isnan(values[i]) ? GAP : (uint16_t)lrint((SC_MIN(SC_MAX(values[i], low), high) - low) * scale);
    fprintf(out, ",\"low\":%.9g,\"high\":%.9g", low, high);
    write_numbers("codes", codes, count, out);
}

typedef struct {
    FILE *out;
    size_t written;
} listing;

static void write_file(const char *path, const char *name, void *context) {
    listing *list = context;
    SC_CLEANUP(clear_curve) curve table = {0};
    sc_error ignored; /* a plot without data is left out */
    if (!load_curve(path, &table, &ignored))
        return;
    size_t samples = table.cols;
    size_t step = SC_MAX(1, (table.rows * samples + MAX_VALUES - 1) / MAX_VALUES);
    if (step > 1)
        thin_columns(&table, step);
    fprintf(list->out, "%s\"%s\":{\"rows\":%zu,\"samples\":%zu,\"step\":%zu", list->written++ ? "," : "",
            name, table.rows, samples, step);
    write_values(table.values, table.rows * table.cols, list->out);
    if (table.owners)
        write_numbers("owners", table.owners, table.cols, list->out);
    fputc('}', list->out);
}

void sc_page_write_curves(const char *folder, FILE *out) {
    fputc('{', out);
    visit_files(folder, write_file, &(listing){out});
    fputc('}', out);
}
