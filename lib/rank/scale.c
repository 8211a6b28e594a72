#include "rank/scale.h"

#include "stats/correlation_score.h"

const char *const sc_scale_names[] = {
    "log", "log2", "linear", "correlation", "signed-correlation", "correlation-product", NULL};

static double to_log(double x, sc_scale scale) {
    switch (scale) {
    case SC_SCALE_LOG:
        break;
    case SC_SCALE_LOG2:
        return x * M_LN2;
    case SC_SCALE_LINEAR:
        return log(x);
    case SC_SCALE_CORRELATION:
        return sc_correlation_score(fabs(x), 0);
    case SC_SCALE_SIGNED_CORRELATION:
        return sc_correlation_score(x, 0);
    case SC_SCALE_CORRELATION_PRODUCT:
        return isnan(x) ? -INFINITY : log(fabs(x));
    }
    return x;
}

bool sc_scores_to_log(double *scores, size_t subkeys, size_t values, sc_scale scale, sc_error *err) {
    for (size_t i = 0; scale != SC_SCALE_LOG && i < subkeys * values; i++) {
        if (scale == SC_SCALE_LINEAR && scores[i] < 0)
            return sc_refuse(err, "subkey %zu has the score %g for guess %zu, but no probability is negative",
                             i / values, scores[i], i % values);
        if (scale >= SC_SCALE_CORRELATION && fabs(scores[i]) > 1.001)
            return sc_refuse(err,
                             "subkey %zu has the score %g for guess %zu, but correlations lie in [-1, 1]",
                             i / values, scores[i], i % values);
        scores[i] = to_log(scores[i], scale);
    }
    return true;
}

bool sc_looks_like_probabilities(sc_score_table table) {
    const double rounding = 0.05; /* a spreadsheet may have kept few digits */
    for (size_t j = 0; j < table.subkeys; j++) {
        double sum = 0;
        for (size_t v = 0; v < table.values; v++) {
            double x = table.scores[j * table.values + v];
            if (!(x >= 0 && x <= 1))
                return false;
            sum += x;
        }
        if (fabs(sum - 1) > rounding)
            return false;
    }
    return true;
}
