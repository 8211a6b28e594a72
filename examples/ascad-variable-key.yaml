# ANSSI's ASCAD v1, variable key (github.com/ANSSI-FR/ASCAD): masked AES on an ATmega8515. Put ascad-variable.h5
# beside this file. Tested on generated files of the same layout, not on the published one.
#
# The 1,400 samples cover S-box 2 alone, so the rank is of that byte. This is the evaluator's worst case: the
# profiling traces' masks are known, and the attack traces' are not.
stages:
  clone:
    type: ingest
    role: profiling
    path: ascad-variable.h5
    masks: {name: masks, bytes: [0, 16]}
  victim:
    type: ingest
    role: attack
    path: ascad-variable.h5
  pool:
    type: pooler
    inputs: [clone, victim]
    sboxes: [2]
    windows: {starts: [0], length: 1400}
  profile:
    type: profiler
    inputs: [pool]
    known_masks: true
  attack:
    type: attacker
    inputs: [pool, profile]
  rank:
    type: ranker
    inputs: [attack]
