"""SNR, the t-test and CPA, from file to result, beside SCALib and beside simply reading the file."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scared.aes import SBOX

from bench.harness import Bench, Row, Timing, script, time_command, tool
from bench.peers.scalib_leakage import FLOAT_STEP

MODEL = np.unpackbits(SBOX[:, None], axis=1).sum(1)
# Traces x samples, and the tests on each sample type. Short traces get the most, being nearest to the peer.
SHAPES = {
    (1_000_000, 51): {"int8": ["snr", "cpa"], "int16": ["snr", "ttest", "cpa"], "float32": ["snr", "cpa"]},
    (40_000, 3_000): {"int8": ["ttest", "cpa"], "int16": ["snr"], "float32": ["snr", "ttest"]},
    (3_000, 30_000): {"int8": ["snr"], "int16": ["ttest"], "float32": ["cpa"]},
}
LARGE_BYTES, LARGE_SAMPLES = 2_700_000_000, 3_000  # so large that the pass is most of the time
BLOCK_SAMPLES = 60_000_000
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


def reading(size: float, *path: Path) -> Timing:
    """Of so many bytes on all cores: from a cached file, or without one from the second-level caches."""
    done = time_command([tool("read_speed"), *path], 1)
    return Timing(size / done.json()["bytes_per_second"], done.peak_bytes)


def class_sum_limits(size: float) -> dict[str, float]:
    """Each sample goes into a class of each S-box. No first-level cache holds a useful number of traces."""
    return {"L2 reads": reading(16 * size).seconds}


def compare(bench: Bench, test: str, beside_reading: bool = False) -> Iterator[Row]:
    path = bench.folder / "traces.npy"
    traces = np.load(path, mmap_mode="r")
    field, width = ("groups", 1) if test == "ttest" else ("plaintexts", 16)
    source = {"type": "ingest", "path": "traces.npy", field: f"{field}.npy"}
    stages = {"device": source, "test": {"type": "leakage", "inputs": ["device"], "tests": [test]}}
    ours = bench.run(stages)
    read = reading(traces.nbytes, path)
    limits = {
        "reading the file": read.seconds,
        **({} if test == "ttest" else class_sum_limits(traces.nbytes)),
    }
    peer = time_command(script("scalib_leakage", test, bench.folder))
    got, want = np.load(bench.folder / "run" / "test" / f"{test}.npy"), np.load(bench.folder / "peer.npy")
    np.testing.assert_allclose(got, want, rtol=TOLERANCES[test], atol=1e-4 if test == "ttest" else 0)
    job = {"snr": "SNR of 16 S-boxes", "ttest": "t-test, orders 1 and 2", "cpa": "CPA of 16 bytes"}[test]
    shape = f"{len(traces):,} x {traces.shape[1]:,} {traces.dtype} ({traces.nbytes / 1e9:.2g} GB)"
    size, flops = traces.nbytes + width * len(traces), least_flops(test, *traces.shape)
    row = Row(job, shape, "run", ours, "SCALib", peer, bytes_read=size, flops=flops, limits=limits)
    yield row
    if beside_reading:
        # The reading is timed inside its process, so our start and end are taken off too.
        idle = bench.run({**stages, "device": {**source, "range": [0, 200]}})
        alone = replace(ours, seconds=ours.seconds - idle.seconds)
        yield replace(
            row, job="The t-test's pass alone", ours=alone, peer_name="reading the file", peer=read, goal=0.5
        )


def write_traces(bench: Bench, count: int, length: int, dtype: str) -> None:
    """The noise of one block serves for all, shifted."""
    leakage = write_labels(bench, count)
    rows = min(count, BLOCK_SAMPLES // length)
    noise = bench.random.integers(-40, 40, (rows, length), np.int8)
    with (bench.folder / "traces.npy").open("wb") as file:
        header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": (count, length)}
        np.lib.format.write_array_header_1_0(file, header)
        for first in range(0, count, rows):
            steps = np.roll(noise[: count - first], first // rows, axis=1)
            steps[:, 1 : 1 + 16 * (length // 17) : length // 17] += leakage[first : first + rows]
            (steps * np.array(STEPS[dtype], dtype)).tofile(file)
        os.fsync(file)  # or writing it back would slow whichever side comes first


def small_rows(bench: Bench) -> Iterator[Row]:
    for shape, tests_by_type in SHAPES.items():
        count, length = map(bench.about, shape)
        for dtype, tests in tests_by_type.items():
            write_traces(bench, count, length, dtype)
            for test in tests:
                yield from compare(bench, test)


def large_rows(bench: Bench, dtype: str) -> Iterator[Row]:
    length = bench.about(LARGE_SAMPLES)
    write_traces(bench, bench.about(LARGE_BYTES // length // np.dtype(dtype).itemsize), length, dtype)
    yield from compare(bench, "ttest", beside_reading=True)
    yield from compare(bench, "snr")


def rows(bench: Bench) -> Iterator[Row]:
    yield from small_rows(bench)
    for dtype in STEPS:
        yield from large_rows(bench, dtype)
