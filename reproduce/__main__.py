"""`python -m reproduce [EXPERIMENT ...]`: runs the experiments and writes the report."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from reproduce import aes256, convergence, key_load, pooling, report, rescaling, speed, toy
from reproduce.experiment import Experiment
from reproduce.product import BUILD, processor_seconds

EXPERIMENTS: dict[str, Callable[[Path], Experiment]] = {
    "toy": toy.run,
    "convergence": convergence.run,
    "speed": speed.run,
    "rescaling": rescaling.run,
    "aes256": aes256.run,
    "key-load": key_load.run,
    "pooling-sequential": partial(pooling.run, pooling.SEQUENTIAL),
    "pooling-masked": partial(pooling.run, pooling.MASKED),
    "pooling-parallel": partial(pooling.run, pooling.PARALLEL),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m reproduce")
    parser.add_argument("names", nargs="*", metavar="EXPERIMENT", help=", ".join(EXPERIMENTS))
    parser.add_argument("--out", type=Path, default=BUILD / "reproduce", metavar="DIR")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in EXPERIMENTS:
            parser.error(f"there is no experiment '{name}'; choose from {', '.join(EXPERIMENTS)}")

    experiments = []
    for name in arguments.names or EXPERIMENTS:
        print(f"{name:20}", end="", flush=True)
        start, used = time.monotonic(), processor_seconds()
        experiments.append(EXPERIMENTS[name](arguments.out / "runs"))
        print(f"{time.monotonic() - start:6.1f} s, {processor_seconds() - used:6.1f} s of processor time")
    report.write(arguments.out, experiments)
    print(f"{report.tally(experiments)}\nReport: {arguments.out / 'report.html'}")


main()
