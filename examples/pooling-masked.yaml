# The pooling paper's second device: software AES with first-order Boolean masking. As in ASCAD, S-boxes 0 and 1
# are not masked and are left out. The network finds the other 14 bytes; the first-order templates cannot.
#     sidestream study pooling examples/pooling-masked.yaml
stages:
  clone: {type: simulator, role: profiling, preset: masked, traces: 50000}
  victim: {type: simulator, role: attack, preset: masked, traces: 2000}
  pool:
    type: pooler
    inputs: [clone, victim]
    sboxes: [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]
    windows:
      starts: [2280, 1320, 2440, 1960, 1640, 1480, 840, 1800, 1000, 2120, 400, 548, 2612, 240]
      length: 40

  network: {type: profiler, inputs: [pool], model: mlp, mlp: {epochs: 20}}
  network-attack: {type: attacker, inputs: [pool, network]}
  network-rank: {type: ranker, inputs: [network-attack]}

  templates: {type: profiler, inputs: [pool], model: pooled-template}
  templates-attack: {type: attacker, inputs: [pool, templates]}
  templates-rank: {type: ranker, inputs: [templates-attack]}
