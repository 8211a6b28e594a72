# The MCRank paper's AES-128 experiment: textbook templates from 5,000 traces, and 2 attack traces. Each S-box
# has one sample, the Hamming weight of its output plus Gaussian noise of deviation 2. See docs/papers.md.
stages:
  clone: {type: simulator, role: profiling, traces: 5000, noise: 2, windows: {start: 0, stride: 8, length: 4}}
  victim: {type: simulator, role: attack, traces: 2, noise: 2, windows: {start: 0, stride: 8, length: 4}}
  pool: {type: pooler, inputs: [clone, victim], windows: {start: 0, stride: 8, length: 1}, pooling: false}
  profile: {type: profiler, inputs: [pool], shrinkage: false}
  attack: {type: attacker, inputs: [pool, profile], curve: false}
  rank: {type: ranker, inputs: [attack]}
