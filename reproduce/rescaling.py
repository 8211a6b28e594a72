"""MCRank, Figures 7 and 8: scores that are not calibrated probabilities, with and without rescaling."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reproduce.experiment import PLOT_ONLY, Comparison, Experiment, column, power, span, width
from reproduce.product import Json, Scores, attack, overlap, set_flags

SAMPLES = 10_000
CORRELATION_TRACES = (10, 20, 30)
NETWORK_TRACES = (2, 4, 6)
GOOD_WIDTH = 1  # bits, as the paper asks of the histogram


@dataclass
class Case:
    name: str
    truth: Json
    unscaled: Json
    rescaled: Json

    def is_good(self, answer: Json) -> bool:
        return answer["uncertainty"] < GOOD_WIDTH and overlap(answer, self.truth)

    def row(self) -> list[str]:
        cells = [self.name, power(self.truth)]
        for answer in (self.unscaled, self.rescaled):
            cells += [f"{power(answer)}, {width(answer)}", f"{answer['share_above']:.1%}"]
        return [*cells, f"{self.rescaled['delta']:.2f}"]


def measure(name: str, scores: Scores) -> Case:
    return Case(
        name, scores.rank("--method", "histogram"), scores.unscaled(SAMPLES), scores.rescaled(SAMPLES)
    )


def correlations(folder: Path, traces: int) -> Scores:
    """The bare correlations that the paper multiplies. An attacker publishes only their Bayesian extension,
    so they are computed here from the exported windows."""
    stem = (folder / f"correlation-{traces}").resolve()
    export = {"type": "export", "inputs": ["pool"], "path": f"{stem}.npy"}
    key = attack(
        folder, "correlation", {"victim.traces": traces}, *set_flags({"stages.save": export})
    ).scores.key

    def load(name: str) -> NDArray[Any]:
        return np.load(f"{stem}.{name}.npy")

    classes = load("clone.plaintexts") ^ load("clone.keys")  # the S-box only renames them
    rows = []
    for values, profiled, plaintexts, attacked in zip(
        classes.T, load("clone").T, load("victim.plaintexts").T, load("victim").T, strict=True
    ):
        means = np.bincount(values, profiled) / np.bincount(values)
        predictions = means[np.arange(256)[:, None] ^ plaintexts]
        rows.append(np.corrcoef(attacked, predictions)[0, 1:])
    path = Path(f"{stem}.scores.npy")
    np.save(path, rows)
    return Scores(path, key, "correlation-product")


def compare(name: str, cases: list[Case]) -> list[Comparison]:
    def outcome(answers: list[Json]) -> tuple[int, str]:
        good = sum(case.is_good(answer) for case, answer in zip(cases, answers, strict=True))
        widths = span(column(answers, "uncertainty"), "{:.2f}")
        return good, f"{good} of {len(cases)} are good; {widths} bit"

    without, without_text = outcome([case.unscaled for case in cases])
    rescaled, rescaled_text = outcome([case.rescaled for case in cases])
    return [
        Comparison(
            f"{name}, not rescaled", f"rescaling is needed; {PLOT_ONLY}", without_text, without < len(cases)
        ),
        Comparison(
            f"{name}, rescaled", f"as good as histograms; {PLOT_ONLY}", rescaled_text, rescaled == len(cases)
        ),
    ]


def run(folder: Path) -> Experiment:
    bare = [measure(f"Correlation, {n} traces", correlations(folder, n)) for n in CORRELATION_TRACES]
    learnt = [
        measure(f"MLP, {n} traces", attack(folder, "mlp", {"victim.traces": n}).scores)
        for n in NETWORK_TRACES
    ]
    return Experiment(
        "MCRank: rescaling (Figures 7 and 8)",
        "The paper multiplies bare correlations, so NumPy computes them from the windows of "
        "examples/mcrank-correlation.yaml. A small network on a simulated masked device, "
        "examples/mcrank-mlp.yaml, stands in for the ASCADv2 networks. Each has three numbers of attack "
        f"traces and {SAMPLES:,} samples. An estimate is good if its interval is under {GOOD_WIDTH} bit and "
        "meets the histogram's.",
        [*compare("Profiled correlation", bare), *compare("MLP", learnt)],
        "Rescaling is needed where the scores are far from probabilities. Our network attacks the very "
        "simulation that it learnt from, so its outputs are close to probabilities and δ is near 1. "
        "Without rescaling, hardly a sample of the correlations beats the key, and the interval says so.",
        ["Scores", "Histogram", "Not rescaled", "Above the key", "Rescaled", "Above the key", "δ"],
        [case.row() for case in bare + learnt],
    )
