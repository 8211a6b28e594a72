"""MCRank, Figures 5 and 6: keys of 16 to 2048 bytes that leak as they are loaded."""

from pathlib import Path

from reproduce.experiment import PLOT_ONLY, Comparison, Experiment, chart, column, power, series, span, width
from reproduce.product import attack, overlap

LENGTHS = (16, 32, 64, 128, 256, 512, 1024, 2048)
SAMPLES = 1000  # as in Figure 6
BITS = 1


def run(folder: Path) -> Experiment:
    tables = [
        attack(folder, "key-load", {"clone.key_bytes": n, "victim.key_bytes": n}, key_bytes=n).scores
        for n in LENGTHS
    ]
    plain = [scores.rescaled(SAMPLES) for scores in tables]
    recombined = [scores.sample(SAMPLES) for scores in tables]
    sampled = [scores.time("mc", BITS) for scores in tables]
    histogram = [scores.time("histogram", BITS) for scores in tables]
    sampled_ms, histogram_ms = ([1000 * each["seconds"] for each in side] for side in (sampled, histogram))
    meeting = sum(map(overlap, sampled, histogram))
    widths = [
        series("Algorithm 2", LENGTHS, column(plain, "uncertainty")),
        series("sidestream's sampler", LENGTHS, column(recombined, "uncertainty")),
    ]
    times = [
        series("Monte Carlo", LENGTHS, sampled_ms),
        series("histogram", LENGTHS, histogram_ms, dashed=True),
    ]
    return Experiment(
        "MCRank: long keys (Figures 5 and 6)",
        "examples/mcrank-key-load.yaml, at eight key lengths. The paper names neither its noise nor its "
        "numbers of traces for this experiment. sidestream's histogram method stands in for Grosso's "
        "program.",
        [
            Comparison(
                "Key lengths ranked",
                "16 to 2048 bytes",
                f"{LENGTHS[0]} to {LENGTHS[-1]} bytes; {meeting} of {len(LENGTHS)} meet the histogram's "
                "bounds",
                meeting == len(LENGTHS),
            ),
            Comparison(
                f"Uncertainty with {SAMPLES:,} samples",
                f"at large keys, an order of magnitude below GMBounds'; {PLOT_ONLY}",
                f"{span(column(plain, 'uncertainty'), '{:.2f}')} bit by Algorithm 2, "
                f"{span(column(recombined, 'uncertainty'), '{:.2f}')} bit by sidestream's sampler",
            ),
            Comparison(
                "Time at 2048 bytes",
                "at equal width, Grosso's program is slower, and out of memory past 512 bytes",
                f"{sampled_ms[-1]:.0f} ms for {width(sampled[-1])}; "
                f"histograms take {histogram_ms[-1]:.0f} ms for {width(histogram[-1])}",
                sampled_ms[-1] < histogram_ms[-1],
            ),
        ],
        "Our histograms keep only the bins near the key's score, so they do not run out of memory.",
        ["Bytes", "Rank", "Algorithm 2", "sidestream's sampler", "Monte Carlo, ms", "Histogram, ms"],
        [
            [str(length), power(recombined[i]), width(plain[i]), width(recombined[i])]
            + [f"{sampled_ms[i]:.2f}", f"{histogram_ms[i]:.2f}"]
            for i, length in enumerate(LENGTHS)
        ],
        [
            chart(f"Uncertainty with {SAMPLES:,} samples (Figure 6a)", "key bytes", "bits", widths),
            chart(f"Time to reach {BITS} bit (Figure 5d)", "key bytes", "ms", times),
        ],
    )
