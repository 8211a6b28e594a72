"""Simulated traces, beside the NumPy script that an evaluator would write. Both use one core."""

import subprocess
from collections.abc import Iterator
from functools import partial

import numpy as np
from scared.aes import SBOX

from bench.harness import Bench, Row, Timing, peak_memory, time_call, tool

NOISE = 3
FLOPS_A_SAMPLE = 40  # 30 for a normal deviate from a hash, and 10 to add the signal and convert
PULSE = np.array([1, 0.6, 0.3, 0.1], np.float32)
MOMENTS = {24: 1.0, 48: 0.7, 72: 0.5}  # per cent of the window, and strength
WEIGHT = np.array([value.bit_count() - 4 for value in range(256)], np.float32)


def with_numpy(traces: int, samples: int, dtype: str) -> float:
    """In blocks that fit the cache, from NumPy's fastest generator, and without the ciphertexts.

    Gives the correlation of S-box 0's strongest sample with its Hamming weight.
    """
    random = np.random.Generator(np.random.SFC64(1))
    stride = samples // 16
    idle = 20 * random.random(samples, np.float32)
    block = np.empty((max(1, 2**17 // samples), samples), np.float32)
    pairs = []
    for _ in range(traces // len(block)):
        texts, keys = random.integers(256, size=(2, len(block), 16), dtype=np.uint8)
        weights = WEIGHT[SBOX[texts ^ keys]]
        random.standard_normal(dtype=np.float32, out=block)
        block *= NOISE
        block += idle
        windows = block[:, : 16 * stride].reshape(len(block), 16, stride)
        for percent, strength in MOMENTS.items():
            windows[:, :, percent * stride // 100 :][:, :, :4] += weights[..., None] * (strength * PULSE)
        stored = block if dtype == "float32" else np.rint(2 * block).clip(-128, 127).astype(dtype)
        pairs.append(np.stack([stored[:, 24 * stride // 100], weights[:, 0]]))
    return float(np.corrcoef(np.hstack(pairs))[0, 1])


def rows(bench: Bench) -> Iterator[Row]:
    for count, length, dtype in [
        (300_000, 300, "float32"),
        (30_000, 3000, "int8"),
        (1000, 100_000, "float32"),
    ]:
        traces, samples = bench.about(count) // 32 * 32, bench.about(length)
        command = [str(tool("simulate")), str(traces), str(samples), dtype]
        seconds, correlation = min(
            tuple(map(float, subprocess.check_output(command).split())) for _ in range(3)
        )
        peer, peer_correlation = time_call(partial(with_numpy, traces, samples, dtype))
        assert abs(correlation - peer_correlation) < 6 / traces**0.5
        shape = f"{traces:,} × {samples:,} {dtype}"
        ours = Timing(seconds, peak_memory(command))
        yield Row(
            "Simulation", shape, "library", ours, "NumPy", peer, flops=FLOPS_A_SAMPLE * traces * samples
        )
