# Profile on one key and attack another, on power traces that Gijs Burghoorn measured with a ChipWhisperer
# (github.com/coastalwhite/intro-power-analysis, datasets/aes, MIT licence). Each set has 100 traces.
stages:
  clone:
    type: ingest
    role: profiling
    path: ../../shared/data/cw-two-keys/premade/traces.npy
    plaintexts: ../../shared/data/cw-two-keys/premade/textins.npy
    key: 4834636b33726d346e2d6c3333743432
  victim:
    type: ingest
    role: attack
    path: ../../shared/data/cw-two-keys/exercise-1/traces.npy
    plaintexts: ../../shared/data/cw-two-keys/exercise-1/textins.npy
    key: 7730772d6d7563682d6330306c203a29
  pool:
    type: pooler
    inputs: [clone, victim]
    windows:
      # The firmware walks the state row by row: S-box b starts at 1297 + 176 (b mod 4) + 40 (b div 4).
      starts: [1297, 1473, 1649, 1825, 1337, 1513, 1689, 1865, 1377, 1553, 1729, 1905, 1417, 1593, 1769, 1945]
      length: 40
  profile:
    type: profiler
    inputs: [pool]
  attack:
    type: attacker
    inputs: [pool, profile]
  rank:
    type: ranker
    inputs: [attack]
