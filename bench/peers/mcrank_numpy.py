"""Algorithms 1 and 2 of the MCRank paper in vectorised NumPy, drawing until the interval is narrow enough."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
PILOT = 1000


def draw(
    scores: Floats, key: bytes, delta: float, n: int, random: np.random.Generator
) -> tuple[Floats, float]:
    """The log-probabilities of n keys drawn with rescaling `delta`, and that of the known key."""
    logs = delta * scores
    logs -= logs.max(axis=1, keepdims=True)
    cumulative = np.cumsum(np.exp(logs), axis=1)
    logs -= np.log(cumulative[:, -1:])
    cumulative /= cumulative[:, -1:]
    drawn, known = np.zeros(n), 0.0
    for row, edges, value in zip(logs, cumulative, key, strict=True):
        drawn += row[np.searchsorted(edges, random.random(n), side="right")]
        known += row[value]
    return drawn, known


def rescale(scores: Floats, key: bytes, random: np.random.Generator) -> float:
    """Algorithm 2, with a step that halves whenever it overshoots."""
    delta, step = 1.0, 0.1
    for _ in range(100):
        drawn, known = draw(scores, key, delta, PILOT // 5, random)
        excess = float(np.mean(drawn > known)) - 0.5
        if abs(excess) <= 0.2:
            break
        if excess * step > 0:
            step /= -2
        delta = max(delta + step, delta / 2)
    return delta


def rank(scores: Floats, key: bytes, bits: float) -> tuple[float, float, float]:
    """log2 of the lower bound, the estimate and the upper bound."""
    random = np.random.default_rng(1)
    delta = rescale(scores, key, random)
    wanted_error = np.tanh(bits * np.log(2) / 2)
    weights, more = np.zeros(0), PILOT
    while True:
        drawn, known = draw(scores, key, delta, more, random)
        weights = np.append(weights, np.exp(np.minimum(known - drawn, 0)) * (drawn > known))
        mean = weights.mean()
        error = 3 * weights.std(ddof=1) / np.sqrt(len(weights)) / mean if mean else 1.0
        if error <= wanted_error:
            low, middle, high = np.log2(mean * np.array([1 - error, 1, 1 + error])) - known / np.log(2)
            return low, middle, high
        more = int(len(weights) * min((error / wanted_error) ** 2 - 1, 4)) + PILOT // 5
