# A simulated evaluation of AES-128 that ends in seconds: `make run`, or `sidestream run pipeline.yaml`.
# `sidestream stages TYPE` lists the options of a stage.
seed: 1
cipher: aes128
stages:
  clone:                # a device whose keys we choose
    type: simulator
    role: profiling
    traces: 200000
    noise: 8
  victim:               # the device under attack: one key, which only the ranker gets to see
    type: simulator
    role: attack
    traces: 1000
    noise: 8
  pool:                 # cuts out the 16 S-boxes, so that each trace counts 16 times
    type: pooler
    inputs: [clone, victim]
    windows: {start: 110, stride: 96, length: 50}
  profile:
    type: profiler
    inputs: [pool]
    model: pooled-template
  attack:
    type: attacker
    inputs: [pool, profile]
  rank:
    type: ranker
    inputs: [attack]
    bits: 0.1           # how narrow the rank's interval must be
