"""From whatever a capture script holds to the bytes of a push."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .live_pb2 import Push

Field = ArrayLike | bytes | bytearray | str | None

FIELDS = ("plaintext", "ciphertext", "key", "label", "mask", "group")
MESSAGE_BYTES, MESSAGE_TRACES = 4 << 20, 1 << 13
LARGEST_TRACE_BYTES = 60 << 20  # the listener takes frames of 64 MiB
_WIRE_TYPES: dict[DTypeLike, str] = {
    np.dtype(name).newbyteorder("<"): name
    for name in ("int8", "uint8", "int16", "uint16", "int32", "float32", "float64")
}


# What all traces of a source have in common: the sample type, the length, and the width of each of FIELDS.
Shape = tuple[str, int, tuple[int, ...]]


def describe(shape: Shape) -> str:
    dtype, samples, widths = shape
    fields = [f"{width} {name} bytes" for name, width in zip(FIELDS, widths, strict=True) if width]
    return ", ".join([f"{samples} {dtype} samples", *fields])


class Block:
    """Room for the traces of one message. It is used again, since fresh memory is slow to fill."""

    def __init__(self, shape: Shape) -> None:
        self.shape = dtype, samples, widths = shape
        wire_type = np.dtype(dtype).newbyteorder("<")
        rows = max(1, MESSAGE_BYTES // (samples * wire_type.itemsize + sum(widths)))
        self.room = min(rows, MESSAGE_TRACES)
        self._samples = np.empty((self.room, samples), wire_type)
        self._fields: dict[int, list[bytes]] = {}  # of each addition, by its first row
        self.size = max(MESSAGE_BYTES, self._samples.nbytes)
        self.traces = 0  # raised last, so that Ctrl-C leaves no half of a trace

    def add_one(self, trace: NDArray[Any], fields: list[bytes]) -> None:
        self._samples[self.traces] = trace
        self._fields[self.traces] = fields
        self.traces += 1

    def add_some(self, traces: NDArray[Any], tables: list[NDArray[np.uint8]], first: int) -> int:
        """As many rows from `first` on as fit. Gives their number."""
        count = min(len(traces) - first, self.room - self.traces)
        self._samples[self.traces : self.traces + count] = traces[first : first + count]
        self._fields[self.traces] = [table[first : first + count].tobytes() for table in tables]
        self.traces += count
        return count

    def message(self) -> tuple[Push, memoryview]:
        """One push, still without its client and number, and its frame of samples, which is not a copy."""
        push = Push(traces=self.traces, samples=self.shape[1], dtype=self.shape[0])
        self._fields.pop(self.traces, None)
        for index, name in enumerate(FIELDS):
            if self.shape[2][index]:
                setattr(push, f"{name}s", b"".join([fields[index] for fields in self._fields.values()]))
        return push, self._samples[: self.traces].data

    def clear(self) -> None:
        self._fields.clear()
        self.traces = 0


def as_samples(traces: ArrayLike) -> NDArray[Any]:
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


def check_one(trace: NDArray[Any], values: Sequence[Field]) -> tuple[Shape, list[bytes]]:
    """Takes a value for each of FIELDS, and gives copies of them."""
    fields = [b"" if value is None else value for value in values]
    for index, value in enumerate(fields):
        if type(value) is not bytes:
            fields[index] = _as_bytes(FIELDS[index], value).tobytes()
    checked = cast("list[bytes]", fields)
    return (_WIRE_TYPES[trace.dtype], len(trace), tuple(map(len, checked))), checked


def check_batch(traces: NDArray[Any], values: Sequence[Field]) -> tuple[Shape, list[NDArray[np.uint8]]]:
    """Takes a value for each of FIELDS, and gives each as a table with a row for each trace."""
    tables = [_as_rows(name, value, len(traces)) for name, value in zip(FIELDS, values, strict=True)]
    return (_WIRE_TYPES[traces.dtype], traces.shape[1], tuple(table.shape[1] for table in tables)), tables
