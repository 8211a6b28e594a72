"""Filtering with SciPy, and conversion with trsfile and h5py, from file to file.

usage: python_transform FOLDER filter LOW HIGH TAPS DECIMATION | FOLDER trs | FOLDER ets
Each job imports only what it needs, since its time includes that.
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np


def envelope(traces: np.ndarray, low: float, high: float, count: int, decimation: int) -> np.ndarray:
    """A band-pass filter by FFT, absolute values, and means of so many samples, on every core."""
    from scipy import fft

    sincs = np.sinc(2 * np.outer([high, low], np.arange(count) - count // 2)) * np.hamming(count)
    taps = np.subtract(*sincs / sincs.sum(1, keepdims=True)).astype(np.float32)
    size, kept = fft.next_fast_len(traces.shape[1] + count - 1, True), traces.shape[1] // decimation
    response, rows = fft.rfft(taps, size), max(8, (1 << 17) // size)
    out, mean = np.empty((len(traces), kept), np.float32), np.full(decimation, 1 / decimation, np.float32)

    def block(first: int) -> None:
        padded = np.pad(traces[first : first + rows].astype(np.float32), ((0, 0), (count // 2,) * 2), "edge")
        filtered = fft.irfft(fft.rfft(padded, size) * response, size)[:, count - 1 :][:, : kept * decimation]
        out[first : first + rows] = (abs(filtered).reshape(-1, decimation) @ mean).reshape(-1, kept)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(block, range(0, len(traces), rows)))
    return out


def write_trs(path: Path, traces: np.ndarray, plaintexts: np.ndarray) -> None:
    import trsfile
    from trsfile.parametermap import TraceParameterMap
    from trsfile.traceparameter import ByteArrayParameter

    with trsfile.open(str(path), "w") as file:
        file.extend(
            [
                trsfile.Trace(
                    trsfile.SampleCoding.SHORT, row, TraceParameterMap(INPUT=ByteArrayParameter(bytes(text)))
                )
                for row, text in zip(traces, plaintexts, strict=True)
            ]
        )


def write_ets(path: Path, traces: np.ndarray, plaintexts: np.ndarray) -> None:
    """With h5py, which is quicker than estraces' own writer."""
    import h5py

    with h5py.File(path, "w") as file:
        file["traces"], file["metadata/plaintext"] = traces, plaintexts


def main(folder: Path, job: str, *numbers: str) -> None:
    traces, path = np.asarray(np.load(folder / "traces.npy", mmap_mode="r")), folder / f"peer.{job}"
    if job == "filter":
        low, high, taps, decimation = numbers
        np.save(folder / "peer.npy", envelope(traces, float(low), float(high), int(taps), int(decimation)))
    else:
        {"trs": write_trs, "ets": write_ets}[job](path, traces, np.load(folder / "plaintexts.npy"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
