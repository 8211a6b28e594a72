"""MCRank, Figure 4: AES-256, whose second half is attacked under a guess of the first."""

from pathlib import Path

from reproduce.experiment import Comparison, Experiment, chart, power, series, span, width
from reproduce.product import Attack, attack

TRACES = (1, 2, 4, 7, 10, 14, 18, 22, 26)
SIZES = (1000, 10_000)


def run(folder: Path) -> Experiment:
    def timed(traces: int, samples: int) -> Attack:
        changes = {"victim.traces": traces, "rank.samples": samples}
        return attack(folder, "aes256", changes, "--fresh", key_bytes=32)

    attacks = {size: [timed(traces, size) for traces in TRACES] for size in SIZES}
    few, full = attacks.values()
    ranks = [each.final["log2_rank"] for each in full]
    widths = [each.final["uncertainty"] for each in full]
    seconds = [each.seconds for each in full]
    lines = [
        series(f"{size:,} samples", TRACES, (each.final["uncertainty"] for each in attacks[size]))
        for size in SIZES
    ]
    lines.append(series("the paper's bound", TRACES, [0.5] * len(TRACES), dashed=True))
    return Experiment(
        "MCRank: AES-256 (Figure 4)",
        f"examples/mcrank-aes256.yaml, with {TRACES[0]} to {TRACES[-1]} attack traces.",
        [
            Comparison(
                "Ranks covered",
                "2^100 to 2^240",
                span(ranks, "2^{:.0f}"),
                min(ranks) <= 100 and max(ranks) >= 240,
            ),
            Comparison(
                "Uncertainty with 10,000 samples",
                "under 0.5 bit",
                span(widths, "{:.2f}") + " bit",
                max(widths) < 0.5,
            ),
            Comparison(
                "Time for one rank",
                "under 25 s",
                span(seconds, "{:.1f}") + " s of processor time, simulation and profiling included",
                max(seconds) < 25,
            ),
        ],
        "The rank is the paper's, but the sampler is not its Algorithm 3. Each column of round 2 depends on "
        "only four bytes of round 1, so sidestream samples the four columns apart and recombines them. That "
        "gives a narrower interval from as many samples.",
        ["Attack traces", "Rank", "1,000 samples", "10,000 samples", "Processor seconds"],
        [
            [str(traces), power(large.final), width(small.final), width(large.final), f"{large.seconds:.2f}"]
            for traces, small, large in zip(TRACES, few, full, strict=True)
        ],
        [chart("Uncertainty (Figure 4a)", "attack traces", "bits", lines, log_x=False)],
    )
