# Welch's t-test on the simulated masked device, in the window of one masked S-box. Masking hides the value
# from the mean of every sample (order 1). Once the two shares fall into one sample, its variance tells (order 2).
stages:
  device:
    type: simulator
    preset: masked
    fixed_versus_random: true
    traces: 20000
  window:
    type: transform
    inputs: [device]
    crop: [240, 280]
    decimate: 40
  test:
    type: leakage
    inputs: [window]
    tests: [ttest]
