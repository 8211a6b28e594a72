"""The sets of a pooling study, fitted and attacked in NumPy: Hamming-weight templates with one covariance."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
ORDERS = 100


def fit(windows: Array, weights: Array) -> tuple[Array, Array]:
    """The linear log-likelihood of each of the nine classes."""
    x = windows.reshape(-1, windows.shape[-1]).astype(np.float32)
    members = np.eye(9, dtype=np.float32)[weights.ravel()]
    counts = np.maximum(members.sum(0), 1)
    means = members.T @ x / counts[:, None]
    covariance = (x.T @ x - (means.T * counts) @ means) / len(x)
    slopes = np.linalg.solve(covariance, means.T)
    return slopes, -0.5 * np.sum(means.T * slopes, axis=0)


def log2_guessing_entropy(likelihoods: Array, guesses: Array, key: int, rungs: Array) -> Array:
    """Shuffles runs of as many traces as the first rung."""
    unit = rungs[0]
    runs = np.take_along_axis(likelihoods, guesses, axis=1).reshape(-1, unit, 256).sum(1)
    places = np.random.default_rng(1).random((ORDERS, 1, len(runs))).argsort()
    scores = (places < rungs[:, None] // unit).astype(np.float32).reshape(-1, len(runs)) @ runs
    return np.asarray(np.log2((scores >= scores[:, [key]]).sum(1).reshape(ORDERS, -1).mean(0)))


def curves(
    clone: Array, weights: Array, victim: Array, guesses: Array, key: Array, points: list[Any]
) -> list[Array]:
    """Windows are traces x S-boxes x samples; guesses[S-box][trace] is the weight under each key byte."""
    found = []
    for point in points:
        count, rungs = point["profiling_traces"], np.array(point["attack_traces"])
        used = min(len(victim) // rungs[0], 128) * rungs[0]
        shared = fit(clone[:count], weights[:count]) if point["pooled"] else None
        bits = []
        for sbox, byte in enumerate(key):
            slopes, levels = shared or fit(clone[:count, sbox], weights[:count, sbox])
            bits.append(
                log2_guessing_entropy(
                    victim[:used, sbox] @ slopes + levels, guesses[sbox, :used], byte, rungs
                )
            )
        found.append(np.mean(bits, axis=0))
    return found
