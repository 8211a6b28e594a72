"""MCRank, Figure 3: time against the histogram method, at the same uncertainty."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median

from reproduce.experiment import PLOT_ONLY, Comparison, Experiment, chart, series, span
from reproduce.product import Json, Scores, attack, overlap

NOISES = (0.5, 1, 1.5, 2, 3, 4)
ATTACKS = 10
WIDTHS = (1, 0.1)  # the paper's, and the product's default


@dataclass
class Race:
    histogram: Json
    sampled: Json

    @property
    def ratio(self) -> float:
        return self.histogram["seconds"] / self.sampled["seconds"]


def race(scores: Scores, bits: float) -> Race:
    """As in the paper, sampling has to match the width that the histogram reached."""
    histogram = scores.time("histogram", bits)
    return Race(histogram, scores.time("mc", histogram["uncertainty"]))


def milliseconds(races: list[Race]) -> tuple[float, float]:
    """The medians for histograms and for sampling."""
    return (
        1000 * median(each.histogram["seconds"] for each in races),
        1000 * median(each.sampled["seconds"] for each in races),
    )


def compare(bits: float, races: list[Race]) -> Comparison:
    histogram, sampled = milliseconds(races)
    ratio = median(each.ratio for each in races)
    ours = f"{ratio:.1f} (medians: {histogram:.2f} ms and {sampled:.2f} ms)"
    figure = f"Histogram's time over Monte Carlo's, under {bits} bit"
    if bits != WIDTHS[0]:
        return Comparison(figure, "not measured", ours)
    return Comparison(figure, f"orders of magnitude; {PLOT_ONLY}", ours, ratio >= 100)


def run(folder: Path) -> Experiment:
    races: dict[float, list[list[Race]]] = {bits: [] for bits in WIDTHS}
    for noise in NOISES:
        changes = {"clone.noise": noise, "victim.noise": noise}
        tables = [attack(folder, "aes128", {**changes, "seed": 1 + i}).scores for i in range(ATTACKS)]
        for bits in WIDTHS:
            races[bits].append([race(scores, bits) for scores in tables])
    cases = {bits: [each for group in races[bits] for each in group] for bits in WIDTHS}
    meeting = sum(overlap(each.histogram, each.sampled) for each in cases[1])

    rows, lines = [], []
    for bits, groups in races.items():
        times = [milliseconds(group) for group in groups]
        lines.append(series(f"histogram, {bits} bit", NOISES, (pair[0] for pair in times), dashed=True))
        lines.append(series(f"Monte Carlo, {bits} bit", NOISES, (pair[1] for pair in times)))
        for noise, group, pair in zip(NOISES, groups, times, strict=True):
            ranks = span((each.histogram["log2_rank"] for each in group), "2^{:.0f}")
            rows.append([f"{bits} bit", str(noise), ranks, *(f"{time:.3f}" for time in pair)])
    return Experiment(
        "MCRank: time against the histogram method (Figure 3)",
        f"{ATTACKS} attacks at each of {len(NOISES)} noise levels, as in the paper, which does not name the "
        "levels. Both methods are sidestream's own, timed as library calls.",
        [
            Comparison(
                "Cases in which the two intervals overlap",
                "comparable uncertainty, in 60 cases",
                f"{meeting} of {len(cases[1])}",
                meeting == len(cases[1]),
            ),
            *(compare(bits, cases[bits]) for bits in WIDTHS),
        ],
        "The paper times another histogram program. Ours rescales the scores as the sampler does and "
        "convolves by FFT, so a wide interval costs either method little more than reading the table. The "
        "gap opens as the interval narrows. docs/performance.md times both against SCALib's histograms.",
        ["Width asked for", "σ", "Ranks", "Histogram, median ms", "Monte Carlo, median ms"],
        rows,
        [chart("Time for one rank (Figure 3b)", "σ", "ms", lines, log_x=False)],
    )
