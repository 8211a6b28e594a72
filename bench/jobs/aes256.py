"""The AES-256 rank beside the paper's Algorithm 3, and what the curves add to a run."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.harness import Bench, Row, Timing
from bench.peers import aes256_numpy as peer

BITS = 0.1
SHAPE = np.array([0.3, 1.0, 0.6, 0.0])  # of a window's leakage


def measure(bench: Bench, name: str, keys: peer.Bytes, noise: float) -> tuple[dict[str, Any], Any, Any]:
    """The options of a source, its windows and its plaintexts."""
    plaintexts = bench.random.integers(0, 256, (len(keys), 16), np.uint8)
    windows = peer.WEIGHT[peer.sbox_outputs(plaintexts, keys)][..., None] * SHAPE
    windows = (windows + bench.random.normal(0, noise, windows.shape)).astype(np.float32)
    source: dict[str, Any] = {"type": "ingest"}
    for option, array in {
        "path": windows.reshape(len(keys), -1),
        "plaintexts": plaintexts,
        "keys": keys,
    }.items():
        source[option] = bench.folder / f"{name}.{option}.npy"
        np.save(source[option], array)
    return source, windows.astype(float), plaintexts


def chain(clone: dict[str, Any], victim: dict[str, Any], windows: dict[str, int]) -> dict[str, Any]:
    return {
        "clone": {"role": "profiling", **clone},
        "victim": {"role": "attack", **victim},
        "pool": {"type": "pooler", "inputs": ["clone", "victim"], "windows": windows},
        "profile": {"type": "profiler", "inputs": ["pool"]},
        "attack": {"type": "attacker", "inputs": ["pool", "profile"]},
        "rank": {"type": "ranker", "inputs": ["attack"]},
    }


def rank_rows(bench: Bench, traces: int, peer_samples: int) -> Iterator[Row]:
    """NumPy would take up to an hour, so its time is scaled from a wider interval, by the square."""
    noise = 0.6 * np.sqrt(traces)  # leaves a rank near 2^120
    key = bench.random.integers(0, 256, 32, np.uint8)
    keys = bench.random.integers(0, 256, (max(traces, 1000), 32), np.uint8)
    clone, profiling, texts = measure(bench, "clone", keys, noise)
    victim, attack, plaintexts = measure(bench, "victim", np.tile(key, (traces, 1)), noise)
    stages = chain(clone, victim, {"start": 0, "stride": len(SHAPE), "length": len(SHAPE)})
    stages["profile"] |= {"labels": "hamming-weight", "pois": "all", "shrinkage": False, "refits": False}
    stages["attack"] |= {"curve": False}
    stages["rank"] |= {"callback": "attack", "joint": False, "bits": BITS}
    seconds = []
    for _ in range(3):
        whole = bench.run(stages, 1, cipher="aes256")
        log = (bench.folder / "run" / "logs" / "rank.log").read_text()
        seconds.append(float(re.findall(r"final rank .* took ([\d.]+) s", log)[-1]))
    final = whole.json()["stages"]["rank"]["attacks"]["victim"]["final"]

    likelihoods = peer.weight_likelihoods(profiling, peer.sbox_outputs(texts, keys), attack)
    theirs = peer.rank(likelihoods, plaintexts, key, final["delta"], peer_samples)
    if not final["converged"] or abs(final["log2_rank"] - theirs.log2_rank) > theirs.bits:
        raise RuntimeError(f"the ranks differ: {final} and {theirs}")
    scaled = Timing(theirs.seconds * (theirs.bits / BITS) ** 2)
    shape = f"{traces:,} traces, rank 2^{final['log2_rank']:.0f}, {BITS} bit"
    name = f"NumPy, Algorithm 3, scaled from {theirs.bits:.1f} bit"
    goal = 1000 if traces <= 1000 else 2
    yield Row("AES-256 rank, callbacks included", shape, "run", Timing(min(seconds)), name, scaled, goal)
    yield Row("AES-256 profile, attack and rank", shape, "run", whole, name, scaled)


def curves_row(bench: Bench) -> Row:
    clone, victim = ({"type": "simulator", "traces": bench.about(n)} for n in (20_000, 2_000))
    stages = chain(clone, victim, {"start": 110, "stride": 96, "length": 50})
    ours = bench.run(stages)
    stages["rank"]["curves"] = {"orders": 0, "groups": 0}
    shape = f"{clone['traces']:,} + {victim['traces']:,} traces"
    return Row("Guessing entropy and groups", shape, "run", ours, "the run without", bench.run(stages), 0.8)


def rows(bench: Bench) -> Iterator[Row]:
    for traces, peer_samples in ((20, 20_000), (1000, 5000), (50_000, 300)):
        yield from rank_rows(bench, traces, peer_samples)
    yield curves_row(bench)
