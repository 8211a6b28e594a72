"""A whole pooling study, beside NumPy code that is told which sets to fit and has the traces mapped."""

from collections.abc import Iterator

import numpy as np
import yaml
from scared.aes import SBOX

from bench.harness import BINARY, Bench, Row, time_call, time_command
from bench.jobs.evaluation import LENGTH, STARTS, capture
from bench.peers.numpy_study import Array, curves

SHAPES = [(10_000, 3000), (400_000, 30_000)]  # profiling and attack traces
MODEL = np.unpackbits(SBOX[:, None], axis=1).sum(1, np.uint8)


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
        [BINARY, "study", "pooling", path, "--out", bench.folder / "study", "--fresh", "--json"], 1
    )
    points = [x for x in ours.json()["study"]["profilers"]["profile"]["points"] if "failure" not in x]

    def in_numpy() -> list[Array]:
        columns = np.add.outer(STARTS, np.arange(LENGTH))
        windows = [np.load(source["path"], mmap_mode="r").take(columns, axis=1) for source in (clone, victim)]
        guesses = MODEL[np.load(victim["plaintexts"]).T[..., None] ^ np.arange(256, dtype=np.uint8)]
        return curves(
            windows[0], MODEL[np.load(clone["plaintexts"]) ^ keys], windows[1], guesses, key, points
        )

    peer, found = time_call(in_numpy, 1)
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
    )


def rows(bench: Bench) -> Iterator[Row]:
    for sizes in SHAPES:
        yield compare(bench, *map(bench.about, sizes))
