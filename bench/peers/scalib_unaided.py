"""What `evaluate` does, with SCALib: SNR over whole traces, LDA at the best points, CPA, the lower rank.

Arguments: the folder that bench/jobs/evaluation.py filled, and the number of points of interest.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scalib.attacks import Cpa
from scalib.metrics import SNR
from scalib.modeling import Lda, LdaAcc
from scalib.postprocessing import rank_accuracy


def main(folder: Path, points: int) -> None:
    job = json.loads((folder / "job.json").read_text())
    sbox, key = np.array(job["sbox"], np.uint16), np.array(job["key"], np.uint8)
    traces = np.load(folder / "clone.npy", mmap_mode="r")
    labels = sbox[np.load(folder / "clone.plaintexts.npy") ^ np.load(folder / "clone.keys.npy")]
    snr = SNR(nc=256)
    snr.fit_u(traces, labels)
    pois = np.sort(np.argsort(snr.get_snr())[:, -points:])
    sums = LdaAcc(nc=256, pois=pois.tolist())
    sums.fit_u(traces, labels)

    victim, plaintexts = np.load(folder / "victim.npy"), np.load(folder / "victim.plaintexts.npy")
    guessed = sbox[plaintexts.T[:, :, None] ^ np.arange(256, dtype=np.uint8)].astype(np.intp)
    profiled = np.take_along_axis(np.log(Lda(sums, p=1).predict_proba(victim)), guessed, 2).sum(1)

    cpa = Cpa(256, Cpa.Xor)
    cpa.fit_u(np.ascontiguousarray(victim[:, pois.ravel()]), plaintexts.astype(np.uint16))
    weights = np.bitwise_count(sbox).astype(float)
    correlations = np.abs(cpa.get_correlation(np.tile(weights[None, :, None], (16, 1, pois.size)))).max(2)
    unprofiled = len(victim) / 2 * np.arctanh(correlations) ** 2
    ranks = [rank_accuracy(-scores, key, acc_bit=0.1, method="hist")[1] for scores in (profiled, unprofiled)]
    print(json.dumps({"log2_rank": float(np.log2(min(ranks)))}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
