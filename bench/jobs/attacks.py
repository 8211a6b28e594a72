"""Each kind of attack, from files to scores, beside NumPy. Models are the textbook's, so the scores agree."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from scared.aes import SBOX

from bench.harness import Bench, Row, Timing, script, time_command
from bench.jobs.evaluation import LENGTH, SAMPLES, STARTS, capture

Stages = dict[str, dict[str, Any]]
POINTS = {
    "template": (19, 31),
    "pooled-template": (0, LENGTH),
    "stochastic": (0, LENGTH),
    "correlation": (0, LENGTH),
}


def time_peer(bench: Bench, attack: str, **settings: Any) -> Timing:
    (bench.folder / "job.json").write_text(json.dumps({"sbox": SBOX.tolist(), "starts": STARTS, **settings}))
    return time_command(script("numpy_attacks", attack, bench.folder))


def assert_same_scores(bench: Bench) -> None:
    """To a thousandth of their range, which allows for the peer's float32 sums."""
    got, want = np.load(bench.folder / "run/attack/victim.scores.npy"), np.load(bench.folder / "peer.npy")
    np.testing.assert_allclose(got, want - want.max(1, keepdims=True), atol=-1e-3 * got.min())


def profiled(clone: dict[str, Any], victim: dict[str, Any], windows: dict[str, Any], **model: Any) -> Stages:
    return {
        "clone": {"role": "profiling", **clone},
        "victim": {"role": "attack", **victim},
        "pool": {"type": "pooler", "inputs": ["clone", "victim"], "windows": windows},
        "profile": {"type": "profiler", "inputs": ["pool"], "shrinkage": False, "refits": False, **model},
        "attack": {"type": "attacker", "inputs": ["pool", "profile"], "curve": False},
    }


def models(bench: Bench, traces: int, attack_traces: int) -> Iterator[Row]:
    key = bench.random.integers(0, 256, 16, np.uint8)
    clone = capture(bench, "clone", bench.random.integers(0, 256, (traces, 16), np.uint8), "int16")
    victim = capture(bench, "victim", np.tile(key, (attack_traces, 1)), "int16")
    shape = f"{traces:,} + {attack_traces:,} × {SAMPLES:,} int16"
    for model, points in POINTS.items():
        windows = {"starts": STARTS, "length": LENGTH}
        ours = bench.run(profiled(clone, victim, windows, model=model, pois=list(range(*points))))
        peer = time_peer(bench, model, points=points)
        assert_same_scores(bench)
        size = (traces + attack_traces) * 16 * len(range(*points)) * 2
        yield Row(f"Files to scores, `{model}`", shape, "run", ours, "NumPy", peer, bytes_read=size)


def second_order(bench: Bench, traces: int) -> Row:
    """Every key byte is tried against every product, by both sides."""
    victim = capture(bench, "victim", np.tile(np.arange(16, dtype=np.uint8), (traces, 1)), "int16")
    pair = {"first": [18, 25], "second": [25, 32], "at": STARTS}
    ours = bench.run(
        {
            "victim": victim,
            "combine": {"type": "transform", "inputs": ["victim"], "products": [pair]},
            "cpa": {"type": "leakage", "inputs": ["combine"], "tests": ["cpa"]},
        }
    )
    peer = time_peer(bench, "second-order", points=[18, 32], mean_traces=4096)
    np.testing.assert_allclose(
        np.load(bench.folder / "run/cpa/cpa.npy"), np.load(bench.folder / "peer.npy"), 1e-3
    )
    shape = f"{traces:,} × 16 × 7 × 7 products"
    return Row("Second-order CPA", shape, "run", ours, "NumPy", peer, flops=traces * 16 * 49 * (1 + 16 + 4))


def key_load(bench: Bench, traces: int, attack_traces: int, key_bytes: int) -> Row:
    def measure(name: str, keys: np.ndarray) -> dict[str, Any]:
        noise = bench.random.integers(-200, 200, (*keys.shape, 4), np.int16)
        np.save(bench.folder / f"{name}.npy", (noise + keys[..., None]).reshape(len(keys), -1))
        np.save(bench.folder / f"{name}.keys.npy", keys)
        return {"type": "ingest", "path": f"{name}.npy", "keys": f"{name}.keys.npy", "ignore": ["plaintexts"]}

    keys = bench.random.integers(0, 256, (traces + 1, key_bytes), np.uint8)
    sources = measure("clone", keys[1:]), measure("victim", np.tile(keys[0], (attack_traces, 1)))
    ours = bench.run(
        profiled(*sources, {"start": 0, "stride": 4, "length": 4}, pois="all"), cipher="key-load"
    )
    peer = time_peer(bench, "key-load")
    assert_same_scores(bench)
    shape = f"{traces:,} + {attack_traces:,} × {key_bytes:,} bytes × 4 int16"
    size = (traces + attack_traces) * key_bytes * 8
    return Row("Files to scores, key-load", shape, "run", ours, "NumPy", peer, bytes_read=size)


def likelihoods(bench: Bench, traces: int) -> Row:
    table = -5 - bench.random.random((traces, 16, 256), np.float32)
    np.save(bench.folder / "likelihoods.npy", table)
    np.save(bench.folder / "victim.plaintexts.npy", bench.random.integers(0, 256, (traces, 16), np.uint8))
    ours = bench.run(
        {
            "victim": {
                "type": "ingest",
                "likelihoods": "likelihoods.npy",
                "plaintexts": "victim.plaintexts.npy",
            },
            "attack": {"type": "attacker", "inputs": ["victim"], "curve": False},
        }
    )
    peer = time_peer(bench, "likelihoods")
    assert_same_scores(bench)
    shape = f"{traces:,} × 16 × 256 float32"
    return Row("Scores from likelihoods", shape, "run", ours, "NumPy", peer, bytes_read=table.nbytes)


def rows(bench: Bench) -> Iterator[Row]:
    for traces, attack_traces in ((3000, 200), (100_000, 50_000)):
        yield from models(bench, bench.about(traces), bench.about(attack_traces))
    for traces in (5000, 100_000):
        yield second_order(bench, bench.about(traces))
    for sizes in ((500, 200, 250), (5000, 20_000, 1800)):
        yield key_load(bench, *map(bench.about, sizes))
    for traces in (1000, 50_000):
        yield likelihoods(bench, bench.about(traces))
