"""Reading every sample and plaintext of each format from the file cache, beside its usual Python reader.

Both sides are timed inside their process, without start-up or imports. sidestream reads in blocks, as a run
does; the peers load the whole array, which is their quickest way.
"""

import ctypes
import os
import shutil
import struct
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import estraces
import h5py
import numpy as np
import pandas as pd
import scipy.io
import trsfile
import zarr

from bench.harness import Bench, Row, Timing, time_call, time_command, tool
from tests.e2e import writers

Array = Any
Loaded = tuple[Array, Array]
# Traces, samples and type, beside the int16 that every format gets.
OTHER_SHAPES = [
    (1_000_000, 50, "uint8"),
    (200, 100_000, "float64"),
    (90_000, 700, "uint16"),
    (3000, 9000, "int32"),
]


@dataclass
class Case:
    name: str
    path: Path
    peer_name: str
    peer: Callable[[], Loaded]
    arguments: tuple[str, ...] = ()
    stream: Array = None  # what it holds as one deflate stream, which one core must unpack from start to end


def arrays_of(container: Any, traces: str = "traces", plaintexts: str = "plaintexts") -> Loaded:
    return container[traces][:], container[plaintexts][:]


def numpy_cases(folder: Path, traces: Array, texts: Array) -> Iterator[Case]:
    path, beside = folder / "traces.npy", folder / "plaintexts.npy"
    np.save(beside, texts)
    np.save(path, traces)
    yield Case(".npy", path, "numpy.load", lambda: (np.load(path), np.load(beside)))
    path.unlink()
    path = folder / "traces.bin"
    traces.tofile(path)
    layout = (traces.dtype.name, str(traces.shape[1]))
    yield Case(
        "raw", path, "numpy.fromfile", lambda: (np.fromfile(path, traces.dtype), np.load(beside)), layout
    )
    path = folder / "set.npz"
    np.savez(path, traces=traces, plaintexts=texts)
    yield Case(".npz", path, "numpy.load", lambda: arrays_of(np.load(path)))


def hdf5_cases(folder: Path, traces: Array, texts: Array) -> Iterator[Case]:
    path = folder / "ASCAD.h5"
    with h5py.File(path, "w") as file:
        metadata = np.zeros(len(texts), [("plaintext", "u1", 16), ("masks", "u1", 16)])
        metadata["plaintext"] = texts
        file["Profiling_traces/traces"], file["Profiling_traces/metadata"] = traces, metadata

    def read_ascad() -> Loaded:
        with h5py.File(path) as file:
            return file["Profiling_traces/traces"][:], file["Profiling_traces/metadata"]["plaintext"]

    yield Case("HDF5, as ASCAD", path, "h5py", read_ascad)
    path = folder / "set.ets"
    writer = estraces.ETSWriter(str(path))
    writer.add_trace_header_set(estraces.read_ths_from_ram(traces, plaintext=texts))
    writer.close()

    def read_ets() -> Loaded:
        opened = estraces.read_ths_from_ets_file(str(path))
        return opened.samples[:], opened.plaintext

    yield Case("ETS", path, "estraces", read_ets)


def matlab_cases(folder: Path, traces: Array, texts: Array) -> Iterator[Case]:
    path = folder / "set.mat"
    scipy.io.savemat(path, {"traces": traces, "plaintexts": texts})

    def by_trace() -> Loaded:
        return arrays_of(
            {k: np.ascontiguousarray(v) for k, v in scipy.io.loadmat(path).items() if k[0] != "_"}
        )

    yield Case("MATLAB 5, put in rows", path, "scipy.io.loadmat", by_trace)
    scipy.io.savemat(path, {"traces": traces.T, "plaintexts": texts.T})

    def by_column() -> Loaded:
        loaded = scipy.io.loadmat(path)
        return loaded["traces"].T, loaded["plaintexts"].T

    yield Case("MATLAB 5, a trace a column", path, "scipy.io.loadmat", by_column)


def project_cases(folder: Path, traces: Array, texts: Array) -> Iterator[Case]:
    parts = np.array_split(np.arange(len(traces)), 4)
    path = writers.store(
        folder / "p", writers.chipwhisperer([{"traces": traces[i], "textin": texts[i]} for i in parts])
    )

    def read_segments() -> Loaded:
        stems = [path / f"p_data/traces/s{i}_" for i in range(len(parts))]
        return [np.load(f"{s}traces.npy")[:-1] for s in stems], [np.load(f"{s}textin.npy") for s in stems]

    yield Case("ChipWhisperer project", path / "p.cwp", "numpy.load of its files", read_segments)
    path = folder / "group"
    group = zarr.open_group(path, mode="w")
    for name, array in {"traces": traces, "plaintexts": texts}.items():
        group.create_array(name, data=array, chunks=(100, array.shape[1]), compressors=None)
    yield Case("Zarr", path, "zarr", lambda: arrays_of(zarr.open_group(path, mode="r")))


def compressed_cases(folder: Path, traces: Array, texts: Array) -> Iterator[Case]:
    path = folder / "set.npz"
    np.savez_compressed(path, traces=traces, plaintexts=texts)
    yield Case(
        ".npz, one deflate stream", path, "numpy.load", lambda: arrays_of(np.load(path)), stream=traces
    )
    path = folder / "set.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("traces", data=traces, compression="gzip", compression_opts=1)
        file["plaintexts"] = texts
    yield Case("HDF5, deflated", path, "h5py", lambda: arrays_of(h5py.File(path)))
    path = folder / "set.mat"
    scipy.io.savemat(path, {"traces": traces, "plaintexts": texts}, do_compression=True)
    yield Case(
        "MATLAB 5, one deflate stream",
        path,
        "scipy.io.loadmat",
        lambda: arrays_of(scipy.io.loadmat(path)),
        stream=traces.T,
    )


def small_cases(folder: Path, traces: Array, texts: Array) -> Iterator[Case]:
    path, beside = folder / "set.trs", folder / "plaintexts.txt"
    path.write_bytes(writers.trs(traces, texts))

    def read_trs() -> Loaded:
        with trsfile.open(path) as file:
            all_traces = list(file)
        return [t.samples for t in all_traces], [
            np.frombuffer(t.parameters.serialize(), np.uint8) for t in all_traces
        ]

    def read_hex() -> Array:
        return np.frombuffer(bytes.fromhex(beside.read_text()), np.uint8)

    yield Case("TRS", path, "trsfile", read_trs)
    path.unlink()
    beside.write_text("".join(row.tobytes().hex() + "\n" for row in texts))
    path = folder / "traces.csv"
    pd.DataFrame(traces).to_csv(path, header=False, index=False)
    yield Case(
        "CSV, with hex",
        path,
        "numpy.loadtxt",
        lambda: (np.loadtxt(path, np.int16, delimiter=","), read_hex()),
    )
    path.unlink()
    files = {f"C1Trace{i}.trc": writers.lecroy(traces[i : i + 1]) for i in range(len(traces))}
    path = writers.store(folder / "traces", files)

    def read_trc(name: str) -> Array:
        content = (path / name).read_bytes()
        return np.frombuffer(content, "<i2", offset=11 + sum(struct.unpack_from("<6i", content, 11 + 36)))

    yield Case(
        "LeCroy, a file a trace", path, "NumPy on each file", lambda: (list(map(read_trc, files)), read_hex())
    )


def weighted_sum(parts: Array, rows: int) -> float:
    whole = np.concatenate(parts) if isinstance(parts, list) else parts
    return float(whole.reshape(rows, -1).sum(1, dtype=np.int64) @ np.arange(rows))


def seconds_to_inflate(array: Array) -> float:
    """In libdeflate alone, into memory that is already there."""
    library, packed = ctypes.CDLL("libdeflate.so.0"), zlib.compress(array.tobytes(), wbits=-15)
    library.libdeflate_alloc_decompressor.restype = ctypes.c_void_p
    inflater, room = (
        ctypes.c_void_p(library.libdeflate_alloc_decompressor()),
        ctypes.create_string_buffer(array.nbytes),
    )
    arguments = inflater, packed, ctypes.c_size_t(len(packed)), room, ctypes.c_size_t(len(room)), None
    timing, failure = time_call(lambda: library.libdeflate_deflate_decompress(*arguments), 5)
    library.libdeflate_free_decompressor(inflater)
    assert not failure
    return timing.seconds


def compare(case: Case, traces: Array) -> Row:
    os.sync()  # or writing the files back would slow whichever side comes first
    done = time_command([tool("read_traces"), case.path, *case.arguments], 1)
    peer, loaded = time_call(case.peer, 5)
    if done.json()["sum"] != sum(weighted_sum(part, len(traces)) for part in loaded):
        raise AssertionError(f"{case.name}: {case.peer_name} reads other values")
    ours, shape = (
        Timing(done.json()["seconds"], done.peak_bytes),
        "{:,} × {:,} {}".format(*traces.shape, traces.dtype),
    )
    limits = {} if case.stream is None else {"the decompressor": seconds_to_inflate(case.stream)}
    return Row(
        f"read {case.name}",
        shape,
        "library",
        ours,
        case.peer_name,
        peer,
        bytes_read=traces.nbytes,
        limits=limits,
    )


def compare_all(
    bench: Bench,
    cases: Callable[[Path, Array, Array], Iterator[Case]],
    traces: Array,
    most: int | None = None,
) -> Iterator[Row]:
    folder = bench.folder / "set"
    folder.mkdir()
    texts = bench.random.integers(0, 256, (len(traces), 16), dtype=np.uint8)
    for case in islice(cases(folder, traces, texts), most):
        yield compare(case, traces)
    shutil.rmtree(folder)


def rows(bench: Bench) -> Iterator[Row]:
    traces = (
        bench.random.standard_normal((bench.about(16_000), bench.about(5_000)), np.float32) * 100
    ).astype(np.int16)
    for cases in (numpy_cases, hdf5_cases, matlab_cases, project_cases):
        yield from compare_all(bench, cases, traces)
    for cases in (compressed_cases, small_cases):
        yield from compare_all(bench, cases, traces[: len(traces) // 8])
    for count, samples, dtype in OTHER_SHAPES:
        traces = bench.random.integers(0, 50, (bench.about(count), bench.about(samples)), np.uint8).astype(
            dtype
        )
        for cases in (numpy_cases, matlab_cases):
            yield from compare_all(bench, cases, traces, 1)
