"""Runs the jobs and lays out their rows."""

import argparse
import importlib
import os
import pkgutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench import jobs
from bench.harness import BUILD, Bench, Row, Timing, time_call


@dataclass
class Limits:
    bytes_per_second: float
    flops_per_second: float


def measure_limits() -> Limits:
    """What all cores reach on a plain read of memory, and on a large float32 matrix product."""
    tall = np.ones((1 << 16, 1 << 12), np.float32)
    read, _ = time_call(lambda: tall @ tall[0], 5)
    square = tall[: 1 << 12]
    product, _ = time_call(lambda: square @ square.copy(), 3)
    return Limits(tall.nbytes / read.seconds, 2 * len(square) ** 3 / product.seconds)


def show_time(timing: Timing) -> str:
    scale, unit = (1, "s") if timing.seconds >= 1 else (1e3, "ms") if timing.seconds >= 1e-3 else (1e6, "µs")
    amount = timing.seconds * scale
    shown = f"{amount:,.0f} {unit}" if amount >= 100 else f"{amount:.3g} {unit}"
    if timing.peak_bytes is None:
        return shown
    return shown + (f", {timing.peak_bytes / 1e6:,.0f} MB" if timing.peak_bytes >= 1e6 else ", under 1 MB")


def show_share(row: Row, limits: Limits) -> str:
    """Of the limit that binds first."""
    seconds, limit = max(
        (row.bytes_read / limits.bytes_per_second, "memory"),
        (row.flops / limits.flops_per_second, "arithmetic"),
        *((seconds, name) for name, seconds in row.limits.items()),
    )
    percent = 100 * seconds / row.ours.seconds
    return f"{percent:.{0 if percent >= 1 else 2}f}% of {limit}" if seconds else ""


def show_row(row: Row, limits: Limits) -> str:
    ratio = f"{row.ratio:,.0f}×" if row.ratio >= 100 else f"{row.ratio:.3g}×"
    goal = f"{row.goal:g}×" + (" **missed**" if row.missed else "")
    cells = [row.job, row.shape, row.interface, show_time(row.ours), row.peer_name, show_time(row.peer)]
    return "| " + " | ".join([*cells, ratio, goal, show_share(row, limits)]) + " |"


def main() -> None:
    names = [module.name for module in pkgutil.iter_modules(jobs.__path__)]
    parser = argparse.ArgumentParser(prog="make bench")
    parser.add_argument("only", nargs="*", help=f"of {', '.join(names)}")
    parser.add_argument("--seed", type=int, default=1, help="draws the shapes and the data")
    arguments = parser.parse_args()

    limits = measure_limits()
    print(
        f"{len(os.sched_getaffinity(0))} cores, {limits.bytes_per_second / 1e9:.0f} GB/s from memory, "
        f"{limits.flops_per_second / 1e9:.0f} GFLOP/s in float32; seed {arguments.seed}\n"
    )
    print("| Job | Shape | Through | sidestream | Peer | Peer's time | Ratio | Goal | Share of limit |")
    print("| --- | --- | --- | --- | --- | --- | --- | --- | --- |")
    missed = []
    for name in arguments.only or names:
        with tempfile.TemporaryDirectory(dir=BUILD) as folder:
            for row in importlib.import_module(f"bench.jobs.{name}").rows(
                Bench(Path(folder), arguments.seed)
            ):
                print(show_row(row, limits), flush=True)
                missed.append(row.missed)
    print(f"\n{sum(missed)} of {len(missed)} rows missed their goal.")
