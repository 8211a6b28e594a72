/* Publishing scores, for every stage that produces SC_SCORES. The convention is in proto/scores.proto. */
#ifndef SC_STAGES_COMMON_SCORES_H
#define SC_STAGES_COMMON_SCORES_H

#include "proto/scores.pb-c.h"
#include "runtime/stage.h"

enum { SC_GUESSES = 256 };

/* Publishes the next point of a source's curve. The last also becomes the file SOURCE.scores.npy and, in
 * the stage's entry, attacks.SOURCE.best_key. */
void sc_scores_publish(sc_stage *stage, const sc_node *source, const Sc__Scores *scores, bool last);

/* Shows provisional scores of a live source. */
void sc_scores_show(sc_stage *stage, const sc_node *source, const Sc__Scores *scores);

/* Sets attacks.SOURCE.member in the stage's entry, taking over the value. Safe from any thread. */
void sc_attack_report(sc_stage *stage, const sc_node *source, const char *member, json_t *value);

#endif
