#include "align/alignment.h"

#include "base/memory.h"

#include <string.h>

struct sc_alignment {
    const sc_align_step *steps;
    size_t count;
    sc_matcher **matchers;
    ptrdiff_t *earliest, *latest; /* the shifts that each step can find */
};

sc_alignment *sc_alignment_new(const sc_align_step *steps, size_t count, const void *const *references,
                               sc_dtype type, sc_error *err) {
    sc_alignment *alignment = SC_NEW(sc_alignment, 1);
    *alignment = (sc_alignment){steps, count, SC_NEW(sc_matcher *, count), SC_NEW(ptrdiff_t, count),
                                SC_NEW(ptrdiff_t, count)};
    for (size_t s = 0; s < count; s++) {
        sc_range reference = steps[s].reference, search = steps[s].search;
        alignment->earliest[s] = -(ptrdiff_t)(reference.first - search.first);
        alignment->latest[s] = (ptrdiff_t)(search.end - reference.end);
        alignment->matchers[s] =
            sc_matcher_new(references[s], type, sc_range_length(reference), sc_range_length(search), err);
        if (!alignment->matchers[s]) {
            sc_error_prefix(err, "step %zu, samples [%zu, %zu]", s + 1, reference.first, reference.end);
            sc_alignment_free(alignment);
            return NULL;
        }
    }
    return alignment;
}

void sc_alignment_free(sc_alignment *alignment) {
    if (!alignment)
        return;
    for (size_t s = 0; s < alignment->count; s++)
        sc_matcher_free(alignment->matchers[s]);
    free(alignment->matchers);
    free(alignment->earliest);
    free(alignment->latest);
    free(alignment);
}

static sc_range moved_by(const sc_align_step *step) {
    return step->applies_to.end ? step->applies_to : (sc_range){0, SIZE_MAX};
}

/* The sum of the first `steps` shifts, as far as they apply to the sample. */
static ptrdiff_t shift_at(const sc_alignment *alignment, const ptrdiff_t *shifts, size_t steps,
                          size_t sample) {
    ptrdiff_t total = 0;
    for (size_t s = 0; s < steps; s++) {
        sc_range moved = moved_by(&alignment->steps[s]);
        total += moved.first <= sample && sample < moved.end ? shifts[s] : 0;
    }
    return total;
}

/* How far from its start a range moves as one. */
static size_t piece_end(const sc_alignment *alignment, sc_range range) {
    for (size_t s = 0; s < alignment->count; s++) {
        sc_range moved = moved_by(&alignment->steps[s]);
        size_t border = moved.first > range.first ? moved.first : moved.end;
        if (border > range.first)
            range.end = SC_MIN(range.end, border);
    }
    return range.end;
}

/* A step searches an unbroken stretch of the trace, shifted as this sample is: a seam that an earlier
 * step left between two groups would match nothing. */
static size_t anchor(const sc_align_step *step) {
    sc_range moved = moved_by(step);
    return SC_MIN(SC_MAX((step->reference.first + step->reference.end) / 2, moved.first), moved.end - 1);
}

static size_t clamp(ptrdiff_t value, size_t low, size_t high) {
    return (size_t)SC_MIN(SC_MAX(value, (ptrdiff_t)low), (ptrdiff_t)high);
}

static sc_range widened(const sc_alignment *alignment, size_t steps, size_t sample, sc_range range,
                        size_t samples) {
    ptrdiff_t first = (ptrdiff_t)range.first + shift_at(alignment, alignment->earliest, steps, sample);
    ptrdiff_t end = (ptrdiff_t)range.end + shift_at(alignment, alignment->latest, steps, sample);
    return (sc_range){clamp(first, 0, samples - 1), clamp(end, 1, samples)};
}

sc_range sc_alignment_searched(const sc_alignment *alignment, size_t step, size_t samples) {
    return widened(alignment, step, anchor(&alignment->steps[step]), alignment->steps[step].search, samples);
}

sc_range sc_alignment_origin(const sc_alignment *alignment, sc_range wanted, size_t samples) {
    sc_range all = {SIZE_MAX, 0};
    while (wanted.first < wanted.end) {
        sc_range piece = {wanted.first, piece_end(alignment, wanted)};
        sc_range origin = widened(alignment, alignment->count, piece.first, piece, samples);
        all = (sc_range){SC_MIN(all.first, origin.first), SC_MAX(all.end, origin.end)};
        wanted.first = piece.end;
    }
    return all;
}

sc_aligner sc_aligner_start(const sc_alignment *alignment) {
    size_t count = alignment->count;
    sc_aligner aligner = {alignment, SC_NEW(ptrdiff_t, count), SC_NEW(double, count), SC_NEW(void *, count)};
    for (size_t s = 0; s < count; s++)
        aligner.scratch[s] = sc_matcher_scratch(alignment->matchers[s]);
    return aligner;
}

void sc_aligner_end(sc_aligner *aligner) {
    for (size_t s = 0; s < aligner->alignment->count; s++)
        free(aligner->scratch[s]);
    free(aligner->scratch);
    free(aligner->shifts);
    free(aligner->correlations);
}

static const char *sample_of(sc_stretch stretch, size_t sample) {
    return (const char *)stretch.data + (sample - stretch.range.first) * sc_dtype_size(stretch.type);
}

/* What a shift brings into `range` from inside `held`. */
static sc_range shifted_within(sc_range range, ptrdiff_t shift, sc_range held) {
    return (sc_range){clamp((ptrdiff_t)range.first + shift, held.first, held.end),
                      clamp((ptrdiff_t)range.end + shift, held.first, held.end)};
}

size_t sc_aligner_find(sc_aligner *aligner, const sc_stretch *searched) {
    const sc_alignment *alignment = aligner->alignment;
    for (size_t s = 0; s < alignment->count; s++) {
        const sc_align_step *step = &alignment->steps[s];
        ptrdiff_t so_far = shift_at(alignment, aligner->shifts, s, anchor(step));
        sc_range search = shifted_within(step->search, so_far, searched[s].range);
        ptrdiff_t expected = (ptrdiff_t)step->reference.first + so_far - (ptrdiff_t)search.first;
        sc_match match =
            sc_matcher_find(alignment->matchers[s], sample_of(searched[s], search.first), searched[s].type,
                            sc_range_length(search), (size_t)SC_MAX(expected, 0), aligner->scratch[s]);
        aligner->shifts[s] = (ptrdiff_t)match.offset - expected;
        aligner->correlations[s] = match.correlation;
        /* A perfect match passes a threshold of 1, whatever its last bits. */
        if (!(match.correlation + 1e-12 >= step->min_correlation))
            return s;
    }
    return alignment->count;
}

bool sc_aligner_covers(const sc_aligner *aligner, sc_range wanted, size_t samples) {
    const sc_alignment *alignment = aligner->alignment;
    while (wanted.first < wanted.end) {
        ptrdiff_t shift = shift_at(alignment, aligner->shifts, alignment->count, wanted.first);
        size_t end = piece_end(alignment, wanted);
        if ((ptrdiff_t)wanted.first + shift < 0 || (ptrdiff_t)end + shift > (ptrdiff_t)samples)
            return false;
        wanted.first = end;
    }
    return true;
}

static char *repeat(char *out, const char *sample, size_t size, size_t count) {
    if (count)
        memcpy(out, sample, size);
    for (size_t done = 1; done < count; done *= 2)
        memcpy(out + done * size, out, SC_MIN(done, count - done) * size);
    return out + count * size;
}

size_t sc_aligner_copy(const sc_aligner *aligner, sc_stretch origin, sc_range wanted, void *out) {
    const sc_alignment *alignment = aligner->alignment;
    size_t size = sc_dtype_size(origin.type), padded = 0;
    while (wanted.first < wanted.end) {
        sc_range piece = {wanted.first, piece_end(alignment, wanted)};
        ptrdiff_t shift = shift_at(alignment, aligner->shifts, alignment->count, piece.first);
        sc_range real = shifted_within(piece, shift, origin.range);
        size_t missing = sc_range_length(piece) - sc_range_length(real);
        size_t before = clamp((ptrdiff_t)origin.range.first - ((ptrdiff_t)piece.first + shift), 0, missing);
        out = repeat(out, origin.data, size, before);
        out = mempcpy(out, sample_of(origin, real.first), sc_range_length(real) * size);
        out = repeat(out, sample_of(origin, origin.range.end - 1), size, missing - before);
        padded += missing;
        wanted.first = piece.end;
    }
    return padded;
}
