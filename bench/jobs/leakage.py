"""SNR, the t-test and CPA, from file to result, beside SCALib."""

import os
from collections.abc import Iterator

import numpy as np
from scared.aes import SBOX

from bench.harness import Bench, Row, script, time_command
from bench.peers.scalib_leakage import FLOAT_STEP

MODEL = np.unpackbits(SBOX[:, None], axis=1).sum(1)
# Traces x samples, and the tests on each sample type. Short traces get the most, being nearest to the peer.
SHAPES = {
    (1_000_000, 51): {"int8": ["snr", "cpa"], "int16": ["snr", "ttest", "cpa"], "float32": ["snr", "cpa"]},
    (40_000, 3_000): {"int8": ["ttest", "cpa"], "int16": ["snr"], "float32": ["snr", "ttest"]},
    (3_000, 30_000): {"int8": ["snr"], "int16": ["ttest"], "float32": ["cpa"]},
}
STEPS = {"int8": 1, "int16": 8, "float32": FLOAT_STEP}
# SCALib's t leaves out Bessel's correction, and its CPA takes the model's spread over all 256 values.
TOLERANCES = {"snr": 1e-4, "ttest": 2e-3, "cpa": 0.08}


def write_labels(bench: Bench, traces: int) -> np.ndarray:
    """Gives the leakage of each S-box in each trace."""
    plaintexts = bench.random.integers(0, 256, (traces, 16), np.uint8)
    np.save(bench.folder / "plaintexts.npy", plaintexts)
    np.save(bench.folder / "groups.npy", bench.random.integers(0, 2, traces, np.uint8))
    np.save(bench.folder / "model.npy", MODEL.astype(float))
    leakage: np.ndarray = (4 * MODEL).astype(np.int8)[
        plaintexts ^ bench.random.integers(0, 256, 16, np.uint8)
    ]
    return leakage


def least_flops(test: str, count: int, length: int) -> int:
    """What the final curves need, without CPA's checkpoints. A fused multiply-add counts as two."""
    if test == "ttest":
        return 8 * count * length  # the deviation, its square, and the sums of four powers
    sums = (16 + 4) * count * length  # a class of each S-box; the deviation, its sum and that of its square
    # Each class is centred, and then weighed, or taken through two transforms of 8 steps and scaled.
    return sums + 16 * 256 * length * (2 + (3 if test == "snr" else 2 * 8 + 3))


def compare(bench: Bench, test: str, traces: np.ndarray) -> Row:
    field, width = ("groups", 1) if test == "ttest" else ("plaintexts", 16)
    source = {"type": "ingest", "path": "traces.npy", field: f"{field}.npy"}
    ours = bench.run({"device": source, "test": {"type": "leakage", "inputs": ["device"], "tests": [test]}})
    repeats = 1 if test == "cpa" and traces.shape[1] > 10_000 else 3  # that one takes seconds
    peer = time_command(script("scalib_leakage", test, bench.folder), repeats)
    got, want = np.load(bench.folder / "run" / "test" / f"{test}.npy"), np.load(bench.folder / "peer.npy")
    np.testing.assert_allclose(got, want, rtol=TOLERANCES[test], atol=1e-4 if test == "ttest" else 0)
    job = {"snr": "SNR of 16 S-boxes", "ttest": "t-test, orders 1 and 2", "cpa": "CPA of 16 bytes"}[test]
    shape = f"{len(traces):,} x {traces.shape[1]:,} {traces.dtype}"
    size, flops = traces.nbytes + width * len(traces), least_flops(test, *traces.shape)
    return Row(job, shape, "run", ours, "SCALib", peer, bytes_read=size, flops=flops)


def rows(bench: Bench) -> Iterator[Row]:
    for shape, tests_by_type in SHAPES.items():
        count, length = map(bench.about, shape)
        steps = bench.random.integers(-40, 40, (count, length), np.int8)
        steps[:, 1 : 1 + 16 * (length // 17) : length // 17] += write_labels(bench, count)
        for dtype, tests in tests_by_type.items():
            traces = steps * np.array(STEPS[dtype], dtype)
            with (bench.folder / "traces.npy").open("wb") as file:
                np.save(file, traces)
                os.fsync(file)  # or writing it back would slow whichever side comes first
            for test in tests:
                yield compare(bench, test, traces)
