"""A whole pooling study, beside NumPy code that is told which sets to fit and has the traces mapped."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import yaml
from scared.aes import SBOX

from bench.harness import BINARY, Bench, Row, time_call, time_command
from bench.jobs.evaluation import LENGTH, STARTS, capture
from bench.peers.numpy_study import ORDERS, Array, curves

SHAPES = [(10_000, 3000), (400_000, 30_000)]  # profiling and attack traces
MODEL = np.unpackbits(SBOX[:, None], axis=1).sum(1, np.uint8)


def least_flops(traces: int, attack_traces: int, points: list[Any]) -> int:
    """The products of each profiling window once; in each set, the scores of the attack and their orders."""
    runs = min(attack_traces // points[0]["attack_traces"][0], 128)
    scoring = attack_traces * LENGTH + runs * (2 * 9 * LENGTH + 256 + ORDERS * 256)
    return len(STARTS) * int(traces * LENGTH * (LENGTH + 2) + len(points) * scoring)


def compare(bench: Bench, traces: int, attack_traces: int) -> Row:
    key = bench.random.integers(0, 256, 16, np.uint8)
    keys = bench.random.integers(0, 256, (traces, 16), np.uint8)
    clone = capture(bench, "clone", keys, "int8")
    victim = capture(bench, "victim", np.tile(key, (attack_traces, 1)), "int8")
    stages = {
        name: {"role": role, **{option: str(value) for option, value in source.items()}}
        for name, role, source in [("clone", "profiling", clone), ("victim", "attack", victim)]
    }
    models = {
        "pool": {
            "type": "pooler",
            "inputs": ["clone", "victim"],
            "windows": {"starts": STARTS, "length": LENGTH},
        },
        "profile": {
            "type": "profiler",
            "inputs": ["pool"],
            "labels": "hamming-weight",
            "pois": "all",
            "shrinkage": False,
        },
        "attack": {"type": "attacker", "inputs": ["pool", "profile"]},
        "rank": {"type": "ranker", "inputs": ["attack"]},
    }
    path = bench.folder / "study.yaml"
    path.write_text(yaml.safe_dump({"stages": {**stages, **models}}))
    ours = time_command(
        [BINARY, "study", "pooling", path, "--out", bench.folder / "study", "--fresh", "--json"]
    )
    points = [x for x in ours.json()["study"]["profilers"]["profile"]["points"] if "failure" not in x]

    mapped = [np.load(source["path"], mmap_mode="r") for source in (clone, victim)]

    def in_numpy() -> list[Array]:
        columns = np.add.outer(STARTS, np.arange(LENGTH))
        windows = [file.take(columns, axis=1) for file in mapped]
        guesses = MODEL[np.load(victim["plaintexts"]).T[..., None] ^ np.arange(256, dtype=np.uint8)]
        return curves(
            windows[0], MODEL[np.load(clone["plaintexts"]) ^ keys], windows[1], guesses, key, points
        )

    peer, found = time_call(in_numpy)
    for point, bits in zip(points, found, strict=True):
        if point["matches"]:  # the two sides draw other random orders
            np.testing.assert_allclose(point["log2_guessing_entropy"], bits, atol=0.4)
    return Row(
        "Pooling study",
        f"{traces:,} and {attack_traces:,} traces, {len(points)} sets",
        "study",
        ours,
        "NumPy",
        peer,
        bytes_read=(traces + attack_traces) * len(STARTS) * LENGTH,
        flops=least_flops(traces, attack_traces, points),
    )


def rows(bench: Bench) -> Iterator[Row]:
    for sizes in SHAPES:
        yield compare(bench, *map(bench.about, sizes))
