"""Alignment: the search against the faster of SciPy and scared, and the whole command against a script."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bench.harness import Bench, Row, Timing, script, time_call, time_command, tool
from bench.peers.sliding_correlation import Array, scared_offsets, scipy_offsets

# Traces, samples searched, and the length of the reference.
SHAPES = [(200, 2200, 800), (300_000, 140, 60), (30_000, 2000, 200), (2000, 40_000, 3000)]
SCARED_TRACES = 500  # it goes trace by trace, so its time is scaled up from this many


def jittered(bench: Bench, traces: int, samples: int, length: int) -> tuple[Array, Array]:
    """Noisy copies of one waveform, and where the middle of the first lies in each."""
    slack = samples - length
    waveform = bench.random.integers(-900, 900, samples + slack, np.int16)
    offsets = bench.random.integers(0, slack + 1, traces)
    offsets[0] = slack // 2
    rows = np.lib.stride_tricks.sliding_window_view(waveform, samples)[slack - offsets]
    return rows + bench.random.integers(-300, 300, rows.shape, np.int16), offsets


def least_flops(traces: Array, reference: range) -> float:
    """Direct products or two real transforms of the best size, and a dozen operations to norm each offset."""
    length, offsets = len(reference), traces.shape[1] - len(reference) + 1
    sizes = np.arange(length, traces.shape[1] + 1)
    transforms = np.ceil(offsets / (sizes - length + 1)) * sizes * (5 * np.log2(sizes) + 3)
    return len(traces) * (min(2 * length * offsets, float(transforms.min())) + 12 * offsets)


def search_row(bench: Bench, traces: Array, offsets: Array, reference: range, shape: str) -> Row:
    traces.tofile(bench.folder / "traces.raw")
    arguments = map(str, [bench.folder / "traces.raw", traces.shape[1], reference.start, reference.stop])
    done = time_command([tool("align"), *arguments], 1)
    seconds, *found = done.output.split()
    scipy_time, scipy_found = time_call(partial(scipy_offsets, traces, traces[0, reference]))
    few = traces[:SCARED_TRACES]
    scared_time, scared_found = time_call(partial(scared_offsets, few, traces[0, reference]))
    scared_time.seconds *= len(traces) / len(few)
    for answer in (np.array(found, int), scipy_found, scared_found):
        np.testing.assert_array_equal(answer, offsets[: len(answer)])
    name, peer = min([("SciPy", scipy_time), ("scared", scared_time)], key=lambda pair: pair[1].seconds)
    ours, flops = Timing(float(seconds), done.peak_bytes), least_flops(traces, reference)
    return Row("Alignment search", shape, "library", ours, name, peer, 5, traces.nbytes, flops)


def command_row(bench: Bench, traces: Array, reference: range, shape: str) -> Row:
    path, theirs = bench.folder / "traces.npy", bench.folder / "peer.npy"
    np.save(path, traces)
    step = {"reference": [reference.start, reference.stop], "search": [0, traces.shape[1]]}
    ours = bench.run(
        {
            "clone": {"type": "ingest", "role": "profiling", "path": path},
            "align": {"type": "aligner", "inputs": ["clone"], "steps": [step]},
            "save": {"type": "export", "inputs": ["align"], "path": "ours.npy", "samples": step["reference"]},
        }
    )
    peer = time_command(script("sliding_correlation", path, theirs, *step["reference"], *step["search"]))
    np.testing.assert_array_equal(np.load(bench.folder / "ours.npy"), np.load(theirs))
    return Row(
        "Align and save",
        shape,
        "run",
        ours,
        "SciPy script",
        peer,
        5,
        traces.nbytes,
        least_flops(traces, reference),
    )


def rows(bench: Bench) -> Iterator[Row]:
    for sizes in SHAPES:
        count, samples, length = map(bench.about, sizes)
        traces, offsets = jittered(bench, count, samples, length)
        reference = range(int(offsets[0]), int(offsets[0]) + length)
        shape = f"{count:,} × {samples:,}, reference of {length:,}"
        yield search_row(bench, traces, offsets, reference, shape)
        yield command_row(bench, traces, reference, shape)
