# Profiles and attacks traces as they are pushed, until the key is within reach.
#   sidestream run examples/live.yaml --detach
#   python examples/live_capture.py
stages:
  clone:
    type: ingest
    role: profiling
    listen: clone.sock
  victim:
    type: ingest
    role: attack
    listen: victim.sock
    stop: {log2_rank_below: 20, traces: 100000}
  pool:
    type: pooler
    inputs: [clone, victim]
    windows: {start: 100, stride: 50, length: 20}
  profile:
    type: profiler
    inputs: [pool]
  attack:
    type: attacker
    inputs: [pool, profile]
  rank:
    type: ranker
    inputs: [attack]
