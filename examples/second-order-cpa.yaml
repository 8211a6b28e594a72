# Second-order CPA on the simulated masked device, with no profiling. No sample leaks a masked S-box's value,
# but the centred product of a sample that leaks the mask and one that leaks the masked value does.
stages:
  victim:
    type: simulator
    preset: masked
    traces: 5000
  combine:
    type: transform
    inputs: [victim]
    products:
      - first: [6, 11]     # the mask
        second: [22, 27]   # the masked value
        at: [2280, 1320, 2440, 1960, 1640, 1480, 840, 1800, 1000, 2120, 400, 548, 2612, 240]
      - first: [0, 40]     # S-boxes 0 and 1 are not masked
        at: [1160, 692]
  cpa:
    type: leakage
    inputs: [combine]
    tests: [cpa]
  rank:
    type: ranker
    inputs: [cpa]
