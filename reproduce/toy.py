"""MCRank, section 3.1: a key of two bytes, whose rank can be counted."""

import math
from pathlib import Path

import numpy as np

from reproduce.experiment import Comparison, Experiment, interval, power, width
from reproduce.product import Json, Scores, attack, overlap


def count(scores: Scores) -> Json:
    """Goes through all 65,536 keys, with none of the product's code."""
    first, second = scores.load()
    sums = first[:, None] + second[None, :]
    own = sums[tuple(scores.key)]
    log2_rank = math.log2(np.sum(sums > own) + (np.sum(sums == own) + 1) / 2)
    return {"log2_rank": log2_rank, "log2_low": log2_rank, "log2_high": log2_rank, "uncertainty": 0}


def run(folder: Path) -> Experiment:
    scores = attack(folder, "aes128", {"pool.sboxes": [0, 1]}).scores
    counted, exact = count(scores), scores.rank("--method", "exact")
    few, more, rescaled = scores.unscaled(1500), scores.unscaled(4000), scores.rescaled(4000)
    answers = {
        "All keys, counted in NumPy": counted,
        "rank --method exact": exact,
        "Algorithm 1, 1,500 samples": few,
        "Algorithm 1, 4,000 samples": more,
        "Algorithm 2, 4,000 samples": rescaled,
    }
    return Experiment(
        "MCRank: a two-byte key (Figure 1)",
        "The first two S-boxes of examples/mcrank-aes128.yaml. An estimate agrees if its interval holds the "
        "count.",
        [
            Comparison(
                "Rank by exhaustive count",
                "2^12.40",
                f"{power(counted)}; the exact method gives {power(exact)}",
                math.isclose(counted["log2_rank"], exact["log2_rank"]),
            ),
            Comparison(
                "1,500 samples", "2^12.34, 0.37 bit", f"{power(few)}, {width(few)}", overlap(few, counted)
            ),
            Comparison(
                "4,000 samples", "2^12.40, 0.23 bit", f"{power(more)}, {width(more)}", overlap(more, counted)
            ),
            Comparison(
                "4,000 samples, rescaled",
                "δ ≈ 0.52; same rank, narrower interval",
                f"δ = {rescaled['delta']:.2f}; {power(rescaled)}, {width(rescaled)}",
                overlap(rescaled, counted) and rescaled["uncertainty"] < more["uncertainty"],
            ),
        ],
        "The traces are another random draw, so the rank and δ differ. Rescaling gains only as much as the "
        "samples were out of balance without it.",
        ["Method", "Rank", "Interval", "Uncertainty"],
        [[name, power(answer), interval(answer), width(answer)] for name, answer in answers.items()],
    )
