"""Small made-up devices, and a pipeline that attacks them, for the tests of the models."""

from dataclasses import dataclass, replace

import numpy as np
from support import KEY, SBOX, WEIGHT, evaluation, ingest, key_bytes, run

LENGTH = 6
GAUSSIAN_MODELS = ["template", "pooled-template", "stochastic", "correlation"]


@dataclass
class Capture:
    windows: np.ndarray  # traces x S-boxes x samples
    plaintexts: np.ndarray
    keys: np.ndarray

    @property
    def values(self):
        return SBOX[self.plaintexts ^ self.keys]

    def changed(self, change):
        return replace(self, windows=change(self.windows.copy()))

    def part(self, first, end):
        return Capture(self.windows[first:end], self.plaintexts[first:end], self.keys[first:end])

    def source(self, folder, name, **fields):
        fields = {"plaintexts": self.plaintexts, "keys": self.keys, **fields}
        given = {option: value for option, value in fields.items() if value is not None}
        return ingest(folder, name, self.windows.reshape(len(self.windows), -1), **given)


def capture(seed, traces, key=None, noise=2.0, length=LENGTH, leaking=slice(None)):
    """Samples 1 and 4 of each window leak the Hamming weight of the S-box output."""
    random = np.random.default_rng([seed, traces, key is None])
    plaintexts, keys = random.integers(0, 256, (2, traces, 16), np.uint8)
    if key:
        keys[:] = key_bytes(key)
    made = Capture(noise * random.standard_normal((traces, 16, length)), plaintexts, keys)
    made.windows[:, leaking, 1] += WEIGHT[made.values][:, leaking]
    made.windows[:, leaking, 4] -= WEIGHT[made.values][:, leaking] / 2
    return made


def pair(seed, profiling, attack, **device):
    return capture(seed, profiling, **device), capture(seed, attack, KEY, **device)


def spiked(made, count, deviations):
    """Spikes at samples that leak, where they do most harm, in deviations of the default noise."""
    random = np.random.default_rng(count)

    def spike(windows):
        rows = random.choice(len(windows), count, replace=False)
        at = rows, random.integers(0, 16, count), random.choice([1, 4], count)
        windows[at] += 2 * deviations * random.choice([-1, 1], count)
        return windows

    return made.changed(spike)


def stages_for(folder, clone, victim, pooling=True, fields=None, **profile):
    length = clone.windows.shape[2]
    return evaluation(
        clone.source(folder, "clone", **(fields or {})),
        victim.source(folder, "victim"),
        {"start": 0, "stride": length, "length": length},
        pool={"pooling": pooling},
        profile={"refits": False, **profile},
    )


def attack(folder, clone, victim, **options):
    return run(folder, stages_for(folder, clone, victim, **options), "--fresh")
