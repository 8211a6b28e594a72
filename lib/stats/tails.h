/* How far a statistic strays when nothing leaks and the noise is Gaussian. */
#ifndef SC_STATS_TAILS_H
#define SC_STATS_TAILS_H

/* The probability that Fisher's F, with these degrees of freedom (both positive), exceeds f. */
double sc_f_tail(double f, double between, double within);

/* The F that is exceeded with that probability. */
double sc_f_threshold(double probability, double between, double within);

/* The same for the magnitude of Student's t. */
double sc_t_threshold(double probability, double freedom);

/* The same for the magnitude of Pearson's r over `traces` pairs; 1 for fewer than three. */
double sc_r_threshold(double probability, double traces);

#endif
