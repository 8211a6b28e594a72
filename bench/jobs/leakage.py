"""SNR, the t-test and CPA, from file to result, beside SCALib."""

from collections.abc import Iterator

import numpy as np
from scared.aes import SBOX

from bench.harness import Bench, Row, script, time_command
from bench.peers.scalib_leakage import FLOAT_STEP

MODEL = np.unpackbits(SBOX[:, None], axis=1).sum(1)
SHAPES = [(1_000_000, 51), (40_000, 3_000), (3_000, 30_000)]  # traces x samples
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


def compare(bench: Bench, test: str, traces: np.ndarray) -> Row:
    fields = {"groups" if test == "ttest" else "plaintexts"}
    source = {"type": "ingest", "path": "traces.npy", **{field: f"{field}.npy" for field in fields}}
    ours = bench.run({"device": source, "test": {"type": "leakage", "inputs": ["device"], "tests": [test]}})
    peer = time_command(script("scalib_leakage", test, bench.folder), repeats=1)
    got, want = np.load(bench.folder / "run" / "test" / f"{test}.npy"), np.load(bench.folder / "peer.npy")
    np.testing.assert_allclose(got, want, rtol=TOLERANCES[test], atol=1e-4 if test == "ttest" else 0)
    job = {"snr": "SNR of 16 S-boxes", "ttest": "t-test, orders 1 and 2", "cpa": "CPA of 16 bytes"}[test]
    shape = f"{len(traces):,} x {traces.shape[1]:,} {traces.dtype}"
    return Row(job, shape, "run", ours, "SCALib", peer, bytes_read=traces.nbytes)


def rows(bench: Bench) -> Iterator[Row]:
    for count, length in SHAPES:
        count, length = bench.about(count), bench.about(length)
        steps = bench.random.integers(-40, 40, (count, length), np.int8)
        steps[:, 1 : 1 + 16 * (length // 17) : length // 17] += write_labels(bench, count)
        for dtype, step in (np.int8, 1), (np.int16, 8), (np.float32, FLOAT_STEP):
            traces = steps * dtype(step)
            np.save(bench.folder / "traces.npy", traces)
            for test in TOLERANCES:
                yield compare(bench, test, traces)
