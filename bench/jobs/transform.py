"""Filtering traces and converting them, from file to file, beside SciPy, trsfile and h5py."""

from collections.abc import Iterator

import h5py
import numpy as np
import trsfile

from bench.harness import Bench, Row, script, time_command

# Traces, samples, and the filter's taps.
SHAPES = [(200, 5000, 41), (300_000, 200, 21), (20_000, 5000, 81), (1000, 100_000, 801)]
LOW, HIGH, DECIMATION = 0.05, 0.2, 8
SOURCE = {"type": "ingest", "path": "traces.npy", "plaintexts": "plaintexts.npy"}


def envelope(bench: Bench, traces: np.ndarray, taps: int, shape: str) -> Row:
    steps = {"filter": {"low": LOW, "high": HIGH, "taps": taps}, "magnitude": True, "decimate": DECIMATION}
    ours = bench.run(
        {
            "device": SOURCE,
            "shape": {"type": "transform", "inputs": ["device"], **steps},
            "save": {"type": "export", "inputs": ["shape"], "path": "ours.npy"},
        }
    )
    peer = time_command(script("python_transform", bench.folder, "filter", LOW, HIGH, taps, DECIMATION))
    np.testing.assert_allclose(
        np.load(bench.folder / "ours.npy"), np.load(bench.folder / "peer.npy"), atol=0.01
    )
    job, shape = "Filter, rectify, decimate and save", f"{shape}, {taps} taps"
    return Row(job, shape, "run", ours, "SciPy", peer, bytes_read=traces.nbytes)


def convert(bench: Bench, traces: np.ndarray, kind: str, shape: str) -> Row:
    ours = bench.run(
        {"device": SOURCE, "save": {"type": "export", "inputs": ["device"], "path": f"ours.{kind}"}}
    )
    peer = time_command(script("python_transform", bench.folder, kind))
    for path in (bench.folder / f"{side}.{kind}" for side in ("ours", "peer")):
        with h5py.File(path) if kind == "ets" else trsfile.open(str(path)) as file:
            last = file["traces"][-1] if kind == "ets" else file[len(traces) - 1].samples
            np.testing.assert_array_equal(last, traces[-1])
    name = {"trs": "trsfile", "ets": "h5py"}[kind]
    return Row(f"Convert to {kind.upper()}", shape, "run", ours, name, peer, bytes_read=traces.nbytes)


def rows(bench: Bench) -> Iterator[Row]:
    for sizes in SHAPES:
        count, samples, taps = map(bench.about, sizes)
        traces = bench.random.integers(-900, 900, (count, samples), np.int16)
        np.save(bench.folder / "traces.npy", traces)
        np.save(bench.folder / "plaintexts.npy", bench.random.integers(0, 256, (count, 16), np.uint8))
        shape = f"{count:,} × {samples:,} int16"
        yield envelope(bench, traces, taps, shape)
        if sizes[1] == 5000:
            yield from (convert(bench, traces, kind, shape) for kind in ("trs", "ets"))
