"""Rank estimation at equal interval width, and enumeration beside bare key trials."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.harness import BINARY, Bench, Command, Row, Timing, script, time_call, time_command, tool
from bench.peers import mcrank_numpy, scalib_rank

BITS = 0.1
LONG_KEY_BITS = 0.3  # NumPy needs most of a minute for 2048 bytes at 0.1 bit

# FIPS 197, appendix B.
KEY = bytes.fromhex("2b7e151628aed2a6abf7158809cf4f3c")
PAIR = ["--plaintext", "3243f6a8885a308d313198a2e0370734", "--ciphertext", "3925841d02dc09fbdc118597196a0b32"]


@dataclass
class Table:
    scores: NDArray[np.float64]
    key: bytes
    path: Path  # of the .npy file; the bare doubles lie beside it

    def time(self, method: str, bits: float, memory: bool = True) -> tuple[Timing, dict[str, Any]]:
        command: Command = [
            tool("rank_timer"),
            method,
            self.path.with_suffix(".raw"),
            self.key.hex(),
            str(bits),
        ]
        done = time_command(command, 1, memory)
        answer = done.json()
        if answer["log2_high"] - answer["log2_low"] > bits:
            raise RuntimeError(f"{method} did not reach {bits} bits: {answer}")
        return Timing(answer["seconds"], done.peak_bytes), answer

    def work(self, answer: dict[str, Any]) -> dict[str, Any]:
        """Reading the table, an addition for each drawn subkey, and an FFT of each histogram."""
        each_row = answer["samples"] + 2.5 * answer["bins"] * np.log2(max(answer["bins"], 1))
        return {"bytes_read": self.scores.nbytes, "flops": len(self.key) * each_row}


def make_table(bench: Bench, key: bytes, noise: NDArray[np.float64], lead: float) -> Table:
    """Log-likelihoods of guesses that are measured with unit noise, the right one `lead` higher."""
    scores = noise.copy()
    scores[np.arange(len(key)), list(key)] += lead
    table = Table(lead * scores, key, bench.folder / "scores.npy")
    np.save(table.path, table.scores)
    table.scores.tofile(table.path.with_suffix(".raw"))
    return table


def table_of_rank(bench: Bench, log2_rank: float) -> Table:
    noise = bench.random.normal(size=(len(KEY), 256))
    noise[np.arange(len(KEY)), list(KEY)] -= noise[np.arange(len(KEY)), list(KEY)].mean()
    weak, strong = 0.0, 8.0
    for _ in range(12):
        table = make_table(bench, KEY, noise, lead := (weak + strong) / 2)
        found = table.time("auto", 0.1, memory=False)[1]["log2_rank"]
        weak, strong = (lead, strong) if found > log2_rank else (weak, lead)
    return table


def check_overlap(ours: dict[str, Any], peer: Sequence[float]) -> None:
    """The margin is for the 3 intervals in 1,000 that miss."""
    if ours["log2_low"] > peer[2] + 0.05 or peer[0] > ours["log2_high"] + 0.05:
        raise RuntimeError(f"the ranks differ: {ours} and {peer}")


def fastest_scalib(table: Table) -> tuple[Timing, list[float]]:
    """Its faster method, among those that reach the width if any does."""
    runs = [
        time_call(partial(scalib_rank.rank, table.scores, table.key, BITS, m)) for m in ("hist", "scaledhist")
    ]
    return min(runs, key=lambda run: (not run[1][2] - run[1][0] <= BITS, run[0].seconds))


def numpy_row(table: Table, shape: str, bits: float, repeats: int) -> Row:
    ours, answer = table.time("auto", bits)
    peer, bounds = time_call(partial(mcrank_numpy.rank, table.scores, table.key, bits), repeats)
    check_overlap(answer, bounds)
    job = f"Rank, auto ({answer['method']})"
    return Row(job, shape, "library", ours, "NumPy, Algorithms 1 and 2", peer, 100, **table.work(answer))


def aes128_rows(bench: Bench) -> Iterator[Row]:
    for log2_rank in (10, 30, 60, 90, 124):
        table = table_of_rank(bench, log2_rank)
        shape = f"16 bytes, rank 2^{log2_rank}, {BITS} bit"
        peer, bounds = fastest_scalib(table)
        for job, method, goal in (("Rank, Monte Carlo", "mc", 10), ("Rank, certain bounds", "histogram", 2)):
            ours, answer = table.time(method, BITS)
            check_overlap(answer, bounds)
            yield Row(job, shape, "library", ours, "SCALib rank_accuracy", peer, goal, **table.work(answer))
        yield numpy_row(table, shape, BITS, 3)
        if log2_rank == 60:
            ours = time_command([BINARY, "rank", table.path, "--key", KEY.hex(), "--json"], 5)
            peer = time_command(script("scalib_rank", table.path, KEY.hex(), BITS))
            check_overlap(ours.json(), peer.json())
            yield Row(
                "Rank of a file", shape, "rank", ours, "SCALib script", peer, bytes_read=table.scores.nbytes
            )


def long_key_rows(bench: Bench) -> Iterator[Row]:
    def table(size: int) -> Table:
        return make_table(bench, bench.random.bytes(size), bench.random.normal(size=(size, 256)), 2)

    short = table(256).time("mc", BITS)[0]
    long = table(2048)
    yield numpy_row(long, f"2048 bytes, {LONG_KEY_BITS} bit", LONG_KEY_BITS, 1)
    ours, answer = long.time("mc", BITS)
    scaled = Timing(8 * short.seconds, short.peak_bytes)
    job, shape = "Rank, linear in key length", f"2048 bytes, {BITS} bit"
    yield Row(job, shape, "library", ours, "8 × 256 bytes", scaled, 0.7, **long.work(answer))


def enumeration_row(bench: Bench) -> Row:
    table = table_of_rank(bench, 30)
    ours = time_command([BINARY, "rank", table.path, "--key", KEY.hex(), *PAIR, "--json"], 2)
    answer = ours.json()
    search = answer["search"]
    if search.get("found_key") != KEY.hex() or abs(search["log2_position"] - answer["log2_rank"]) > BITS:
        raise RuntimeError(f"the key is not where the ranker puts it: {answer}")
    bare = time_command([tool("rank_timer"), "trials", str(search["position"])], 2)
    rate = search["position"] / ours.seconds
    shape = f"2^{search['log2_position']:.1f} keys, {rate / 1e6:.0f} million a second"
    limits = {"AES trials": bare.seconds * search["tried"] / search["position"]}
    return Row("Enumeration", shape, "rank", ours, "bare AES key trials", bare, 0.4, limits=limits)


def rows(bench: Bench) -> Iterator[Row]:
    yield from aes128_rows(bench)
    yield from long_key_rows(bench)
    yield enumeration_row(bench)
