# ANSSI's ASCAD v1, fixed key (github.com/ANSSI-FR/ASCAD): masked AES on an ATmega8515. Put ASCAD.h5 beside this
# file. Tested on generated files of the same layout, not on the published one.
#
# The 700 samples cover S-box 2 alone, so the rank is of that byte. Each stage takes the group of its role.
# The network is given no masks. Both groups share one key, which flatters any attack.
stages:
  clone:
    type: ingest
    role: profiling
    path: ASCAD.h5
  victim:
    type: ingest
    role: attack
    path: ASCAD.h5
  pool:
    type: pooler
    inputs: [clone, victim]
    sboxes: [2]
    windows: {starts: [0], length: 700}
  profile:
    type: profiler
    inputs: [pool]
    model: mlp
  attack:
    type: attacker
    inputs: [pool, profile]
  rank:
    type: ranker
    inputs: [attack]
