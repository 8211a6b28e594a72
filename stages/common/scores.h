/* Publishing scores, for every stage that produces SC_SCORES. The convention is in proto/scores.proto. */
#ifndef SC_STAGES_COMMON_SCORES_H
#define SC_STAGES_COMMON_SCORES_H

#include "proto/scores.pb-c.h"
#include "runtime/stage.h"

enum { SC_GUESSES = 256 };

/* Publishes the next point of a source's curve, and reports the last one. */
void sc_scores_publish(sc_stage *stage, const sc_node *source, const Sc__Scores *scores, bool last);

/* Writes the file SOURCE.scores.npy and attacks.SOURCE.best_key, in which the subkeys listed under
 * `unknown_subkeys` mean nothing. A last-round attack also gives `best_round_key`, and a master key only if
 * none is unknown. */
void sc_scores_report(sc_stage *stage, const sc_node *source, const Sc__Scores *scores);

/* Shows provisional scores of a live source. */
void sc_scores_show(sc_stage *stage, const sc_node *source, const Sc__Scores *scores);

/* The first of the best guesses in a row. */
uint8_t sc_scores_best(const double *row);

/* Sets attacks.SOURCE.member in the stage's entry, taking over the value. Safe from any thread. */
void sc_attack_report(sc_stage *stage, const sc_node *source, const char *member, json_t *value);

#endif
