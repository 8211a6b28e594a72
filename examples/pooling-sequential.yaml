# The pooling paper's first device: software AES without masking, one S-box after another.
#     sidestream study pooling examples/pooling-sequential.yaml
# With --set clone.differences=0.8 --set victim.differences=0.8 its S-boxes leak differently, and pooling hurts.
stages:
  clone: {type: simulator, role: profiling, preset: sequential, traces: 10000}
  victim: {type: simulator, role: attack, preset: sequential, traces: 3000}
  pool:
    type: pooler
    inputs: [clone, victim]
    windows: {start: 110, stride: 96, length: 50}

  templates: {type: profiler, inputs: [pool], model: pooled-template}
  templates-attack: {type: attacker, inputs: [pool, templates]}
  templates-rank: {type: ranker, inputs: [templates-attack]}

  stochastic: {type: profiler, inputs: [pool], model: stochastic}
  stochastic-attack: {type: attacker, inputs: [pool, stochastic]}
  stochastic-rank: {type: ranker, inputs: [stochastic-attack]}

  network: {type: profiler, inputs: [pool], model: mlp, mlp: {epochs: 20}}
  network-attack: {type: attacker, inputs: [pool, network]}
  network-rank: {type: ranker, inputs: [network-attack]}
