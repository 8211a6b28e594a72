# Fifty misaligned traces of software AES, from NewAE's ChipWhisperer (Apache-2.0; tests/projects/jittertime.cwp
# in its repository). CPA finds no key byte in them as they are, and all sixteen once they are aligned.
# For a copy elsewhere: --set capture.path=/path/to/jittertime.cwp
stages:
  capture:
    type: ingest
    role: attack
    path: ../../shared/data/cw-projects/jittertime.cwp
  align:
    type: aligner
    inputs: [capture]
    steps:
      - {reference: [700, 1500], search: [0, 2200], min_correlation: 0.7}
  cpa:
    type: leakage
    inputs: [align]
    tests: [cpa]
  rank:
    type: ranker
    inputs: [cpa]
