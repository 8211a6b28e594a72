"""The AES-256 rank beside the paper's Algorithm 3, and what the curves add to a run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness import Bench, Row, Timing, time_call
from bench.peers import aes256_numpy as peer

BITS = 0.1
LOW, MIDDLE, HIGH = 10, 120, 250  # ranks, in bits
SHAPE = np.array([0.3, 1.0, 0.6, 0.0])  # of a window's leakage


@dataclass
class Capture:
    keys: peer.Bytes
    plaintexts: peer.Bytes
    unit_noise: peer.Floats

    def windows(self, noise: float) -> peer.Floats:
        leakage = peer.WEIGHT[peer.sbox_outputs(self.plaintexts, self.keys)][..., None] * SHAPE
        return np.asarray(leakage + noise * self.unit_noise, np.float32).astype(float)

    def source(self, stem: Path, noise: float) -> dict[str, Any]:
        traces = self.windows(noise).astype(np.float32).reshape(len(self.keys), -1)
        options: dict[str, Any] = {"type": "ingest"}
        arrays: dict[str, Any] = {"path": traces, "plaintexts": self.plaintexts, "keys": self.keys}
        for option, array in arrays.items():
            options[option] = stem.with_suffix(f".{option}.npy")
            np.save(options[option], array)
        return options


def capture(bench: Bench, keys: peer.Bytes) -> Capture:
    plaintexts = bench.random.integers(0, 256, (len(keys), 16), np.uint8)
    return Capture(keys, plaintexts, bench.random.normal(size=(*keys.shape, len(SHAPE))))


def chain(clone: dict[str, Any], victim: dict[str, Any], windows: dict[str, int]) -> dict[str, Any]:
    return {
        "clone": {"role": "profiling", **clone},
        "victim": {"role": "attack", **victim},
        "pool": {"type": "pooler", "inputs": ["clone", "victim"], "windows": windows},
        "profile": {"type": "profiler", "inputs": ["pool"]},
        "attack": {"type": "attacker", "inputs": ["pool", "profile"]},
        "rank": {"type": "ranker", "inputs": ["attack"]},
    }


def attack(bench: Bench, clone: Capture, victim: Capture, noise: float, bits: float) -> dict[str, Any]:
    sources = clone.source(bench.folder / "clone", noise), victim.source(bench.folder / "victim", noise)
    stages = chain(*sources, {"start": 0, "stride": len(SHAPE), "length": len(SHAPE)})
    stages["profile"] |= {"labels": "hamming-weight", "pois": "all", "shrinkage": False, "refits": False}
    stages["attack"] |= {"curve": False}
    stages["rank"] |= {"callback": "attack", "joint": False, "bits": bits}
    return stages


def final_rank(run: Timing) -> Any:
    return run.json()["stages"]["rank"]["attacks"]["victim"]["final"]


def noise_for_rank(bench: Bench, clone: Capture, victim: Capture, log2_rank: float) -> float:
    low, high = np.sqrt(len(victim.keys)) * np.array([0.1, 30])
    for _ in range(9):
        noise = float(np.sqrt(low * high))
        found = final_rank(bench.run(attack(bench, clone, victim, noise, 1), 1, cipher="aes256"))["log2_rank"]
        if abs(found - log2_rank) < 0.1 * min(log2_rank, 256 - log2_rank):
            break
        low, high = (noise, high) if found < log2_rank else (low, noise)
    return noise


def flops(traces: int, samples: int) -> float:
    """A sample attacks 16 S-boxes, by rows or by sums and transforms of 8 features, and weighs them twice."""
    return samples * 16 * (min(256 * traces, 8 * (traces + 10 * 256)) + 2 * 256 * 14)


def rank_rows(bench: Bench, traces: int, log2_rank: int, peer_samples: int) -> Iterator[Row]:
    """NumPy would take up to an hour, so its time is scaled from a wider interval, by the square."""
    key = bench.random.integers(0, 256, 32, np.uint8)
    clone = capture(bench, bench.random.integers(0, 256, (max(traces, 1000), 32), np.uint8))
    victim = capture(bench, np.tile(key, (traces, 1)))
    noise = noise_for_rank(bench, clone, victim, log2_rank)
    stages, runs, seconds = attack(bench, clone, victim, noise, BITS), [], []
    for _ in range(5):
        runs.append(bench.run(stages, 1, cipher="aes256"))
        log = (bench.folder / "run" / "logs" / "rank.log").read_text()
        seconds.append(float(re.findall(r"final rank .* took ([\d.]+) s", log)[-1]))
    whole = min(runs, key=lambda run: run.seconds)
    final = final_rank(whole)

    values = peer.sbox_outputs(clone.plaintexts, clone.keys)
    likelihoods = peer.weight_likelihoods(clone.windows(noise), values, victim.windows(noise))
    call, theirs = time_call(
        partial(peer.rank, likelihoods, victim.plaintexts, key, final["delta"], peer_samples), 1
    )
    if not final["converged"] or abs(final["log2_rank"] - theirs.log2_rank) > theirs.bits:
        raise RuntimeError(f"the ranks differ: {final} and {theirs}")
    scaled = Timing(theirs.seconds * (theirs.bits / BITS) ** 2, (call.peak_bytes or 0) + likelihoods.nbytes)
    shape = f"{traces:,} traces, rank 2^{final['log2_rank']:.0f}, {BITS} bit"
    name = f"NumPy, Algorithm 3, scaled from {theirs.bits:.1f} bit"
    ours, work = Timing(min(seconds), whole.peak_bytes), flops(traces, final["samples"])
    goal = 1000 if traces <= 1000 else 2
    yield Row("AES-256 rank, callbacks included", shape, "run", ours, name, scaled, goal, flops=work)
    if log2_rank == MIDDLE:
        yield Row("AES-256 profile, attack and rank", shape, "run", whole, name, scaled, flops=work)


def curves_row(bench: Bench) -> Row:
    counts = bench.about(20_000), bench.about(2_000)
    clone, victim = ({"type": "simulator", "traces": count} for count in counts)
    stages = chain(clone, victim, {"start": 110, "stride": 96, "length": 50})
    ours = bench.run(stages)
    stages["rank"]["curves"] = {"orders": 0, "groups": 0}
    shape = f"{clone['traces']:,} + {victim['traces']:,} traces"
    without, read = bench.run(stages), 4 * 16 * 50 * sum(counts)
    return Row("Guessing entropy and groups", shape, "run", ours, "the run without", without, 0.8, read)


def rows(bench: Bench) -> Iterator[Row]:
    for traces, peer_samples in ((20, 20_000), (1000, 5000)):
        for log2_rank in (LOW, MIDDLE, HIGH):
            yield from rank_rows(bench, traces, log2_rank, peer_samples)
    yield from rank_rows(bench, 50_000, MIDDLE, 300)
    yield curves_row(bench)
