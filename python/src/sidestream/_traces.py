"""From whatever a capture script holds to the bytes of a push."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .live_pb2 import Push

Field = ArrayLike | bytes | bytearray | str | None

FIELDS = ("plaintext", "ciphertext", "key", "label", "mask", "group")
MESSAGE_BYTES = 8 << 20
LARGEST_TRACE_BYTES = 60 << 20  # the listener takes frames of 64 MiB
_WIRE_TYPES: dict[DTypeLike, str] = {
    np.dtype(name).newbyteorder("<"): name
    for name in ("int8", "uint8", "int16", "uint16", "int32", "float32", "float64")
}


class Shape(NamedTuple):
    """What all traces of a source have in common."""

    dtype: str
    samples: int
    widths: tuple[int, ...]

    def __str__(self) -> str:
        fields = [f"{width} {name} bytes" for name, width in zip(FIELDS, self.widths, strict=True) if width]
        return ", ".join([f"{self.samples} {self.dtype} samples", *fields])


class Piece(NamedTuple):
    """Copies of some traces. `size` counts the bytes of samples and fields."""

    traces: int
    size: int
    samples: bytes
    fields: list[bytes]


def _as_samples(traces: ArrayLike) -> NDArray[Any]:
    array = np.asarray(traces)
    if array.dtype not in _WIRE_TYPES:
        if array.dtype.kind not in "iuf":
            raise TypeError(f"samples must be integers or real numbers, not {array.dtype}")
        swapped = array.dtype.newbyteorder("<")
        array = array.astype(swapped if swapped in _WIRE_TYPES else "<f4" if array.itemsize < 4 else "<f8")
    if array.ndim not in (1, 2) or not array.shape[-1]:
        raise ValueError(f"give one trace, or one trace in each row; these have the shape {array.shape}")
    if array.shape[-1] * array.itemsize > LARGEST_TRACE_BYTES:
        raise ValueError(f"a pushed trace holds at most {LARGEST_TRACE_BYTES} bytes")
    return array


def _as_bytes(name: str, value: Any) -> NDArray[np.uint8]:
    if isinstance(value, str):
        value = bytes.fromhex(value.lower().replace("0x", ""))
    if isinstance(value, bytes | bytearray):
        return np.frombuffer(value, np.uint8)
    if isinstance(value, list | tuple) and value and isinstance(value[0], bytes | bytearray | str):
        return np.stack([_as_bytes(name, row) for row in value])
    array = np.asarray(value)
    if array.dtype != np.uint8 and (array.dtype.kind not in "iub" or np.any(array != array.astype(np.uint8))):
        raise ValueError(f"{name} must hold bytes: whole numbers from 0 to 255")
    return array.astype(np.uint8, copy=False)


def _as_rows(name: str, value: Field, traces: int) -> NDArray[np.uint8]:
    if value is None:
        return np.empty((traces, 0), np.uint8)
    array = _as_bytes(name, value)
    if name == "key" and array.ndim == 1:
        return np.broadcast_to(array, (traces, array.size))
    if array.ndim == 1 and name not in FIELDS[:2]:
        array = array[:, None]
    if array.ndim != 2 or len(array) != traces:
        raise ValueError(f"{traces} traces need {traces} rows of {name}, but its shape is {array.shape}")
    return array


def _split(array: NDArray[Any], tables: list[NDArray[np.uint8]]) -> Iterator[Piece]:
    row_bytes = array.shape[1] * array.itemsize + sum(table.shape[1] for table in tables)
    step = max(1, MESSAGE_BYTES // row_bytes)
    for first in range(0, len(array), step):
        part = array[first : first + step]
        fields = [table[first : first + step].tobytes() for table in tables]
        yield Piece(len(part), len(part) * row_bytes, part.tobytes(), fields)


def cut(traces: ArrayLike, values: Sequence[Field]) -> tuple[Shape, Iterator[Piece]]:
    """Checks one trace or a batch, with a value for each of FIELDS, and copies it a message at a time."""
    array = _as_samples(traces)
    if array.ndim == 2:
        tables = [_as_rows(name, value, len(array)) for name, value in zip(FIELDS, values, strict=True)]
        widths = tuple(table.shape[1] for table in tables)
        return Shape(_WIRE_TYPES[array.dtype], array.shape[1], widths), _split(array, tables)
    fields = [
        b"" if value is None else _as_bytes(name, value).tobytes()
        for name, value in zip(FIELDS, values, strict=True)
    ]
    widths = tuple(map(len, fields))
    piece = Piece(1, array.nbytes + sum(widths), array.tobytes(), fields)
    return Shape(_WIRE_TYPES[array.dtype], array.size, widths), iter((piece,))


def join(shape: Shape, pieces: Sequence[Piece]) -> tuple[Push, bytes]:
    """One push, still without its client and number, and its frame of samples."""
    push = Push(traces=sum(piece.traces for piece in pieces), samples=shape.samples, dtype=shape.dtype)
    for name, parts in zip(FIELDS, zip(*(piece.fields for piece in pieces), strict=True), strict=True):
        setattr(push, f"{name}s", b"".join(parts))
    return push, b"".join([piece.samples for piece in pieces])
