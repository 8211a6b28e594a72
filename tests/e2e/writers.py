"""Writes the formats that no Python package at hand does, from their descriptions."""

import io
import json
import struct
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

Array = Any
Files = dict[str, bytes]


def npy(array: Array) -> bytes:
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


def store(path: Path, files: Files, compression: int = zipfile.ZIP_STORED) -> Path:
    """Saves {name: bytes} as a zip archive if the path ends so, else as a folder."""
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", compression) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)
    return path


def chipwhisperer(segments: list[dict[str, Array]], order: Sequence[tuple[int, bool]] = ()) -> Files:
    """A classic project. Each segment is {"traces": ..., "textin": ...}; `order` lists (segment, enabled)."""
    files, lines = {}, ["[Trace Management]"]
    for entry, (index, enabled) in enumerate(order or [(i, True) for i in range(len(segments))]):
        lines += [f"tracefile{entry} = p_data\\traces\\config_{index}.cfg", f"enabled{entry} = {enabled}"]
    files["p.cwp"] = "\r\n".join(lines).encode()
    for index, arrays in enumerate(segments):
        count, points = arrays["traces"].shape
        settings = "[Trace Config]\nformat = native\n"
        settings += f"numTraces = {count}\nnumPoints = {points}\nprefix = s{index}_\n"
        files[f"p_data/traces/config_{index}.cfg"] = settings.encode()
        padded = np.vstack([arrays["traces"], np.zeros_like(arrays["traces"][:1])])
        for name, array in {"knownkey": np.array(None), **arrays, "traces": padded}.items():
            files[f"p_data/traces/s{index}_{name}.npy"] = npy(array)
    return files


def zarr(arrays: dict[str, Array], chunk_rows: int = 100, codecs: Sequence[Any] = ()) -> Files:
    """A Zarr v3 group with twice the rows that it fills, as ChipWhisperer's grow."""
    count = len(arrays["traces"])
    group = {"zarr_format": 3, "node_type": "group", "attributes": {"len": count, "size": 2 * count}}
    files = {"zarr.json": json.dumps(group).encode()}
    for name, array in arrays.items():
        metadata = {
            "shape": [2 * count, array.shape[1]],
            "data_type": array.dtype.name,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [chunk_rows, array.shape[1]]}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": 0,
            "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}, *codecs],
            "zarr_format": 3,
            "node_type": "array",
        }
        files[f"{name}/zarr.json"] = json.dumps(metadata).encode()
        for index, first in enumerate(range(0, count, chunk_rows)):
            part = array[first : first + chunk_rows]
            files[f"{name}/c/{index}/0"] = np.pad(part, [(0, chunk_rows - len(part)), (0, 0)]).tobytes()
    return files


def lecroy(traces: Array, order: str = "<") -> bytes:
    """One .trc file, with a segment for each row."""
    descriptor = bytearray(346)
    descriptor[:8] = b"WAVEDESC"
    struct.pack_into(order + "HHi", descriptor, 32, traces.itemsize - 1, order == "<", len(descriptor))
    times = bytes(16 * len(traces) if len(traces) > 1 else 0)
    for offset, value in {48: len(times), 60: traces.nbytes, 116: traces.size, 144: len(traces)}.items():
        struct.pack_into(order + "i", descriptor, offset, value)
    body = descriptor + times + traces.astype(traces.dtype.newbyteorder(order)).tobytes()
    return b"#9%09d" % len(body) + body


def trs(traces: Array, data: Array, extra: bytes = b"", count: int | None = None) -> bytes:
    """Version 1, with any extra header items."""
    coding = traces.itemsize | (0x10 if traces.dtype.kind == "f" else 0)
    items = (0x41, 4, len(traces) if count is None else count, 0x42, 4, traces.shape[1], 0x43, 1, coding)
    header = struct.pack("<BBiBBiBBBBBH", *items, 0x44, 2, data.shape[1]) + extra + b"\x5f\0"
    return header + np.hstack([data, traces.view(np.uint8)]).tobytes()
