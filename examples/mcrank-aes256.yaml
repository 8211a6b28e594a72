# The MCRank paper's AES-256 experiment: the device of mcrank-aes128.yaml with two rounds, and the paper's rank
# from 10,000 samples. They cannot reach 0.001 bit, so all are drawn. See docs/papers.md.
cipher: aes256
stages:
  clone: {type: simulator, role: profiling, traces: 5000, noise: 2, windows: {start: 0, stride: 8, length: 4}}
  victim: {type: simulator, role: attack, traces: 10, noise: 2, windows: {start: 0, stride: 8, length: 4}}
  pool: {type: pooler, inputs: [clone, victim], windows: {start: 0, stride: 8, length: 1}, pooling: false}
  profile: {type: profiler, inputs: [pool], shrinkage: false}
  attack: {type: attacker, inputs: [pool, profile], curve: false}
  rank: {type: ranker, inputs: [attack], callback: attack, joint: false, samples: 10000, bits: 0.001}
