# AES-256 on a simulated device. Round 2 can be attacked only under a guess of round 1, so the ranker calls
# the attacker back. Both the paper's rank and the joint-likelihood rank fall from above 2^240 to 0.
cipher: aes256
stages:
  clone:
    type: simulator
    role: profiling
    traces: 2000
    noise: 5
  victim:
    type: simulator
    role: attack
    traces: 300
    noise: 5
  pool:
    type: pooler
    inputs: [clone, victim]
    windows: {start: 110, stride: 96, length: 50}   # 32 windows: round 1, then round 2
  profile:
    type: profiler
    inputs: [pool]
  attack:
    type: attacker
    inputs: [pool, profile]
  rank:
    type: ranker
    inputs: [attack]
    callback: attack
