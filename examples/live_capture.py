"""A capture script for live.yaml, with a made-up device in place of an oscilloscope."""

import time
from pathlib import Path

import numpy as np
import sidestream
from numpy.typing import NDArray

HERE = Path(__file__).parent
random = np.random.default_rng(1)


def times_three(x: int) -> int:
    return x ^ (x << 1) ^ (0x11B if x & 0x80 else 0)


def sbox_weights() -> NDArray[np.int64]:
    """The Hamming weight of each output of the AES S-box: the inverse in GF(2^8), then an affine map."""
    powers = [1]
    while len(powers) < 255:
        powers.append(times_three(powers[-1]))
    inverse = np.zeros(256, int)
    inverse[powers] = np.roll(powers[::-1], 1)
    spread = np.bitwise_xor.reduce([inverse << shift for shift in range(5)])
    return np.array([int(x).bit_count() for x in (spread ^ (spread >> 8) ^ 0x63) & 255])


WEIGHTS = sbox_weights()


def measure(plaintext: bytes, key: bytes) -> NDArray[np.float32]:
    trace = random.normal(0, 4, 1000)
    trace[110:910:50] += WEIGHTS[[p ^ k for p, k in zip(plaintext, key, strict=True)]]
    return trace.astype(np.float32)


with sidestream.Client(HERE / "clone.sock") as clone:
    for _ in range(5000):
        plaintext, key = random.bytes(16), random.bytes(16)
        clone.push(measure(plaintext, key), plaintext, key)
    clone.finish()

with sidestream.Client(HERE / "victim.sock") as victim:
    key = random.bytes(16)
    while not victim.should_stop:
        plaintext = random.bytes(16)
        victim.push(measure(plaintext, key), plaintext, key)
        if rank := victim.rank:
            print(f"\r{rank.attack_traces} traces: rank 2^{rank.log2_rank:<6.1f}", end="", flush=True)
        time.sleep(0.01)  # an oscilloscope takes its time
    print(f"\n{victim.ended}")
