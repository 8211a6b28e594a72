#include "orchestrator/run/summary.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

enum { MOST_BYTES_LISTED = 32, MOST_CURVE_POINTS = 12 };

static void print_source(FILE *out, json_t *stages, const char *source, const json_t *entry) {
    const char *name, *reason;
    json_t *stage, *count;
    fprintf(out, "  %s (%s): %s read, %s used", source, sc_json_string(entry, "role"),
            SC_GROUPED(sc_json_number(entry, "traces_in")), SC_GROUPED(sc_json_number(entry, "traces_used")));
    const json_t *clipped = sc_json_at(entry, "sources", source, "tallies", "clipped samples", "0", NULL);
    if (clipped)
        fprintf(out, "; %s over-range samples clipped", SC_GROUPED(json_number_value(clipped)));
    fputc('\n', out);
    json_object_foreach (stages, name, stage)
        json_object_foreach (sc_json_at(stage, "sources", source, "reasons", NULL), reason, count)
            fprintf(out, "    %s rejected by '%s': %s\n", SC_GROUPED(json_number_value(count)), name, reason);
}

static void print_rank(FILE *out, const char *label, const json_t *rank) {
    double low = sc_json_number(rank, "log2_low"), high = sc_json_number(rank, "log2_high");
    fprintf(out, "  %s 2^%.2f", label, sc_json_number(rank, "log2_rank"));
    if (low < high)
        fprintf(out, ", between 2^%.2f and 2^%.2f", low, high);
    if (json_object_get(rank, "method"))
        fprintf(out, " (%s)", sc_json_string(rank, "method"));
    fputs(json_is_false(json_object_get(rank, "converged")) ? ", wider than asked\n" : "\n", out);
}

static void print_bytes(FILE *out, const json_t *final) {
    const json_t *ranks = json_object_get(final, "byte_ranks"), *subkeys = json_object_get(final, "subkeys");
    size_t count = json_array_size(ranks), first = 0;
    for (size_t i = 0; i < count; i++)
        first += json_number_value(json_array_get(ranks, i)) == 1;
    if (count > MOST_BYTES_LISTED)
        fprintf(out, "  %s of %s bytes rank first\n", SC_GROUPED(first), SC_GROUPED(count));
    for (size_t row = 0; count <= MOST_BYTES_LISTED && row < count; row += 16) {
        size_t end = SC_MIN(row + 16, count);
        fputs("  Byte", out);
        for (size_t i = row; i < end; i++)
            fprintf(out, " %3.0f", subkeys ? json_number_value(json_array_get(subkeys, i)) : (double)i);
        fputs("\n  Rank", out);
        for (size_t i = row; i < end; i++)
            fprintf(out, " %3.0f", ceil(json_number_value(json_array_get(ranks, i))));
        fputc('\n', out);
    }
}

/* The final model against ever more attack traces, up to where the key is first. */
static void print_curve(FILE *out, json_t *curve, const json_t *final) {
    SC_SCOPED const json_t **points = SC_NEW(const json_t *, json_array_size(curve));
    size_t count = 0, index;
    json_t *point;
    json_array_foreach (curve, index, point)
        if (json_equal(json_object_get(point, "profiling_traces"),
                       json_object_get(final, "profiling_traces")))
            points[count++] = point;
    while (count > 1 && sc_json_number(points[count - 2], "log2_high") == 0)
        count--;
    size_t shown = SC_MIN(count, MOST_CURVE_POINTS);
    static const char *const labels[] = {"Attack traces", "log2 rank", "log2 joint"};
    for (size_t line = 0; shown > 1 && line < 2u + !!json_object_get(final, "joint"); line++) {
        fprintf(out, "  %-13s", labels[line]);
        for (size_t i = 0; i < shown; i++) {
            const json_t *at = points[i * (count - 1) / (shown - 1)];
            double traces = sc_json_number(at, "attack_traces");
            int width = SC_MAX(snprintf(NULL, 0, "%.0f", traces),
                               snprintf(NULL, 0, "%.0f", sc_json_number(at, "log2_rank")));
            fprintf(out, " %*.0f", SC_MAX(width, 4),
                    line ? sc_json_number(line == 2 ? json_object_get(at, "joint") : at, "log2_rank")
                         : traces);
        }
        fputc('\n', out);
    }
}

static void print_attack(FILE *out, const char *stage, const char *source, const json_t *attack) {
    const json_t *final = json_object_get(attack, "final"), *search = json_object_get(attack, "search");
    const json_t *groups = json_object_get(attack, "groups");
    if (search) {
        fprintf(out, "\nAttack on %s ('%s'), whose key is unknown\n", source, stage);
        if (json_is_true(json_object_get(search, "verified")))
            fprintf(out, "  Key found and verified after %s trials; it is in result.json\n",
                    SC_GROUPED(sc_json_number(search, "tried")));
        else
            fprintf(out, "  The best key, in result.json, is not verified: %s\n",
                    sc_json_string(search, "reason"));
    }
    if (!final)
        return;
    fprintf(out, "\nAttack on %s ('%s'), with ", source, stage);
    if (sc_json_number(final, "profiling_traces") > 0)
        fprintf(out, "%s profiling and ", SC_GROUPED(sc_json_number(final, "profiling_traces")));
    fprintf(out, "%s attack traces\n", SC_GROUPED(sc_json_number(final, "attack_traces")));
    print_rank(out, json_object_get(final, "bits_not_attacked") ? "Partial key rank" : "Key rank", final);
    if (json_object_get(final, "joint"))
        print_rank(out, "Joint-likelihood rank", json_object_get(final, "joint"));
    print_bytes(out, final);
    print_curve(out, json_object_get(attack, "curve"), final);
    if (sc_json_number(groups, "count") > 1)
        fprintf(out, "  Over %.0f disjoint groups of %s trace%s: mean log2 rank %.1f, from %.1f to %.1f%s\n",
                sc_json_number(groups, "count"), SC_GROUPED(sc_json_number(groups, "size")),
                sc_json_number(groups, "size") == 1 ? "" : "s", sc_json_number(groups, "mean_log2_rank"),
                sc_json_number(json_object_get(groups, "quantiles"), "min"),
                sc_json_number(json_object_get(groups, "quantiles"), "max"),
                json_is_true(json_object_get(groups, "round_one_only")) ? " (round 1 alone)" : "");
}

static void print_tests(FILE *out, const char *stage, const char *source, json_t *tests) {
    const char *name;
    json_t *test;
    fprintf(out, "\nLeakage of %s ('%s')\n", source, stage);
    json_object_foreach (tests, name, test)
        fprintf(out, "  %s: %s\n", name, sc_json_string(test, "verdict"));
}

/* Each note's text, with the names of the stages that make it. */
static json_t *gather_notes(json_t *stages) {
    json_t *notes = json_object(), *stage, *note;
    const char *name;
    size_t index;
    json_object_foreach (stages, name, stage)
        json_array_foreach (json_object_get(stage, "notes"), index, note) {
            const char *text = json_string_value(note), *before = sc_json_string(notes, text);
            json_object_set_new(notes, text, json_sprintf("%s%s%s", before, *before ? ", " : "", name));
        }
    return notes;
}

static void print_notes(FILE *out, json_t *result) {
    json_auto_t *notes = gather_notes(json_object_get(result, "stages"));
    json_t *findings = json_object_get(result, "findings"), *item;
    const char *note;
    size_t index;
    if (json_array_size(findings) || json_object_size(notes))
        fputs("\nNotes\n", out);
    json_array_foreach (findings, index, item)
        sc_print_wrapped(out, "  - ", json_string_value(item));
    json_object_foreach (notes, note, item) {
        SC_SCOPED char *text = sc_format("%s: %s", json_string_value(item), note);
        sc_print_wrapped(out, "  - ", text);
    }
}

static void print_verdict(FILE *out, const json_t *result) {
    const json_t *lowest = json_object_get(result, "lowest");
    if (!json_is_object(lowest))
        return;
    const char *attack = sc_json_string(lowest, "attack"), *stage = sc_json_string(lowest, "stage");
    double bits = sc_json_number(lowest, "log2_rank"), missed = sc_json_number(lowest, "bits_not_attacked");
    fprintf(out, "\nVerdict: the lowest %srank is 2^%.2f (%s, by '%s')", missed > 0 ? "partial " : "", bits,
            attack, stage);
    if (missed > 0)
        fprintf(out, "; %.0f bits of the key were not attacked.\n", missed);
    else
        fputs(bits == 0 ? ": the key is found.\n" : ".\n", out);
    if (sc_json_at(result, "stages", stage, "attacks", attack, "final", "contradicted", NULL))
        fputs("The scores contradict the given key, so the true rank may be far lower; see the notes.\n",
              out);
    else if (bits > 0)
        fputs(
            "That is the rank of this attack on these traces. More traces or a better model can lower it.\n",
            out);
}

void sc_summary_print(FILE *out, json_t *result) {
    const char *name, *source;
    json_t *stages = json_object_get(result, "stages"), *stage, *part;
    if (json_object_size(stages))
        fputs("Traces\n", out);
    json_object_foreach (stages, name, stage)
        if (json_object_get(stage, "role"))
            print_source(out, stages, name, stage);
    json_object_foreach (stages, name, stage) {
        json_object_foreach (json_object_get(stage, "tests"), source, part)
            print_tests(out, name, source, part);
        json_object_foreach (json_object_get(stage, "attacks"), source, part)
            print_attack(out, name, source, part);
    }
    print_notes(out, result);
    print_verdict(out, result);
}
