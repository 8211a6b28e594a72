"""Fitting pooled templates with LDA and scoring with them, as library calls, beside SCALib's LDA."""

from collections.abc import Iterator

import numpy as np
from scalib.modeling import Lda, LdaAcc

from bench.harness import Bench, Row, Timing, time_call, time_command, tool

SHAPES = [(10_000, 20, 2), (1_000_000, 50, 8), (100_000, 500, 8)]  # windows, samples, LDA dimensions


def compare(bench: Bench, count: int, length: int, dimensions: int) -> Iterator[Row]:
    values = bench.random.integers(0, 256, count, np.uint8)
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
    means = (bits @ bench.random.normal(0, 100 / length**0.5, (8, length))).astype(np.int16)
    windows = bench.random.integers(-200, 200, (count, length), np.int16) + means[values]
    windows.tofile(bench.folder / "windows")
    values.tofile(bench.folder / "values")
    scored = min(count, 50_000)
    labels = values.astype(np.uint16)[:, None]

    def fit() -> Lda:
        sums = LdaAcc(nc=256, pois=[list(range(length))])
        sums.fit_u(windows, labels)
        return Lda(sums, p=dimensions)

    fitting, lda = time_call(fit, 5)
    scoring, posteriors = time_call(lambda: lda.predict_proba(windows[:scored])[0], 5)
    margin = np.log(posteriors[np.arange(scored), values[:scored]] / posteriors[:, 0]).mean()

    def in_c(scored: int) -> tuple[dict[str, float], int]:
        """Its figures, and its memory without the inputs, which the peer's leaves out too."""
        arguments = [bench.folder / "windows", bench.folder / "values", length, dimensions, scored]
        done = time_command([tool("templates"), *map(str, arguments)], repeats=1)
        return done.json(), max((done.peak_bytes or 0) - windows.nbytes - values.nbytes, 0)

    (ours, scoring_bytes), (_, fitting_bytes) = in_c(scored), in_c(1)
    # The two divide the scatter by slightly different counts.
    assert abs(ours["margin"] / margin - 1) < 300 / count + 1e-3, (ours, margin)
    # Fitting multiplies 16-bit lanes, twice as many as float32 ones, so its operations count half.
    for job, peer, size, peak, bytes_a_row, flops_a_row in [
        ("fitting", fitting, count, fitting_bytes, 2 * length + 1, length * (length + 2) / 2),
        ("scoring", scoring, scored, scoring_bytes, 2 * length + 4 * 256, 2 * dimensions * (length + 256)),
    ]:
        shape = f"{size:,} x {length} int16, {dimensions} dimensions"
        timing = Timing(ours[job], peak)
        yield Row(
            f"template {job}",
            shape,
            "library",
            timing,
            "SCALib",
            peer,
            bytes_read=size * bytes_a_row,
            flops=size * flops_a_row,
        )


def rows(bench: Bench) -> Iterator[Row]:
    for count, length, dimensions in SHAPES:
        yield from compare(bench, bench.about(count), bench.about(length), dimensions)
