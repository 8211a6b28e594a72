/* Which attack is the strongest, for result.json, the progress display and the page alike. */
#ifndef SC_RUN_VERDICT_H
#define SC_RUN_VERDICT_H

#include <jansson.h>

/* The lowest rank among the members called `which` ("final" or "latest") of every attack of every stage,
 * joint ranks included, as result.json's "lowest"; JSON's null if there is none. The caller releases it. */
json_t *sc_lowest_rank(json_t *stages, const char *which);

/* Gives each ranked attack a member "standing", from its final rank or else its latest:
 * {"place": 0 for the strongest, "joint": whether that rank is the one that counts, "in_reach"}. */
void sc_mark_standings(json_t *stages);

#endif
