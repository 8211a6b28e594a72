# CPA on the last round of an FPGA, which leaks the Hamming distance between the state and the ciphertext that
# overwrites it. The traces are an excerpt of DPA Contest v2 (Télécom ParisTech), from eShard's scared.
# result.json gives round key 10 as best_round_key, and the master key as best_key.
# For a copy elsewhere: --set victim.path=/path/to/dpa_v2_sub.ets
target: last-round-distance
stages:
  victim:
    type: ingest
    path: ../../shared/data/dpav2-last-round/dpa_v2_sub.ets
  cpa:
    type: leakage
    inputs: [victim]
    tests: [snr, cpa]
  rank:
    type: ranker
    inputs: [cpa]
