"""`python -m bench.peers.scalib_rank SCORES.npy KEY BITS`: the rank by SCALib, as a user would script it."""

import json
import sys

import numpy as np
from numpy.typing import NDArray
from scalib.postprocessing import rank_accuracy


def rank(scores: NDArray[np.float64], key: bytes, bits: float, method: str = "scaledhist") -> list[float]:
    """log2 of the lower bound, the estimate and the upper bound."""
    bounds = rank_accuracy(-scores, list(key), bits, method=method, max_nb_bin=2**19)
    return [float(x) for x in np.log2(bounds)]


if __name__ == "__main__":
    print(json.dumps(rank(np.load(sys.argv[1]), bytes.fromhex(sys.argv[2]), float(sys.argv[3]))))
