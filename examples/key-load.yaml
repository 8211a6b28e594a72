# A 2048-bit RSA exponent that leaks byte by byte while it is loaded, as in the MCRank paper. There is no
# plaintext: each byte is its own target, so its classes must be its values, not their Hamming weights.
cipher: key-load
stages:
  clone:
    type: simulator
    role: profiling
    traces: 1000
    key_bytes: 256
  victim:
    type: simulator
    role: attack
    traces: 5000
    key_bytes: 256
  pool:
    type: pooler
    inputs: [clone, victim]
    windows: {start: 16, stride: 4, length: 4}   # one window for each byte of the key
  profile:
    type: profiler
    inputs: [pool]
    labels: identity
  attack:
    type: attacker
    inputs: [pool, profile]
  rank:
    type: ranker
    inputs: [attack]
