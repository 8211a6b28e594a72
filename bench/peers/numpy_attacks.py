"""Textbook attacks in NumPy, from files to scores. Like sidestream, they add up traces of one text first.

usage: numpy_attacks ATTACK FOLDER
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

VALUES = np.arange(256)
BLOCK_WINDOWS = 1 << 15


class Job:
    """The files that bench/jobs/attacks.py wrote."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.settings = folder, json.loads((folder / "job.json").read_text())
        self.sbox = np.array(self.settings["sbox"], np.uint8)
        self.guessed = self.sbox[VALUES[:, None] ^ VALUES]  # by text and guess

    def load(self, name: str) -> np.ndarray:
        return np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="r"))

    def windows(self, name: str) -> np.ndarray:
        """Traces x S-boxes x points, as a view of the file."""
        (first, end), starts = self.settings["points"], self.settings["starts"]
        every = np.lib.stride_tricks.sliding_window_view(self.load(name)[:, first:], end - first, axis=1)
        return np.asarray(every[:, starts[0] : starts[-1] + 1 : starts[1] - starts[0]])

    def profiling(self) -> tuple[np.ndarray, np.ndarray]:
        return self.windows("clone"), self.sbox[self.load("clone.plaintexts") ^ self.load("clone.keys")]

    def by_guess(self, by_text_and_value: np.ndarray) -> np.ndarray:
        return np.asarray(np.take_along_axis(by_text_and_value, self.guessed, 1).sum(0))

    def scores(self, features: Callable[[np.ndarray], np.ndarray], weights: np.ndarray) -> np.ndarray:
        """Under a model that is linear in some features of a window."""
        windows, texts = self.windows("victim"), self.load("victim.plaintexts")
        sums = (class_sums(features(windows[:, b]), texts[:, b]) for b in range(16))
        return np.array([self.by_guess(by_text @ weights) for by_text in sums])


def classes(labels: np.ndarray) -> list[np.ndarray]:
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels, minlength=256))[:-1])


def class_sums(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    if rows.flags.c_contiguous:
        parts = (rows.take(members, 0).astype(np.float32, copy=False) for members in classes(labels))
    else:  # take() would copy all rows each time
        parts = (rows[members].astype(np.float32, copy=False) for members in classes(labels))
    return np.array([np.ones(len(part), np.float32) @ part for part in parts], float)


def pooled_moments(windows: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each class's count and mean, and the scatter about those means. In blocks that stay in the cache."""
    length, step = windows.shape[2], BLOCK_WINDOWS // windows.shape[1]
    counts, sums, products = np.zeros(256), np.zeros((256, length)), np.zeros((length, length))
    for first in range(0, len(windows), step):
        rows, block = windows[first : first + step].reshape(-1, length), labels[first : first + step].ravel()
        if length < 8:  # then column by column is quicker
            columns, block = rows.T.astype(float, order="C"), block.astype(np.intp)
            sums += np.transpose([np.bincount(block, column, 256) for column in columns])
        else:
            columns = rows.astype(np.float32).T
            sums += class_sums(columns.T, block)
        counts += np.bincount(block, minlength=256)
        products += columns @ columns.T
    means = sums / counts[:, None]
    return counts, means, products - sums.T @ means


def class_moments(windows: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The same, with a scatter for each class."""
    counts, means, scatters, rows = [], [], [], windows.reshape(labels.size, -1)
    for members in classes(labels.ravel()):
        part = rows.take(members, 0).astype(np.float32)
        mean = (np.ones(len(part), np.float32) @ part).astype(float) / len(part)
        counts.append(len(part))
        means.append(mean)
        scatters.append(part.T @ part - len(part) * np.outer(mean, mean))
    return np.array(counts), np.array(means), np.array(scatters)


def with_ones(rows: np.ndarray) -> np.ndarray:
    return np.column_stack([rows, np.ones(len(rows), rows.dtype)])


def linear_weights(means: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    slopes = np.linalg.solve(covariance, means.T)
    return np.vstack([slopes, -0.5 * (means.T * slopes).sum(0)])


def template(job: Job) -> np.ndarray:
    counts, means, scatters = class_moments(*job.profiling())
    precisions = np.linalg.inv(scatters / (counts - 1)[:, None, None])
    slopes = np.einsum("cij,cj->ci", precisions, means)
    bias = 0.5 * (np.linalg.slogdet(precisions)[1] - (slopes * means).sum(1))
    forms = np.block([[-precisions, slopes[:, :, None]], [slopes[:, None], 2 * bias[:, None, None]]]) / 2
    windows, texts = job.windows("victim"), job.load("victim.plaintexts")
    scores = []
    for b in range(16):
        rows = with_ones(windows[:, b]).astype(float)
        grams = np.array([(part := rows[members]).T @ part for members in classes(texts[:, b])])
        scores.append(job.by_guess(grams.reshape(256, -1) @ forms.reshape(256, -1).T))
    return np.array(scores)


def stochastic(job: Job) -> np.ndarray:
    counts, means, scatter = pooled_moments(*job.profiling())
    bits = with_ones((VALUES[:, None] >> np.arange(8) & 1).astype(float))
    fitted = bits @ np.linalg.solve(bits.T * counts @ bits, bits.T * counts @ means)
    scatter += (means - fitted).T * counts @ (means - fitted)
    return job.scores(with_ones, linear_weights(fitted, scatter / (counts.sum() - 9)))


def pooled_template(job: Job) -> np.ndarray:
    counts, means, scatter = pooled_moments(*job.profiling())
    return job.scores(with_ones, linear_weights(means, scatter / (counts.sum() - 256)))


def correlations(job: Job, prediction: np.ndarray, rows: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """Guesses x columns."""
    h, counts, sums = prediction[job.guessed], np.bincount(texts, minlength=256), class_sums(rows, texts)
    h = h - counts @ h / len(rows)
    spread = np.einsum("ij,ij->j", rows, rows) - sums.sum(0) ** 2 / len(rows)
    return np.asarray(h.T @ sums / np.sqrt(np.outer(counts @ h**2, spread)))


def correlation(job: Job) -> np.ndarray:
    counts, means, scatter = pooled_moments(*job.profiling())
    means -= counts @ means / counts.sum()
    whiten = np.linalg.inv(np.linalg.cholesky(scatter))
    direction = whiten.T @ np.linalg.eigh(whiten @ (means.T * counts @ means) @ whiten.T)[1][:, -1]
    windows, texts = job.windows("victim"), job.load("victim.plaintexts")
    projected = (
        windows.astype(np.float32).reshape(-1, len(direction)) @ direction.astype(np.float32)
    ).reshape(-1, 16)
    z = np.arctanh(
        [correlations(job, means @ direction, projected[:, [b]], texts[:, b])[:, 0] for b in range(16)]
    )
    return np.asarray(0.5 * (len(texts) - 3) * z * abs(z))


def key_load(job: Job) -> np.ndarray:
    keys, victim = job.load("clone.keys"), job.load("victim")
    counts, means, scatter = pooled_moments(job.load("clone").reshape(*keys.shape, -1), keys)
    sums = victim.sum(0, np.int32).reshape(keys.shape[1], -1)
    weights = linear_weights(means, scatter / (counts.sum() - 256))
    return np.asarray(sums @ weights[:-1] + len(victim) * weights[-1])


def likelihoods(job: Job) -> np.ndarray:
    table, texts = job.load("likelihoods"), job.load("victim.plaintexts")
    return np.array([job.by_guess(class_sums(table[:, b], texts[:, b])) for b in range(16)])


def second_order(job: Job) -> np.ndarray:
    """Gives the largest correlation of any guess, by key byte and product."""
    windows, texts = job.windows("victim").astype(np.float32), job.load("victim.plaintexts")
    windows -= windows[: job.settings["mean_traces"]].mean(0)
    first, second = np.split(windows, 2, axis=2)
    products = (first[..., None] * second[..., None, :]).reshape(len(windows), -1)
    weights = np.unpackbits(VALUES.astype(np.uint8)[:, None], axis=1).sum(1)
    return np.array([abs(correlations(job, weights, products, texts[:, b])).max(0) for b in range(16)])


if __name__ == "__main__":
    attacks = [template, pooled_template, stochastic, correlation, key_load, likelihoods, second_order]
    attack = next(each for each in attacks if each.__name__ == sys.argv[1].replace("-", "_"))
    np.save(Path(sys.argv[2]) / "peer.npy", attack(Job(Path(sys.argv[2]))))
