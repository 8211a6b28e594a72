"""A pooled template attack with SCALib, from files to a rank: load, SNR, LDA, scores, rank.

Arguments: the folder that bench/jobs/evaluation.py filled, and the number of points of interest.
"""

import json
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scalib.metrics import SNR
from scalib.modeling import Lda, LdaAcc
from scalib.postprocessing import rank_accuracy

BLOCK = 8192


def stack(traces: NDArray[np.generic], starts: list[int], length: int) -> NDArray[np.int16]:
    """One row for each window, as the int16 that SCALib takes."""
    windows = np.empty((len(traces), len(starts), length), np.int16)
    for sbox, start in enumerate(starts):
        windows[:, sbox] = traces[:, start : start + length]
    return windows.reshape(-1, length)


def main(folder: Path, points: int) -> None:
    job = json.loads((folder / "job.json").read_text())
    sbox, key = np.array(job["sbox"], np.uint16), np.array(job["key"], np.uint8)
    traces = np.load(folder / "clone.npy", mmap_mode="r")
    labels = sbox[np.load(folder / "clone.plaintexts.npy") ^ np.load(folder / "clone.keys.npy")]
    blocks = [
        (stack(traces[at : at + BLOCK], job["starts"], job["length"]), labels[at : at + BLOCK].reshape(-1, 1))
        for at in range(0, len(traces), BLOCK)
    ]
    snr = SNR(nc=256)
    for block in blocks:
        snr.fit_u(*block)
    sums = LdaAcc(nc=256, pois=[sorted(np.argsort(snr.get_snr()[0])[-points:].tolist())])
    for block in blocks:
        sums.fit_u(*block)

    victim = stack(np.load(folder / "victim.npy"), job["starts"], job["length"])
    likelihoods = np.log(Lda(sums, p=1).predict_proba(victim)[0]).reshape(-1, 16, 256)
    guessed = sbox[np.load(folder / "victim.plaintexts.npy")[:, :, None] ^ np.arange(256, dtype=np.uint8)]
    scores = np.take_along_axis(likelihoods, guessed.astype(np.intp), 2).sum(0)
    _, rank, _ = rank_accuracy(-scores, key, acc_bit=0.1, method="hist")  # its fastest method here
    print(json.dumps({"log2_rank": float(np.log2(rank))}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
