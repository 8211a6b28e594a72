# A network's scores on the 14 masked S-boxes of a simulated device. It stands in for the MCRank paper's
# networks on ASCADv2. See docs/papers.md.
stages:
  clone: {type: simulator, role: profiling, preset: masked, traces: 3000}
  victim: {type: simulator, role: attack, preset: masked, traces: 4}
  pool:
    type: pooler
    inputs: [clone, victim]
    sboxes: [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
    windows:
      starts: [2280, 1320, 2440, 1960, 1640, 1480, 840, 1800, 1000, 2120, 400, 548, 2612, 240]
      length: 40
  profile: {type: profiler, inputs: [pool], model: mlp, labels: hamming-weight, mlp: {epochs: 8}}
  attack: {type: attacker, inputs: [pool, profile], curve: false}
  rank: {type: ranker, inputs: [attack]}
