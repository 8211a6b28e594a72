/* The curves along a trace that stages leave as .npy files, made small enough for a page. */
#include "base/checksum.h"
#include "base/hex.h"
#include "base/memory.h"
#include "format/npy.h"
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

/* Leaves one row, and returns the row that each of its values came from. */
static uint16_t *fold_rows(sc_table *table) {
    uint16_t *owners = SC_NEW(uint16_t, table->cols);
    double *top = table->values;
    for (size_t row = 1; row < table->rows; row++)
        for (size_t i = 0; i < table->cols; i++) {
            double value = table->values[row * table->cols + i];
            bool wins = fabs(value) > fabs(top[i]) || isnan(top[i]);
            top[i] = wins ? value : top[i];
            owners[i] = wins ? (uint16_t)row : owners[i];
        }
    table->rows = 1;
    return owners;
}

/* Keeps the lowest and the highest of every 2 * step values, so that no peak is lost. */
static void thin_columns(sc_table *table, uint16_t *owners, size_t step) {
    double *values = table->values;
    size_t kept = 0;
    for (size_t row_end = table->cols; row_end <= table->rows * table->cols; row_end += table->cols)
        for (size_t first = row_end - table->cols; first < row_end; first += 2 * step) {
            size_t low = first, high = first;
            for (size_t i = first; i < SC_MIN(first + 2 * step, row_end); i++) {
                low = values[i] < values[low] || isnan(values[low]) ? i : low;
                high = values[i] > values[high] || isnan(values[high]) ? i : high;
            }
            size_t order[] = {SC_MIN(low, high), SC_MAX(low, high)};
            double pair[] = {values[order[0]], values[order[1]]};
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
static void write_values(const double *values, size_t count, FILE *out) {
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
    sc_table table;
    sc_error ignored; /* the page says which plot has no data */
    if (!sc_table_load(path, &table, &ignored))
        return;
    size_t samples = table.cols;
    bool crowded = table.rows > MAX_ROWS || (table.rows > FEW_ROWS && table.rows * samples > MAX_VALUES);
    SC_SCOPED uint16_t *owners = crowded ? fold_rows(&table) : NULL;
    size_t step = SC_MAX(1, (table.rows * samples + MAX_VALUES - 1) / MAX_VALUES);
    if (step > 1)
        thin_columns(&table, owners, step);
    fprintf(list->out, "%s\"%s\":{\"rows\":%zu,\"samples\":%zu,\"step\":%zu", list->written++ ? "," : "",
            name, table.rows, samples, step);
    write_values(table.values, table.rows * table.cols, list->out);
    if (owners)
        write_numbers("owners", owners, table.cols, list->out);
    fputc('}', list->out);
    free(table.values);
}

void sc_page_write_curves(const char *folder, FILE *out) {
    fputc('{', out);
    visit_files(folder, write_file, &(listing){out});
    fputc('}', out);
}
