#include "stages/ranker/curve.h"

#include "base/json.h"
#include "stages/common/rank_json.h"

#include <math.h>
#include <stdbool.h>

static double lowest_rank(const json_t *point) {
    return sc_json_number(sc_rank_that_counts(point), "log2_rank");
}

/* Looks along one axis, at the points that match the final one on the other. */
static json_t *crossing(const json_t *curve, double bits, const char *along, const char *held) {
    const json_t *final = json_array_get(curve, json_array_size(curve) - 1), *point;
    double last_above = -1, first_below = INFINITY;
    size_t i;
    json_array_foreach (curve, i, point) {
        if (sc_json_number(point, held) == sc_json_number(final, held) && lowest_rank(point) >= bits)
            last_above = fmax(last_above, sc_json_number(point, along));
    }
    json_array_foreach (curve, i, point) {
        if (sc_json_number(point, held) == sc_json_number(final, held) &&
            sc_json_number(point, along) > last_above)
            first_below = fmin(first_below, sc_json_number(point, along));
    }
    return isinf(first_below) || first_below == 0 ? json_null() : json_integer((json_int_t)first_below);
}

json_t *sc_curve_threshold(const json_t *curve, double bits) {
    return json_pack("{sf so so}", "log2_rank", bits, "attack_traces",
                     crossing(curve, bits, "attack_traces", "profiling_traces"), "profiling_traces",
                     crossing(curve, bits, "profiling_traces", "attack_traces"));
}

static void write_rank(FILE *file, const json_t *rank) {
    fprintf(file, "%.4f,%.4f,%.4f", sc_json_number(rank, "log2_rank"), sc_json_number(rank, "log2_low"),
            sc_json_number(rank, "log2_high"));
}

sc_bytes sc_curve_csv(const json_t *curve) {
    char *text;
    size_t size, i;
    FILE *file = open_memstream(&text, &size);
    bool joint = json_object_get(json_array_get(curve, 0), "joint");
    fprintf(file, "profiling_traces,attack_traces,log2_rank,log2_low,log2_high,method%s\n",
            joint ? ",joint_log2_rank,joint_log2_low,joint_log2_high" : "");
    const json_t *point;
    json_array_foreach (curve, i, point) {
        fprintf(file, "%.0f,%.0f,", sc_json_number(point, "profiling_traces"),
                sc_json_number(point, "attack_traces"));
        write_rank(file, point);
        fprintf(file, ",%s%s", sc_json_string(point, "method"), joint ? "," : "");
        if (joint)
            write_rank(file, json_object_get(point, "joint"));
        fputc('\n', file);
    }
    fclose(file);
    return (sc_bytes){(uint8_t *)text, size};
}
