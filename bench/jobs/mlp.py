"""Training the MLP: the whole command against PyTorch's training alone, which must learn no better."""

import os
from collections.abc import Iterator
from functools import partial

import numpy as np

from bench.harness import Bench, Row, time_call
from bench.peers import torch_mlp

# Traces of 16 windows, inputs, batch, epochs, and the ratio that is wanted.
SHAPES = [
    (300, 50, 32, 10, 5),
    (3000, 50, 32, 3, 5),
    (300, 700, 32, 10, 5),
    (3000, 700, 32, 3, 5),
    (3000, 50, 512, 10, 2),
    (3000, 700, 512, 10, 2),
]
TOLERANCE = 0.05  # of what is learnt; two seeds of either side differ by nearly this


def measure(bench: Bench, traces: int, inputs: int, batch: int, epochs: int, goal: float) -> Row:
    labels = bench.random.integers(0, 256, (traces, 16), np.uint8)
    waveforms = bench.random.normal(0, 40 / np.sqrt(inputs), (8, inputs)).astype(np.float32)
    signal = (np.unpackbits(labels[..., None], axis=2) - np.float32(0.5)) @ waveforms
    noise = 10 * bench.random.standard_normal(signal.shape, np.float32)
    windows = np.clip(np.rint(signal + noise), -128, 127).astype(np.int8)
    np.save(bench.folder / "traces.npy", windows.reshape(traces, -1))
    np.save(bench.folder / "labels.npy", labels)
    ours = bench.run(
        {
            "clone": {"type": "ingest", "role": "profiling", "path": "traces.npy", "labels": "labels.npy"},
            "pool": {
                "type": "pooler",
                "inputs": ["clone"],
                "windows": {"start": 0, "stride": inputs, "length": inputs},
            },
            "profile": {
                "type": "profiler",
                "inputs": ["pool"],
                "model": "mlp",
                "mlp": {"batch": batch, "epochs": epochs},
            },
        }
    )
    tries = [
        time_call(partial(torch_mlp.train, windows, labels, batch, epochs, threads), 1)
        for threads in {1, len(os.sched_getaffinity(0))}
    ]
    peer, peer_loss = min(tries, key=lambda outcome: outcome[0].seconds)
    loss = min(ours.json()["stages"]["profile"]["training"][0]["validation_loss"])
    learnt, peer_learnt = np.log(256) - loss, np.log(256) - peer_loss
    if not learnt >= (1 - TOLERANCE) * peer_learnt > 1:
        raise RuntimeError(f"the held-out loss is {loss:.3f}, and PyTorch's {peer_loss:.3f}")
    shape = (
        f"{16 * traces:,} × {inputs}, batch {batch}, {epochs} epochs; loss {loss:.2f} against {peer_loss:.2f}"
    )
    flops = 16 * traces * epochs * 0.85 * (4 * inputs * 50 + 6 * (50 * 100 + 100 * 256))
    return Row("MLP training", shape, "run", ours, "PyTorch", peer, goal, flops=flops)


def rows(bench: Bench) -> Iterator[Row]:
    torch_mlp.train(
        bench.random.integers(-9, 9, (40, 16, 5), np.int8), np.zeros((40, 16), np.uint8), 32, 1, 1
    )  # warm
    for traces, inputs, batch, epochs, goal in SHAPES:
        yield measure(bench, bench.about(traces), inputs, batch, epochs, goal)
