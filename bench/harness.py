"""What every benchmark shares: seeded shapes, timing of whole commands, and the rows of the table."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from bench.memory import growth, watching

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("SIDESTREAM_BUILD", ROOT / "build"))
BINARY = BUILD / "sidestream"

Command = Sequence[str | Path]


@dataclass
class Timing:
    seconds: float
    peak_bytes: int | None = None  # private memory of all its processes together, file cache aside
    output: str = ""

    def json(self) -> Any:
        return json.loads(self.output)


@dataclass
class Row:
    """One job, done by sidestream and by its fastest peer. The job checks that their answers agree."""

    job: str
    shape: str
    interface: str  # run, evaluate, rank, study, client, tcp, or library for a call in C
    ours: Timing
    peer_name: str
    peer: Timing
    goal: float = 2.0  # the least ratio that is wanted
    bytes_read: float = 0  # what the job must read, and
    flops: float = 0  # compute, for the share of the machine's limit
    # Other limits, by name: the seconds that the job would take at each, as measured in the same run.
    limits: dict[str, float] = field(default_factory=dict)

    @property
    def ratio(self) -> float:
        return self.peer.seconds / self.ours.seconds

    @property
    def missed(self) -> bool:
        return self.ratio < self.goal


@dataclass
class Bench:
    """Given to each job's `rows(bench)`. The folder is emptied after the job."""

    folder: Path
    seed: int
    random: np.random.Generator = field(init=False)

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.seed)

    def about(self, size: int) -> int:
        """An odd size within 10% of `size`, so that nothing can be tuned to it."""
        return int(size * self.random.uniform(0.9, 1.1)) | 1

    def run(self, stages: dict[str, Any], repeats: int = 3, **settings: Any) -> Timing:
        """Times `sidestream run` from a fresh folder, `self.folder / "run"`. The output is the result."""
        path = self.folder / "pipeline.yaml"
        path.write_text(yaml.safe_dump(json.loads(json.dumps({**settings, "stages": stages}, default=str))))
        return time_command([BINARY, "run", path, "--out", self.folder / "run", "--fresh", "--json"], repeats)


@contextmanager
def environment(name: str, value: str) -> Iterator[None]:
    """Sets a variable for the commands that are timed meanwhile."""
    os.environ[name] = value
    try:
        yield
    finally:
        del os.environ[name]


def tool(name: str) -> Path:
    """The program built from bench/tools/NAME.c."""
    return BUILD / "bench" / "tools" / name


def script(module: str, *arguments: object) -> Command:
    """The command that runs bench/peers/MODULE.py."""
    return [sys.executable, "-m", f"bench.peers.{module}", *map(str, arguments)]


def peak_memory(command: Command) -> int:
    """The most private memory that a command's processes hold together, a C tool's inputs included."""
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, stdout=quiet, stderr=quiet, cwd=ROOT)
    with watching([process.pid]) as peak:
        process.wait()
    return peak.bytes


def time_command(command: Command, repeats: int = 3, memory: bool = True) -> Timing:
    """The best wall time of a whole command. Memory is watched in a run of its own, since that costs time.

    The folder after `--out` is removed before each run, outside the time.
    """

    def clear() -> None:
        if "--out" in command:
            shutil.rmtree(command[command.index("--out") + 1], ignore_errors=True)

    def once() -> str:
        done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr}")
        return done.stdout

    clear()
    peak = peak_memory(command) if memory else None
    timing, output = time_call(once, repeats, clear)
    return Timing(timing.seconds, peak, output)


def time_call(
    call: Callable[[], Any], repeats: int = 3, prepare: Callable[[], None] = lambda: None
) -> tuple[Timing, Any]:
    """The best wall time of a call in this process, and what it returned.

    The memory is what the first call takes beyond what was held before, so its inputs are not in it.
    """
    times = []

    def once() -> Any:
        start = time.perf_counter()
        returned = call()
        times.append(time.perf_counter() - start)
        return returned

    prepare()
    with growth() as peak:
        value = once()
    for _ in range(repeats - 1):
        prepare()
        value = once()
    return Timing(min(times), peak.bytes), value
