"""Alignment by Pearson's correlation, in SciPy and in scared.

As a script, it saves the aligned reference range:
TRACES OUT REFERENCE_FIRST REFERENCE_END SEARCH_FIRST SEARCH_END
"""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

Array = NDArray[Any]


def in_blocks(find: Callable[[Array], Array], stretches: Array) -> Array:
    """On all cores, in blocks that stay in the cache."""
    rows = max(8, (1 << 16) // stretches.shape[1])
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        blocks = (stretches[first : first + rows] for first in range(0, len(stretches), rows))
        return np.concatenate(list(pool.map(find, blocks)))


def scipy_offsets(stretches: Array, reference: Array) -> Array:
    length, count = len(reference), stretches.shape[1]
    size = fft.next_fast_len(count, real=True)
    spectrum = fft.rfft((reference - reference.mean()).astype(np.float32), size).conj()

    def moving_sums(x: Array) -> Array:
        totals = np.cumsum(x, axis=1)
        sums = totals[:, length - 1 :].copy()
        sums[:, 1:] -= totals[:, :-length]
        return sums

    def find(block: Array) -> Array:
        x = block.astype(np.float32)
        products = fft.irfft(fft.rfft(x, size) * spectrum, size, overwrite_x=True)[:, : count - length + 1]
        return np.asarray(
            np.argmax(products / np.sqrt(moving_sums(x * x) - moving_sums(x) ** 2 / length), axis=1)
        )

    return in_blocks(find, stretches)


def scared_offsets(stretches: Array, reference: Array) -> Array:
    from scared.signal_processing import correlation  # slow to import, and the script does without it

    return in_blocks(lambda block: np.array([correlation(x, reference).argmax() for x in block]), stretches)


if __name__ == "__main__":
    traces = np.load(sys.argv[1], mmap_mode="r")
    first, end, search_first, search_end = map(int, sys.argv[3:])
    starts = search_first + scipy_offsets(traces[:, search_first:search_end], traces[0, first:end])
    segments = np.lib.stride_tricks.sliding_window_view(traces, end - first, axis=1)
    np.save(sys.argv[2], segments[np.arange(len(traces)), starts])
