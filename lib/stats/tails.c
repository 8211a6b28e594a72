#include "stats/tails.h"

#include <math.h>

static double log_gamma(double x) {
    int sign;
    return lgamma_r(x, &sign);
}

/* The regularised incomplete beta function, for x below its mean, where the continued fraction of
 * DLMF 8.17.22 converges quickly. */
static double lower_beta(double x, double a, double b) {
    double fraction = 1, numerators = 1, denominators = 0;
    for (int term = 1; term < 100000; term++) {
        double m = floor(term / 2.0), top = term % 2 ? -(a + m) * (a + b + m) : m * (b - m);
        double step = top * x / ((a + term - 1) * (a + term));
        denominators = 1 / (1 + step * denominators);
        numerators = 1 + step / numerators;
        fraction *= numerators * denominators;
        if (term % 2 && fabs(numerators * denominators - 1) < 1e-13)
            break;
    }
    return exp(a * log(x) + b * log1p(-x) + log_gamma(a + b) - log_gamma(a) - log_gamma(b)) / (a * fraction);
}

double sc_f_tail(double f, double between, double within) {
    if (f <= 0)
        return 1;
    double a = within / 2, b = between / 2, x = within / (within + between * f);
    return x < (a + 1) / (a + b + 2) ? lower_beta(x, a, b) : 1 - lower_beta(1 - x, b, a);
}

double sc_f_threshold(double probability, double between, double within) {
    double low = -20, high = 80; /* of log F */
    while (high - low > 1e-10) {
        double middle = (low + high) / 2;
        *(sc_f_tail(exp(middle), between, within) > probability ? &low : &high) = middle;
    }
    return exp(high);
}

double sc_t_threshold(double probability, double freedom) {
    return sqrt(sc_f_threshold(probability, 1, freedom));
}

double sc_r_threshold(double probability, double traces) {
    return traces < 3 ? 1 : 1 / sqrt(1 + (traces - 2) / sc_f_threshold(probability, 1, traces - 2));
}
