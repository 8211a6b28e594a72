# The MCRank paper's profiled correlation attack, whose scores are not probabilities, on the device of
# mcrank-aes128.yaml. See docs/papers.md.
stages:
  clone: {type: simulator, role: profiling, traces: 5000, noise: 2, windows: {start: 0, stride: 8, length: 4}}
  victim: {type: simulator, role: attack, traces: 20, noise: 2, windows: {start: 0, stride: 8, length: 4}}
  pool: {type: pooler, inputs: [clone, victim], windows: {start: 0, stride: 8, length: 1}, pooling: false}
  profile: {type: profiler, inputs: [pool], model: correlation}
  attack: {type: attacker, inputs: [pool, profile], curve: false}
  rank: {type: ranker, inputs: [attack]}
