"""Algorithm 3 of the MCRank paper in NumPy: one attack on round 2 for each sampled left half.

It is given every help that leaves it that algorithm: the templates are applied to the traces only once, and
the rescaling is handed in.
"""

import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]


def _sbox() -> Bytes:
    powers = [1]
    for _ in range(254):
        powers.append(powers[-1] ^ int(DOUBLE[powers[-1]]))
    inverse = np.zeros(256, int)
    inverse[powers] = [powers[-i] for i in range(255)]
    spread = inverse ^ (inverse << 1) ^ (inverse << 2) ^ (inverse << 3) ^ (inverse << 4)
    return np.asarray((spread ^ (spread >> 8) ^ 0x63) & 255, np.uint8)


GUESSES = np.arange(256)
DOUBLE = ((GUESSES << 1) ^ (GUESSES >> 7) * 0x11B).astype(np.uint8)
SBOX = _sbox()
WEIGHT = np.array([x.bit_count() for x in range(256)])
SHIFT_ROWS = 5 * np.arange(16) % 16
NEXT_IN_COLUMN = np.arange(16) // 4 * 4 + (np.arange(16) + 1) % 4
XOR = GUESSES[:, None] ^ GUESSES
BYTES = np.arange(16)
PREDICTED = WEIGHT[SBOX[XOR]]  # by input and guess
PREDICTS = (np.arange(9)[:, None, None] == PREDICTED).reshape(-1, 256).astype(np.float32)


def aes_round(state: Bytes) -> Bytes:
    shifted = SBOX[state[:, SHIFT_ROWS]]
    pairs = shifted ^ shifted[:, NEXT_IN_COLUMN]
    return np.asarray(shifted ^ DOUBLE[pairs] ^ pairs ^ pairs[:, NEXT_IN_COLUMN[NEXT_IN_COLUMN]])


def sbox_outputs(plaintexts: Bytes, keys: Bytes) -> Bytes:
    first = plaintexts ^ keys[..., :16]
    return SBOX[np.hstack([first, aes_round(first) ^ keys[..., 16:]])]


def weight_likelihoods(profiling: Floats, values: Bytes, attack: Floats) -> NDArray[np.float32]:
    """Pooled Hamming-weight templates. Windows are traces x 32 x samples; the result is 32 x traces x 9."""
    rows, classes = profiling.reshape(values.size, -1), WEIGHT[values].ravel()
    means = np.array([rows[classes == weight].mean(axis=0) for weight in range(9)])
    residuals = rows - means[classes]
    weights = np.linalg.solve(residuals.T @ residuals / (len(rows) - 9), means.T)
    likelihoods = attack @ weights - np.sum(means.T * weights, axis=0) / 2
    return np.ascontiguousarray(
        likelihoods.swapaxes(0, 1) - likelihoods.mean(axis=2).T[..., None], np.float32
    )


def template_attack(likelihoods: NDArray[np.float32], inputs: Bytes) -> Floats:
    """16 x 256 normalised log-probabilities. With more traces than input values, those are summed first."""
    traces = len(inputs)
    if traces > 64:
        bins = (inputs.T + 256 * BYTES[:, None]).ravel()
        sums = np.array([np.bincount(bins, likelihoods[..., w].ravel(), 4096) for w in range(9)], np.float32)
        scores = sums.reshape(9, 16, 256).swapaxes(0, 1).reshape(16, -1) @ PREDICTS
    else:
        starts = 9 * np.arange(16 * traces).reshape(16, traces, 1)
        scores = likelihoods.take(PREDICTED[inputs.T] + starts).sum(axis=1)
    scores = scores - scores.max(axis=1, keepdims=True)
    return np.asarray(scores - np.log(np.exp(scores).sum(axis=1, keepdims=True)), np.float64)


def draw_half(logs: Floats, delta: float, random: np.random.Generator) -> tuple[Bytes, float, float]:
    """The bytes, their score, and the log of the probability that they were drawn with."""
    cumulative = np.cumsum(np.exp(delta * logs), axis=1)
    half = (cumulative < random.random((16, 1)) * cumulative[:, -1:]).sum(axis=1)
    score = logs[BYTES, half].sum()
    return half.astype(np.uint8), score, delta * score - np.log(cumulative[:, -1]).sum()


@dataclass
class Estimate:
    log2_rank: float
    bits: float  # the width of its interval of three standard errors
    seconds: float


def rank(likelihoods: NDArray[np.float32], plaintexts: Bytes, key: Bytes, delta: float, n: int) -> Estimate:
    random = np.random.default_rng(1)
    first = template_attack(likelihoods[:16], plaintexts)
    second = template_attack(likelihoods[16:], aes_round(plaintexts ^ key[:16]))
    known = first[BYTES, key[:16]].sum() + second[BYTES, key[16:]].sum()
    weights, start = np.zeros(n), time.perf_counter()
    for i in range(n):
        left, left_score, left_chance = draw_half(first, delta, random)
        second = template_attack(likelihoods[16:], aes_round(plaintexts ^ left))
        _, right_score, right_chance = draw_half(second, delta, random)
        if left_score + right_score > known:
            weights[i] = np.exp(-left_chance - right_chance)
    seconds, mean = time.perf_counter() - start, weights.mean()
    return Estimate(np.log2(mean), 6 * weights.std(ddof=1) / np.sqrt(n) / mean / np.log(2), seconds)
