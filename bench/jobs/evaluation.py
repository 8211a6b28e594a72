"""The whole command, from trace files to a rank, beside a SCALib script.

The script gives one rank, so each shape is timed on that job alone, and again with the curves that a run
draws by default. The two int8 shapes also show that memory does not grow with the profiling traces.
"""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scared.aes import SBOX

from bench.harness import BINARY, Bench, Command, Row, environment, script, time_command
from bench.jobs.leakage import class_sum_limits

SHAPES = [(5_000, "int16"), (170_000, "int16"), (85_000, "float32"), (100_000, "int8"), (1_000_000, "int8")]
SAMPLES, START, STRIDE, LENGTH, POINTS, ATTACK_TRACES = 3000, 110, 96, 50, 10, 30
STARTS = [START + STRIDE * sbox for sbox in range(16)]
PULSE = np.array([1, 1, 2, 2, 3, 3, 2, 2, 1, 1], np.int8)
BLOCK = 10_000


def capture(bench: Bench, name: str, keys: NDArray[np.uint8], dtype: str) -> dict[str, Any]:
    """Writes traces that leak Hamming weights, and gives the options of a stage that reads them."""
    paths = {field: bench.folder / f"{name}.{field}.npy" for field in ("plaintexts", "keys")}
    plaintexts = bench.random.integers(0, 256, keys.shape, np.uint8)
    np.save(paths["plaintexts"], plaintexts)
    np.save(paths["keys"], keys)
    weights = np.unpackbits(SBOX[plaintexts ^ keys][..., None], axis=2).sum(2, np.int8) - 4
    noise = (20 * bench.random.standard_normal((min(len(keys), BLOCK), SAMPLES), np.float32)).clip(-100, 100)
    noise = noise.round().astype(dtype)
    path = bench.folder / f"{name}.npy"
    with path.open("wb") as file:
        header = {"descr": noise.dtype.str, "fortran_order": False, "shape": (len(keys), SAMPLES)}
        np.lib.format.write_array_header_1_0(file, header)
        for first in range(0, len(keys), BLOCK):
            traces = np.roll(noise[: len(keys) - first], first // BLOCK * len(PULSE), axis=1)
            for sbox, start in enumerate(STARTS):
                traces[:, start + 20 : start + 30] += weights[first : first + BLOCK, sbox, None] * PULSE
            traces.tofile(file)
    return {"type": "ingest", "path": path, **paths}


def compare(bench: Bench, traces: int, dtype: str) -> Iterator[Row]:
    key = bench.random.integers(0, 256, 16, np.uint8)
    job = {"sbox": SBOX.tolist(), "key": key.tolist(), "starts": STARTS, "length": LENGTH}
    (bench.folder / "job.json").write_text(json.dumps(job))
    keys = bench.random.integers(0, 256, (traces, 16), np.uint8)
    windows = {"start": START, "stride": STRIDE, "length": LENGTH}
    stages: dict[str, dict[str, Any]] = {
        "clone": {"role": "profiling", **capture(bench, "clone", keys, dtype)},
        "victim": {"role": "attack", **capture(bench, "victim", np.tile(key, (ATTACK_TRACES, 1)), dtype)},
        "pool": {"type": "pooler", "inputs": ["clone", "victim"], "windows": windows},
        "profile": {"type": "profiler", "inputs": ["pool"], "pois": POINTS},
        "attack": {"type": "attacker", "inputs": ["pool", "profile"]},
        "rank": {"type": "ranker", "inputs": ["attack"]},
    }
    with_curves = bench.run(stages)
    stages["profile"]["refits"] = stages["attack"]["curve"] = False
    ours = bench.run(stages)
    peer = time_command(script("scalib_evaluation", bench.folder, POINTS))
    # Shrinkage makes up for few traces, which SCALib's templates pay for with some bits.
    gap = ours.json()["lowest"]["log2_rank"] - peer.json()["log2_rank"]
    assert -3 - 50_000 / traces < gap < 3, (ours.json()["lowest"], peer.json())
    size = np.dtype(dtype).itemsize
    shape = f"{traces:,} x {SAMPLES:,} {dtype} ({traces * SAMPLES * size / 1e9:.2g} GB)"
    timings = {"Files to rank": ours, "Files to rank, with curves": with_curves}
    if dtype == "int16" and traces > 100_000:
        with environment("SIDESTREAM_ISA", "avx2"), environment("OPENBLAS_CORETYPE", "Haswell"):
            timings["Files to rank, on AVX2 alone"] = bench.run(stages)
    for name, timing in timings.items():
        yield Row(name, shape, "run", timing, "SCALib", peer, bytes_read=traces * 16 * LENGTH * size)


def unaided(bench: Bench, traces: int, attack_traces: int) -> Row:
    """Neither side is told where the leakage is."""
    key = bench.random.integers(0, 256, 16, np.uint8)
    (bench.folder / "job.json").write_text(json.dumps({"sbox": SBOX.tolist(), "key": key.tolist()}))
    clone = capture(bench, "clone", bench.random.integers(0, 256, (traces, 16), np.uint8), "int16")
    victim = capture(bench, "victim", np.tile(key, (attack_traces, 1)), "int16")
    command: Command = [
        BINARY,
        "evaluate",
        clone["path"],
        victim["path"],
        "--out",
        bench.folder / "run",
        "--json",
    ]
    ours, peer = time_command(command), time_command(script("scalib_unaided", bench.folder, POINTS))
    assert ours.json()["lowest"]["log2_rank"] == peer.json()["log2_rank"] == 0
    shape = f"{traces:,} + {attack_traces:,} x {SAMPLES:,} int16"
    job, size = "Find the leakage, templates and CPA", (traces + attack_traces) * SAMPLES * 2
    return Row(job, shape, "evaluate", ours, "SCALib", peer, bytes_read=size, limits=class_sum_limits(size))


def rows(bench: Bench) -> Iterator[Row]:
    for traces in (10_000, 100_000):
        yield unaided(bench, bench.about(traces), bench.about(1000))
    for traces, dtype in SHAPES:
        yield from compare(bench, traces + bench.about(50), dtype)
