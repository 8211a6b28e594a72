# The MCRank paper's longest key: 2048 bytes, each of which leaks its Hamming weight as it is loaded, with
# Gaussian noise of deviation 2. See docs/papers.md.
cipher: key-load
stages:
  clone: {type: simulator, role: profiling, traces: 1000, key_bytes: 2048, leakage: hamming-weight, noise: 2}
  victim: {type: simulator, role: attack, traces: 10, key_bytes: 2048, leakage: hamming-weight, noise: 2}
  pool: {type: pooler, inputs: [clone, victim], windows: {start: 16, stride: 4, length: 1}}
  profile: {type: profiler, inputs: [pool], shrinkage: false}
  attack: {type: attacker, inputs: [pool, profile], curve: false}
  rank: {type: ranker, inputs: [attack]}
