# EM traces of AES-128 on an STM32, measured by Alexandre Ladrière (github.com/AlexandreLadriere/CPA-Attack-on-AES,
# MIT licence): 300 MATLAB files of one trace each. The plaintexts (pText.txt) and the key (key.txt) are found
# by their names. Profiling and attack share one key here.
stages:
  clone:
    type: ingest
    role: profiling
    path: ../../shared/data/stm32-em
    range: [0, 200]
  victim:
    type: ingest
    role: attack
    path: ../../shared/data/stm32-em
    range: [200, 300]
  pool:
    type: pooler
    inputs: [clone, victim]
    windows: {start: 167, stride: 208.33, length: 80}
  profile:
    type: profiler
    inputs: [pool]
  attack:
    type: attacker
    inputs: [pool, profile]
  rank:
    type: ranker
    inputs: [attack]
