"""SNR, the t-test or CPA with SCALib, from files to the curves that sidestream writes.

usage: scalib_leakage TEST FOLDER
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scalib.attacks import Cpa
from scalib.metrics import SNR, Ttest

FLOAT_STEP = 1 / 64  # of the float traces, which SCALib takes only as int16
CHUNK_SAMPLES = 1 << 25
CPA_COLUMNS = 1024  # its correlations take 32 KB a sample


def chunks(traces: np.ndarray, labels: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Contiguous int16, in as few pieces as need no large copy."""
    usable = traces.dtype == np.int16 and traces.flags.c_contiguous
    rows = len(traces) if usable else max(CHUNK_SAMPLES // traces.shape[1], 4096)
    for first in range(0, len(traces), rows):
        part = traces[first : first + rows]
        if part.dtype.kind == "f":
            steps = np.empty(part.shape, np.int16)
            part = np.multiply(part, np.float32(1 / FLOAT_STEP), out=steps, casting="unsafe")
        yield np.ascontiguousarray(part, np.int16), labels[first : first + rows]


def snr(traces: np.ndarray, folder: Path) -> np.ndarray:
    test = SNR(256)
    for part in chunks(traces, np.load(folder / "plaintexts.npy").astype(np.uint16)):
        test.fit_u(*part)
    return np.asarray(test.get_snr())


def ttest(traces: np.ndarray, folder: Path) -> np.ndarray:
    test = Ttest(2)
    for part in chunks(traces, np.load(folder / "groups.npy").astype(np.uint16)):
        test.fit_u(*part)
    return np.asarray(test.get_ttest())


def cpa(traces: np.ndarray, folder: Path) -> np.ndarray:
    plaintexts, model = np.load(folder / "plaintexts.npy").astype(np.uint16), np.load(folder / "model.npy")
    curves, models = [], np.empty((0, 0, 0))
    for first in range(0, traces.shape[1], CPA_COLUMNS):
        columns, attack = traces[:, first : first + CPA_COLUMNS], Cpa(256, Cpa.Xor)
        for part in chunks(columns, plaintexts):
            attack.fit_u(*part)
        if models.shape[2] != columns.shape[1]:
            models = np.tile(model[None, :, None], (16, 1, columns.shape[1]))
        r = attack.get_correlation(models)
        curves.append(np.maximum(r.max(1), -r.min(1)))
    return np.hstack(curves)


def main() -> None:
    test, folder = {"snr": snr, "ttest": ttest, "cpa": cpa}[sys.argv[1]], Path(sys.argv[2])
    np.save(folder / "peer.npy", test(np.load(folder / "traces.npy", mmap_mode="r"), folder))


if __name__ == "__main__":
    main()
