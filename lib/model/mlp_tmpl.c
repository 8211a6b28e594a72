#include "model/mlp_kernels.h"

#include "base/memory.h"
#include "base/vector.h"

#include <math.h>

#define AT(pointer) (*(sc_vf32 *)(pointer))
#define UNROLLED _Pragma("GCC unroll 16")

enum { LANES = SC_LANES(float), TILE_ROWS = SC_VEC_BYTES == 64 ? 10 : 5, TILE_VECTORS = 2 };

/* The bound keeps a wild sample from overflowing a later layer. */
SC_INLINE float bounded(float x) {
    x = x < 1e6f ? x : 1e6f;
    return x > -1e6f ? x : -1e6f;
}

#define STANDARDISE(id, ctype, name)                                                                         \
    case id:                                                                                                 \
        for (size_t i = 0; i < n; i++)                                                                       \
            to[i] = bounded((float)(((const ctype *)from)[i] - mean[i]) * scale[i]);                         \
        break;

static void standardise(const void *restrict from, sc_dtype type, size_t n, const double *restrict mean,
                        const float *restrict scale, float *restrict to) {
    switch ((int)type) { SC_DTYPES(STANDARDISE) }
}

#define ZIP_4(at) (at), (at) + LANES, (at) + 1, (at) + 1 + LANES
#define ZIP_8(at) ZIP_4(at), ZIP_4((at) + 2)
#define ZIP_16(at) ZIP_8(at), ZIP_8((at) + 4)
#if SC_VEC_BYTES == 64
#define ZIP ZIP_16
#elif SC_VEC_BYTES == 32
#define ZIP ZIP_8
#else
#define ZIP ZIP_4
#endif

/* Interleaving the two halves of a square log2(LANES) times transposes it. */
SC_INLINE void transpose_square(const float *from, size_t from_stride, float *to, size_t to_stride) {
    sc_vf32 rows[LANES], zipped[LANES];
    UNROLLED for (size_t i = 0; i < LANES; i++) rows[i] = AT(from + i * from_stride);
    UNROLLED for (size_t round = 0; round < (size_t)__builtin_ctz(LANES); round++) {
        UNROLLED for (size_t i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = __builtin_shufflevector(rows[i], rows[i + LANES / 2], ZIP(0));
            zipped[2 * i + 1] = __builtin_shufflevector(rows[i], rows[i + LANES / 2], ZIP(LANES / 2));
        }
        UNROLLED for (size_t i = 0; i < LANES; i++) rows[i] = zipped[i];
    }
    UNROLLED for (size_t i = 0; i < LANES; i++) AT(to + i * to_stride) = rows[i];
}

static void transpose(sc_mlp_matrix from, float *to, size_t to_stride) {
    for (size_t row = 0; row < sc_mlp_padded(from.rows); row += LANES)
        for (size_t col = 0; col < from.cols; col += LANES)
            transpose_square(from.data + row * from.stride + col, from.stride, to + col * to_stride + row,
                             to_stride);
}

/* To 12 bits or more, which is plenty for the size of a step. */
SC_INLINE sc_vf32 inverse_root(sc_vf32 x) {
#if SC_VEC_BYTES == 64
    return _mm512_rsqrt14_ps(x);
#elif SC_VEC_BYTES == 32
    return _mm256_rsqrt_ps(x);
#else
    for (size_t i = 0; i < LANES; i++)
        x[i] = 1 / sqrtf(x[i]);
    return x;
#endif
}

/* The averages are stored with epsilon added. That saves two additions, and those of a dead unit then
 * settle at epsilon and never decay into denormals, which are slow. */
SC_INLINE void adadelta(sc_vf32 gradient, float *weight, sc_mlp_optimiser optimiser) {
    const sc_vf32 rho = sc_vsplat(0.9f), floor = sc_vsplat(0.1f * SC_MLP_STEP_EPSILON);
    float *gradients = weight + optimiser.offset, *steps = gradients + optimiser.offset;
    sc_vf32 squares = sc_vfma(AT(gradients), rho, sc_vfma(gradient * 0.1f, gradient, floor));
    sc_vf32 past = AT(steps), step = gradient * past * inverse_root(past * squares);
    AT(gradients) = squares;
    AT(steps) = sc_vfma(past, rho, sc_vfma(step * 0.1f, step, floor));
    AT(weight) = sc_vfma(step, sc_vsplat(-optimiser.rate), AT(weight));
}

static void descend(const float *gradient, size_t n, float *weights, sc_mlp_optimiser optimiser) {
    for (size_t i = 0; i < n; i += LANES)
        adadelta(AT(gradient + i), weights + i, optimiser);
}

typedef struct {
    sc_mlp_factor left;
    sc_mlp_matrix right, out;
    bool descends;
    sc_mlp_optimiser optimiser;
} product;

/* `rows` and `vectors` are constants wherever this is inlined, so the sums stay in registers. */
SC_INLINE void multiply_tile(product p, size_t row, size_t col, size_t rows, size_t vectors) {
    typedef float in_register __attribute__((vector_size(SC_VEC_BYTES))); /* sc_vf32 may alias */
    in_register sums[TILE_ROWS][TILE_VECTORS];
    UNROLLED for (size_t i = 0; i < rows; i++) {
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            sums[i][j] = sc_vsplat(0);
        }
    }
    const float *left = p.left.data + row * p.left.row_step, *right = p.right.data + col;
    for (size_t k = 0; k < p.right.rows; k++, left += p.left.inner_step, right += p.right.stride) {
        UNROLLED for (size_t i = 0; i < rows; i++) {
            sc_vf32 factor = sc_vsplat(left[i * p.left.row_step]);
            UNROLLED for (size_t j = 0; j < vectors; j++) {
                sums[i][j] = sc_vfma(factor, AT(right + j * LANES), sums[i][j]);
            }
        }
    }
    UNROLLED for (size_t i = 0; i < rows; i++) {
        UNROLLED for (size_t j = 0; j < vectors; j++) {
            float *out = p.out.data + (row + i) * p.out.stride + col + j * LANES;
            if (p.descends)
                adadelta(sums[i][j], out, p.optimiser);
            else
                AT(out) = sums[i][j];
        }
    }
}

SC_INLINE void multiply_rows(product p, size_t row, size_t rows) {
    size_t col = 0;
    for (; col + TILE_VECTORS * LANES <= p.out.cols; col += TILE_VECTORS * LANES)
        multiply_tile(p, row, col, rows, TILE_VECTORS);
    if (col < p.out.cols)
        multiply_tile(p, row, col, rows, 1);
}

SC_INLINE void multiply_all(product p) {
    size_t row = 0;
    for (; row + TILE_ROWS <= p.out.rows; row += TILE_ROWS)
        multiply_rows(p, row, TILE_ROWS);
    for (; row + 3 <= p.out.rows; row += 3)
        multiply_rows(p, row, 3);
    for (; row < p.out.rows; row++)
        multiply_rows(p, row, 1);
}

static void multiply(sc_mlp_factor left, sc_mlp_matrix right, sc_mlp_matrix out) {
    multiply_all((product){left, right, out});
}

static void multiply_and_descend(sc_mlp_factor left, sc_mlp_matrix right, sc_mlp_matrix weights,
                                 sc_mlp_optimiser optimiser) {
    multiply_all((product){left, right, weights, true, optimiser});
}

SC_INLINE float sum_lanes(sc_vf32 x) {
#if SC_VEC_BYTES == 64
    return _mm512_reduce_add_ps(x);
#else
    return sc_vsum(x);
#endif
}

SC_INLINE sc_vf32 relu(const float *sums) {
    return sc_vmax(AT(sums), sc_vsplat(0));
}

static void measure(const sc_mlp_norm *norm) {
    sc_mlp_matrix sums = norm->sums;
    float share = 1 / (float)norm->count;
    for (size_t unit = 0; unit < sums.rows; unit++) {
        sc_vf32 total = {0};
        for (size_t i = 0; i < sums.cols; i += LANES)
            total = sc_vfma(relu(sums.data + unit * sums.stride + i), AT(norm->present + i), total);
        norm->mean[unit] = sum_lanes(total) * share;
    }
    for (size_t unit = 0; unit < sums.rows; unit++) {
        sc_vf32 total = {0};
        for (size_t i = 0; i < sums.cols; i += LANES) {
            sc_vf32 centred = relu(sums.data + unit * sums.stride + i) - norm->mean[unit];
            total = sc_vfma(centred * centred, AT(norm->present + i), total);
        }
        norm->variance[unit] = sum_lanes(total) * share;
    }
}

static void normalise(const sc_mlp_norm *norm) {
    sc_mlp_matrix sums = norm->sums, outputs = norm->outputs;
    for (size_t unit = 0; unit < sums.rows; unit++) {
        sc_vf32 scale = sc_vsplat(norm->gain[unit] / sqrtf(norm->variance[unit] + SC_MLP_NORM_EPSILON));
        sc_vf32 mean = sc_vsplat(norm->mean[unit]), shift = sc_vsplat(norm->shift[unit]);
        for (size_t i = 0; i < sums.cols; i += LANES)
            AT(outputs.data + unit * outputs.stride + i) =
                sc_vfma(relu(sums.data + unit * sums.stride + i) - mean, scale, shift);
    }
}

static void normalise_backward(const sc_mlp_norm *norm, float *gain_gradient, float *shift_gradient) {
    sc_mlp_matrix sums = norm->sums, outputs = norm->outputs;
    float share = 1 / (float)norm->count;
    for (size_t unit = 0; unit < sums.rows; unit++) {
        const float *sum = sums.data + unit * sums.stride;
        float *gradient = outputs.data + unit * outputs.stride, mean = norm->mean[unit];
        float inverse = 1 / sqrtf(norm->variance[unit] + SC_MLP_NORM_EPSILON);
        sc_vf32 plain = {0}, weighted = {0};
        for (size_t i = 0; i < sums.cols; i += LANES) {
            plain += AT(gradient + i);
            weighted = sc_vfma(AT(gradient + i), relu(sum + i) - mean, weighted);
        }
        shift_gradient[unit] = sum_lanes(plain);
        gain_gradient[unit] = sum_lanes(weighted) * inverse;
        float level = shift_gradient[unit] * share, slope = gain_gradient[unit] * inverse * share;
        float scale = norm->gain[unit] * inverse;
        for (size_t i = 0; i < sums.cols; i += LANES) {
            sc_vf32 active = sc_vselect(AT(sum + i) > 0, AT(norm->present + i) * scale, sc_vsplat(0));
            AT(gradient + i) = (AT(gradient + i) - level - (AT(sum + i) - mean) * slope) * active;
        }
    }
}

SC_INLINE sc_vf32 column_peaks(const float *column, size_t rows, size_t stride) {
    sc_vf32 peak = AT(column);
    for (size_t row = 1; row < rows; row++)
        peak = sc_vmax(peak, AT(column + row * stride));
    return peak;
}

/* Smaller terms change no sum, and their squares would be denormal. */
SC_INLINE sc_vf32 softmax_term(sc_vf32 x) {
    return sc_vexp(sc_vmax(x, sc_vsplat(-25)));
}

static void log_softmax(sc_mlp_matrix logits) {
    for (float *column = logits.data; column < logits.data + logits.cols; column += LANES) {
        sc_vf32 peak = column_peaks(column, logits.rows, logits.stride), total = {0};
        for (size_t row = 0; row < logits.rows; row++)
            total += softmax_term(AT(column + row * logits.stride) - peak);
        for (size_t i = 0; i < LANES; i++)
            peak[i] += logf(total[i]);
        for (size_t row = 0; row < logits.rows; row++)
            AT(column + row * logits.stride) -= peak;
    }
}

static double cross_entropy(sc_mlp_matrix logits, const uint8_t *labels, size_t count) {
    double loss = 0;
    float share = 1 / (float)count;
    for (size_t first = 0; first < logits.cols; first += LANES) {
        float *column = logits.data + first;
        size_t used = count > first ? SC_MIN(count - first, LANES) : 0;
        sc_vf32 peak = column_peaks(column, logits.rows, logits.stride), total = {0}, scale = {0};
        for (size_t i = 0; i < used; i++)
            loss += peak[i] - column[labels[first + i] * logits.stride + i];
        for (size_t row = 0; row < logits.rows; row++)
            total += AT(column + row * logits.stride) = softmax_term(AT(column + row * logits.stride) - peak);
        double totals = 1;
        for (size_t i = 0; i < used; i++) {
            totals *= total[i];
            scale[i] = share / total[i];
        }
        loss += log(totals);
        for (size_t row = 0; row < logits.rows; row++)
            AT(column + row * logits.stride) *= scale;
        for (size_t i = 0; i < used; i++)
            column[labels[first + i] * logits.stride + i] -= share;
    }
    return loss;
}

SC_DEFINE_KERNELS(sc_mlp) = {
    .standardise = standardise,
    .transpose = transpose,
    .multiply = multiply,
    .multiply_and_descend = multiply_and_descend,
    .descend = descend,
    .measure = measure,
    .normalise = normalise,
    .normalise_backward = normalise_backward,
    .log_softmax = log_softmax,
    .cross_entropy = cross_entropy,
};
