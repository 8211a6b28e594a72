# The pooling paper's third device: masked hardware that computes four S-boxes at once, with jitter that grows
# along the trace. Each group of four is aligned by a step of its own, and its window serves all four.
#     sidestream study pooling examples/pooling-parallel.yaml
stages:
  clone: {type: simulator, role: profiling, preset: parallel, traces: 60000}
  victim: {type: simulator, role: attack, preset: parallel, traces: 10000}
  align:
    type: aligner
    inputs: [clone, victim]
    steps:
      - {reference: [152, 240], search: [112, 280], applies_to: [150, 350], min_correlation: 0.5}
      - {reference: [352, 440], search: [312, 480], applies_to: [350, 550], min_correlation: 0.5}
      - {reference: [552, 640], search: [512, 680], applies_to: [550, 750], min_correlation: 0.5}
      - {reference: [752, 840], search: [712, 880], applies_to: [750, 950], min_correlation: 0.5}
  pool:
    type: pooler
    inputs: [align]
    windows:
      starts: [200, 200, 200, 200, 400, 400, 400, 400, 600, 600, 600, 600, 800, 800, 800, 800]
      length: 40

  network: {type: profiler, inputs: [pool], model: mlp, labels: hamming-weight, mlp: {epochs: 15}}
  network-attack: {type: attacker, inputs: [pool, network]}
  network-rank: {type: ranker, inputs: [network-attack]}

  templates: {type: profiler, inputs: [pool], model: template, labels: hamming-weight}
  templates-attack: {type: attacker, inputs: [pool, templates]}
  templates-rank: {type: ranker, inputs: [templates-attack]}
