"""The commands that the experiments are made of."""

import json
import os
import random
import resource
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("SIDESTREAM_BUILD", ROOT / "build"))
EXAMPLES = ROOT / "examples"

Json = dict[str, Any]


def call(program: str, *arguments: object) -> str:
    command = [str(BUILD / program), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def set_flags(changes: Mapping[str, object]) -> list[str]:
    return [word for place, value in changes.items() for word in ("--set", f"{place}={json.dumps(value)}")]


def processor_seconds() -> float:
    """Of all the commands that have ended."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


@dataclass
class Scores:
    """A table of subkeys x guesses on disk, and the right guesses."""

    path: Path
    key: bytes
    scale: str = "log"

    def load(self) -> NDArray[np.float64]:
        return np.load(self.path).astype(np.float64)

    def rank(self, *flags: object) -> Json:
        known = ["--key", self.key.hex(), "--scale", self.scale]
        return json.loads(call("sidestream", "rank", self.path, *known, "--json", *flags))

    def sample(self, samples: int, *flags: object) -> Json:
        return self.rank("--method", "mc", "--bits", 0, "--samples", samples, *flags)

    def unscaled(self, samples: int, *flags: object) -> Json:
        """The paper's Algorithm 1."""
        return self.sample(samples, "--plain", "--delta", 1, *flags)

    def rescaled(self, samples: int) -> Json:
        """The paper's Algorithm 2, but that delta is solved for, where the paper steps towards it."""
        return self.sample(samples, "--plain")

    def time(self, method: str, bits: float) -> Json:
        """The library call alone, on natural logs: starting a command takes longer than most ranks."""
        bare = self.path.with_suffix(".raw")
        self.load().tofile(bare)
        answer = json.loads(call("bench/tools/rank_timer", method, bare, self.key.hex(), bits))
        return {**answer, "uncertainty": answer["log2_high"] - answer["log2_low"]}


@dataclass
class Attack:
    scores: Scores
    final: Json  # the ranker's answer
    seconds: float  # processor time of the whole run


def attack(
    folder: Path, example: str, changes: Mapping[str, object], *flags: str, key_bytes: int = 16
) -> Attack:
    """Runs examples/mcrank-EXAMPLE.yaml, or finds it finished, in a folder named after the changes."""
    out = folder / "-".join([example, *(f"{place}={value}" for place, value in changes.items())])
    key = random.Random(key_bytes).randbytes(key_bytes)
    flags += tuple(set_flags({**changes, "victim.key": key.hex()}))
    start = processor_seconds()
    printed = call("sidestream", "run", EXAMPLES / f"mcrank-{example}.yaml", "--out", out, "--json", *flags)
    stages = json.loads(printed)["stages"]
    attacked = bytes(key[sbox] for sbox in stages["pool"]["windows"]["sboxes"])
    scores = Scores(out / "attack" / "victim.scores.npy", attacked)
    return Attack(scores, stages["rank"]["attacks"]["victim"]["final"], processor_seconds() - start)


def overlap(one: Json, other: Json) -> bool:
    """Whether two intervals of a rank have a point in common."""
    return one["log2_low"] <= other["log2_high"] and other["log2_low"] <= one["log2_high"]
