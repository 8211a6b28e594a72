/* Under one profiling key, each value stands for one plaintext byte. A model can then learn the plaintext's
 * leakage, and will name that key whatever the device does with it. CPA cannot be fooled so. */
#ifndef SC_ATTACK_OWN_KEY_H
#define SC_ATTACK_OWN_KEY_H

#include "stats/class_sums.h"

/* Both take one window's sums and squares by value = table[text ^ key]. */

/* Whether CPA with the Hamming weight puts the key first. */
bool sc_own_key_leads(const sc_class_sums *by_value, const uint8_t *table);

/* Whether some sample's mean depends on the value, by an F-test with that chance of a false alarm. */
bool sc_means_differ(const sc_class_sums *by_value, double chance);

#endif
