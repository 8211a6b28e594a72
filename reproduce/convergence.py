"""MCRank, Figure 2: the interval, the standard error and the bootstrap against the sample size."""

import statistics
from pathlib import Path

import numpy as np

from reproduce.experiment import (
    PLOT_ONLY,
    Comparison,
    Experiment,
    chart,
    column,
    interval,
    power,
    series,
    span,
    width,
)
from reproduce.product import Json, Scores, attack, overlap

SIZES = (200, 500, 1000, 2000, 5000, 10_000, 23_800, 50_000)
REPEATED_SIZES = (100, 1000, 10_000)
REPEATS = 100
ATTACKS = 10
PUBLISHED_WIDTH = 109.39 - 109.17  # of the paper's histogram bounds


def relative_error(answer: Json) -> float:
    """The upper bound is the estimate plus three standard errors."""
    return (2 ** (answer["log2_high"] - answer["log2_rank"]) - 1) / 3


def samples_for_published_width(scores: Scores) -> float:
    """Scaled from the largest sample, since the width falls with the root of the size."""
    answer = scores.unscaled(SIZES[-1])
    return round(answer["samples"] * (answer["uncertainty"] / PUBLISHED_WIDTH) ** 2, -2)


def bootstrap_gap(answer: Json) -> float:
    return max(abs(answer[end] - answer["bootstrap"][end]) for end in ("log2_low", "log2_high"))


def repeatability(scores: Scores, truth: Json) -> list[Comparison]:
    runs = [[scores.unscaled(n, "--seed", seed) for seed in range(REPEATS)] for n in REPEATED_SIZES]
    spreads = [statistics.stdev(column(answers, "log2_rank")) for answers in runs]
    hits = [sum(overlap(answer, truth) for answer in answers) for answers in runs]
    return [
        Comparison(
            "Deviation over runs of 100, 1,000 and 10,000 samples",
            f"falls; {PLOT_ONLY}",
            ", ".join(f"{spread:.2f}" for spread in spreads) + " bit",
            spreads == sorted(spreads, reverse=True),
        ),
        Comparison(
            "Intervals of those runs that hold the rank",
            "99.7%, given 1,000 samples or more",
            ", ".join(map(str, hits)) + f" of {REPEATS}",
            min(hits[1:]) >= REPEATS - 2,  # three misses in 100 have a chance of 0.4%
        ),
    ]


def charts(answers: list[Json], recombined: list[Json], truth: Json) -> list[Json]:
    def level(label: str, value: float) -> Json:
        return series(label, SIZES, [value] * len(SIZES), dashed=True)

    bounds = {"low": column(answers, "log2_low"), "high": column(answers, "log2_high")}
    bootstraps = [answer["bootstrap"] for answer in answers]
    ranks = [
        series("estimate ± 3 SEM", SIZES, column(answers, "log2_rank"), **bounds),
        series("bootstrap, low", SIZES, column(bootstraps, "log2_low"), dashed=True),
        series("bootstrap, high", SIZES, column(bootstraps, "log2_high"), dashed=True),
        level("histogram", truth["log2_rank"]),
    ]
    widths = [
        series("Algorithm 1", SIZES, column(answers, "uncertainty")),
        series("sidestream's sampler", SIZES, column(recombined, "uncertainty")),
        level("the paper's histogram", PUBLISHED_WIDTH),
    ]
    errors = [series("Algorithm 1", SIZES, map(relative_error, answers))]
    return [
        chart("Interval (Figure 2a)", "samples", "log2 rank", ranks, log_y=False),
        chart("Relative SEM (Figure 2b)", "samples", "SEM / rank", errors),
        chart("Uncertainty (Figure 2c)", "samples", "bits", widths),
    ]


def run(folder: Path) -> Experiment:
    attacks = [attack(folder, "aes128", {"seed": seed}) for seed in range(1, ATTACKS + 1)]
    scores = attacks[0].scores
    truth = scores.rank("--method", "histogram", "--bits", 0.01)
    answers = [scores.unscaled(size, "--bootstrap") for size in SIZES]
    recombined = [scores.sample(size) for size in SIZES]

    ranks = [each.final["log2_rank"] for each in attacks]
    needed = [samples_for_published_width(each.scores) for each in attacks]
    slope = np.polyfit(np.log(SIZES), np.log([relative_error(answer) for answer in answers]), 1)[0]
    gaps = [bootstrap_gap(answer) / answer["uncertainty"] for answer in answers if answer["samples"] > 900]
    return Experiment(
        "MCRank: AES-128 against the sample size (Figure 2)",
        "examples/mcrank-aes128.yaml has the paper's setting: 5,000 profiling traces, 2 attack traces and σ "
        f"= 2. It is run with {ATTACKS} seeds, and the first is studied with Algorithm 1. Runs are repeated "
        f"{REPEATS} times, not 1,000.",
        [
            Comparison(
                "Rank by histograms",
                "2^109.17 to 2^109.39",
                f"{interval(truth)}; {span(ranks, '2^{:.0f}')} over {ATTACKS} seeds",
                min(ranks) < 109.28 < max(ranks),
            ),
            Comparison(
                "Samples for an interval as narrow as those 0.22 bit",
                "23,800",
                f"{needed[0]:,.0f}; {span(needed, '{:,.0f}')} over {ATTACKS} seeds",
                min(needed) <= 23_800 <= max(needed),
            ),
            Comparison("SEM against the sample size n", "n^-0.5", f"n^{slope:.2f}", abs(slope + 0.5) < 0.1),
            Comparison(
                "Bootstrap bounds against ± 3 SEM",
                "almost coincide",
                f"apart by at most {max(gaps):.0%} of the width, from 1,000 samples",
                max(gaps) < 0.25,
            ),
            *repeatability(scores, truth),
        ],
        "The paper's rank and sample count belong to one pair of attack traces, and another pair gives "
        "others. They agree if they lie within the range of our seeds.",
        [
            "Samples",
            "Rank",
            "± 3 SEM",
            "Bootstrap",
            "Relative SEM",
            "Uncertainty",
            "With sidestream's sampler",
        ],
        [
            [f"{size:,}", power(plain), interval(plain), interval(plain["bootstrap"])]
            + [f"{relative_error(plain):.3f}", width(plain), width(ours)]
            for size, plain, ours in zip(SIZES, answers, recombined, strict=True)
        ],
        charts(answers, recombined, truth),
    )
