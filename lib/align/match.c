/* A quick pass in single precision bounds the correlation at every offset. Only the offsets that could be
 * the best are then computed in double precision, so the answer owes nothing to the quick pass's rounding. */
#include "align/match.h"

#include "align/match_kernels.h"
#include "base/memory.h"

#include <complex.h>
#include <fftw3.h>
#include <math.h>
#include <string.h>

/* A segment with less than this share of the stretch's energy is lost in the rounding of running sums. */
#define FLAT 1e-13f

/* Correlation by overlap-save, in blocks of `size` samples. */
typedef struct {
    size_t size; /* 0 where direct products are cheaper */
    fftwf_plan forward, backward;
    float *direct, *mirrored;
} transform;

struct sc_matcher {
    size_t length, longest;
    double *reference; /* with mean 0 and norm 1 */
    float *narrow_reference;
    transform fft;
};

typedef struct {
    double *wide;
    float *narrow, *products, *spreads, *spectrum, *filtered;
} scratch_parts;

static size_t room(size_t count) {
    return (count + SC_MATCH_SLACK + 15) / 16 * 16;
}

static scratch_parts parts_of(const sc_matcher *matcher, void *scratch) {
    size_t stretch = room(matcher->longest + matcher->fft.size), block = room(matcher->fft.size);
    scratch_parts parts = {.wide = scratch};
    parts.narrow = (float *)(parts.wide + stretch);
    parts.products = parts.narrow + stretch;
    parts.spreads = parts.products + stretch;
    parts.spectrum = parts.spreads + stretch;
    parts.filtered = parts.spectrum + block;
    return parts;
}

void *sc_matcher_scratch(const sc_matcher *matcher) {
    size_t floats = 5 * room(matcher->longest + matcher->fft.size) + 2 * room(matcher->fft.size);
    return memset(SC_NEW_ALIGNED(float, floats), 0, floats * sizeof(float));
}

/* Blocks start on a vector's boundary, as the plans demand. */
static size_t block_advance(size_t size, size_t length) {
    return (size - length + 1) / 16 * 16;
}

/* The block size that costs least, or 0 for direct products. Costs are in rough processor cycles. */
static size_t cheapest_block(size_t length, size_t offsets) {
    double least = (double)length * (double)offsets / (4 << sc_isa_current());
    size_t best = 0;
    /* Powers of two and five times those: the sizes that FFTW plans well without measuring. */
    for (size_t size = 256; size < 4 * (length + offsets); size = size % 5 ? size / 4 * 5 : size / 5 * 8) {
        if (size < length + 16)
            continue;
        double blocks = ceil((double)offsets / (double)block_advance(size, length));
        double cache_penalty = size <= 4096                     ? 1
                               : size <= 10240                  ? 1.3
                               : size <= 16384 || size % 5 == 0 ? 2
                                                                : 3;
        double cost = 0.35 * cache_penalty * blocks * (double)size * log2((double)size);
        if (cost < least) {
            least = cost;
            best = size;
        }
    }
    return best;
}

static void set_factor(float *factors, size_t half, size_t k, double complex value) {
    factors[2 * k] = factors[2 * k + 1] = (float)creal(value);
    factors[2 * (half + k)] = (float)-cimag(value);
    factors[2 * (half + k) + 1] = (float)cimag(value);
}

/* A real block is transformed as half as many complex numbers. Splitting that into the real spectrum,
 * multiplying by the reference's conjugate spectrum H and packing the result again come to one step:
 * with S and D the half sum and half difference of H[k] and H[k + half], and t = pi k / half,
 *     direct = S - D sin t,   mirrored = i D cos t. */
static void plan_transform(transform *fft, const float *reference, size_t length) {
    size_t half = fft->size / 2;
    SC_SCOPED fftwf_complex *in = SC_NEW_ALIGNED(fftwf_complex, half),
                            *out = SC_NEW_ALIGNED(fftwf_complex, half);
    fft->forward = fftwf_plan_dft_1d((int)half, in, out, FFTW_FORWARD, FFTW_ESTIMATE);
    fft->backward = fftwf_plan_dft_1d((int)half, in, out, FFTW_BACKWARD, FFTW_ESTIMATE);
    memcpy(memset(in, 0, half * sizeof *in), reference, length * sizeof *reference);
    fftwf_execute(fft->forward);
    fft->direct = SC_NEW_ALIGNED(float, 4 * half);
    fft->mirrored = SC_NEW_ALIGNED(float, 4 * half);
    for (size_t k = 0; k < half; k++) {
        double complex near = out[k], far = conj(out[(half - k) % half]);
        double complex turn = cexp(I * M_PI * (double)k / (double)half);
        double complex sum = conj(near + far) / (double)fft->size;
        double complex difference = I * conj(near - far) * turn / (double)fft->size;
        set_factor(fft->direct, half, k, sum - difference * cimag(turn));
        set_factor(fft->mirrored, half, k, I * difference * creal(turn));
    }
}

sc_matcher *sc_matcher_new(const void *reference, sc_dtype type, size_t length, size_t longest,
                           sc_error *err) {
    sc_matcher *matcher = SC_NEW(sc_matcher, 1);
    *matcher = (sc_matcher){length, longest, SC_NEW(double, length + SC_MATCH_SLACK), SC_NEW(float, length)};
    double *shape = matcher->reference;
    sc_to_f64(reference, type, length, shape);
    sc_segment_sums sums = SC_KERNELS(sc_match)->sums(shape, shape, length);
    double origin = shape[0], mean = sums.sum / (double)length, norm = sqrt(sums.squares - sums.sum * mean);
    if (!(norm > 0)) {
        sc_error_set(err, SC_ERROR_INPUT, "the reference is flat, so it correlates with nothing");
        sc_matcher_free(matcher);
        return NULL;
    }
    for (size_t i = 0; i < length; i++)
        matcher->narrow_reference[i] = (float)(shape[i] = (shape[i] - origin - mean) / norm);
    matcher->fft.size = longest > length ? cheapest_block(length, longest - length + 1) : 0;
    if (matcher->fft.size)
        plan_transform(&matcher->fft, matcher->narrow_reference, length);
    return matcher;
}

void sc_matcher_free(sc_matcher *matcher) {
    if (!matcher)
        return;
    if (matcher->fft.size) {
        fftwf_destroy_plan(matcher->fft.forward);
        fftwf_destroy_plan(matcher->fft.backward);
    }
    free(matcher->fft.direct);
    free(matcher->fft.mirrored);
    free(matcher->reference);
    free(matcher->narrow_reference);
    free(matcher);
}

static void slide_by_transform(const sc_matcher *matcher, scratch_parts parts, size_t count) {
    const transform *fft = &matcher->fft;
    size_t offsets = count - matcher->length + 1, advance = block_advance(fft->size, matcher->length);
    memset(parts.narrow + count, 0, ((offsets - 1) / advance * advance + fft->size - count) * sizeof(float));
    /* Each block's wrapped-around end is overwritten by the next block. */
    for (size_t first = 0; first < offsets; first += advance) {
        fftwf_execute_dft(fft->forward, (fftwf_complex *)(parts.narrow + first),
                          (fftwf_complex *)parts.spectrum);
        memcpy(parts.spectrum + fft->size, parts.spectrum, sizeof(fftwf_complex));
        SC_KERNELS(sc_match)->filter(parts.spectrum, fft->size / 2, fft->direct, fft->mirrored,
                                     parts.filtered);
        fftwf_execute_dft(fft->backward, (fftwf_complex *)parts.filtered,
                          (fftwf_complex *)(parts.products + first));
    }
}

static size_t distance(size_t a, size_t b) {
    return a > b ? a - b : b - a;
}

sc_match sc_matcher_find(const sc_matcher *matcher, const void *samples, sc_dtype type, size_t count,
                         size_t expected, void *scratch) {
    const sc_match_kernels *kernels = SC_KERNELS(sc_match);
    scratch_parts parts = parts_of(matcher, scratch);
    size_t length = matcher->length, offsets = count - length + 1;
    sc_match best = {0, NAN};
    double energy = count < length ? 0 : kernels->centre(samples, type, count, parts.wide, parts.narrow);
    if (!(energy > 0))
        return best;
    if (matcher->fft.size)
        slide_by_transform(matcher, parts, count);
    else
        kernels->slide(parts.narrow, offsets, matcher->narrow_reference, length, parts.products);
    kernels->spreads(parts.wide, offsets, length, 1 / energy, parts.spreads);
    /* The error of a product, as a share of the stretch's norm, grows with the root of the terms summed. */
    float error = 2e-6f + 1e-7f * sqrtf((float)length);
    float level =
        kernels->bound(parts.products, parts.spreads, offsets, (float)(1 / sqrt(energy)), error, FLAT);
    level = fmaxf(level, -2);
    for (size_t o = 0; (o = kernels->next_above(parts.products, o, offsets, level)) < offsets; o++) {
        sc_segment_sums sums = kernels->sums(parts.wide + o, matcher->reference, length);
        double spread = sums.squares - sums.sum * sums.sum / (double)length;
        double correlation = spread > 0 ? sums.products / sqrt(spread) : NAN;
        if (isnan(best.correlation) || correlation > best.correlation ||
            (correlation == best.correlation && distance(o, expected) < distance(best.offset, expected)))
            best = (sc_match){o, correlation};
    }
    return best;
}
