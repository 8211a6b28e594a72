"""Pooled templates of the S-box output in NumPy, fitted and applied a batch at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

Array = NDArray[Any]
START, STRIDE, LENGTH = 110, 96, 50
BYTES = np.arange(256)


def make_sbox() -> Array:
    """FIPS 197, section 5.1.1. Importing it from scared would take the scripts a second."""
    powers = [1]
    for _ in range(254):
        powers.append(powers[-1] ^ powers[-1] << 1 ^ (0x11B if powers[-1] & 0x80 else 0))
    inverse = np.zeros(256, int)
    inverse[powers] = [powers[-i] for i in range(255)]
    spread = np.bitwise_xor.reduce([inverse << shift for shift in range(5)])
    return np.asarray((spread ^ spread >> 8 ^ 0x63) & 255, np.uint8)


SBOX = make_sbox()


def cut_windows(traces: Array) -> Array:
    """Traces x S-boxes x samples."""
    return traces[:, START : START + 16 * STRIDE].reshape(-1, 16, STRIDE)[..., :LENGTH].astype(np.float32)


def sums_by_class(rows: Array, classes: Array, count: int) -> Array:
    members = csc_array(
        (np.ones(len(rows), np.float32), classes, np.arange(len(rows) + 1)), (count, len(rows))
    )
    return np.asarray(members @ rows)


class Sums:
    """Of profiling windows, by the S-box's input."""

    def __init__(self) -> None:
        self.counts, self.sums, self.products = (
            np.zeros(256),
            np.zeros((256, LENGTH)),
            np.zeros((LENGTH, LENGTH)),
        )

    def add(self, windows: Array, inputs: Array) -> None:
        rows, classes = windows.reshape(-1, LENGTH), inputs.ravel().astype(np.int32)
        self.counts += np.bincount(classes, minlength=256)
        self.sums += sums_by_class(rows, classes, 256)
        self.products += rows.T @ rows


class Attack:
    """The likelihoods are linear, so the windows are only summed by their plaintext byte."""

    def __init__(self, profiled: Sums) -> None:
        means = profiled.sums / profiled.counts[:, None]
        covariance = (profiled.products - profiled.sums.T @ means) / (profiled.counts.sum() - 256)
        self.slopes = np.linalg.solve(covariance, means.T)
        self.levels = -0.5 * np.sum(means.T * self.slopes, axis=0)
        self.counts, self.sums = np.zeros(16 * 256), np.zeros((16 * 256, LENGTH))

    def add(self, windows: Array, plaintexts: Array) -> None:
        classes = (plaintexts + 256 * np.arange(16, dtype=np.int32)).ravel()
        self.counts += np.bincount(classes, minlength=16 * 256)
        self.sums += sums_by_class(windows.reshape(-1, LENGTH), classes, 16 * 256)

    def scores(self) -> Array:
        by_input = (self.sums @ self.slopes + self.counts[:, None] * self.levels).reshape(16, 256, 256)
        table = by_input[:, BYTES[:, None], BYTES[:, None] ^ BYTES].sum(1)
        return np.asarray(table - table.max(1, keepdims=True))
