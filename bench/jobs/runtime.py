"""The runtime itself: start-up, replicas, checkpoints, and how time grows with the size of a job."""

import sys
from collections.abc import Iterator
from typing import Any

from bench.harness import BINARY, ROOT, Bench, Command, Row, Timing, environment, time_command
from bench.jobs.simulator import FLOPS_A_SAMPLE

Stages = dict[str, dict[str, Any]]


def evaluation(traces: int, length: int = 50, **device: Any) -> Stages:
    windows = {"start": 16, "stride": length, "length": length}
    source = {
        "type": "simulator",
        "windows": windows,
        "samples": 32 + length * device.get("key_bytes", 16),
        **device,
    }
    return {
        "clone": {**source, "role": "profiling", "traces": traces},
        "victim": {**source, "role": "attack", "traces": 50},
        "pool": {"type": "pooler", "inputs": ["clone", "victim"], "windows": windows},
        "profile": {"type": "profiler", "inputs": ["pool"]},
        "attack": {"type": "attacker", "inputs": ["pool", "profile"]},
        "rank": {"type": "ranker", "inputs": ["attack"]},
    }


def flops(stages: Stages) -> int:
    """To simulate the profiling windows, and to add each to its class and to the products of its samples."""
    source = stages["clone"]
    length = source["windows"]["length"]
    samples: int = source["traces"] * source.get("key_bytes", 16) * length
    return samples * (FLOPS_A_SAMPLE + 2 + min(length, 128))


def same_rank(a: Timing, b: Timing) -> None:
    assert a.json()["lowest"] == b.json()["lowest"]


def start_up(bench: Bench) -> Iterator[Row]:
    if not (ROOT.parent / "shared/data").is_dir():
        print("The real captures are not in ../shared/data, so their example is not timed.", file=sys.stderr)
        return
    command: Command = [
        BINARY,
        "run",
        ROOT / "examples/cw-two-keys.yaml",
        "--out",
        bench.folder / "real",
        "--fresh",
    ]
    ours = time_command(command, 10)
    numpy = time_command([sys.executable, "-c", "import numpy"], 10)
    yield Row(
        "A real evaluation, whole",
        "100 + 100 × 5,000",
        "run",
        ours,
        "`import numpy` alone",
        numpy,
        goal=1,
        bytes_read=200 * 16 * 40 * 8,
    )


def replicas(bench: Bench) -> Iterator[Row]:
    traces = bench.about(150_000)
    timings = []
    for count in (1, 2):
        stages = evaluation(traces, dtype="int8")
        steps = [{"reference": [200 + i, 400 + i], "search": [30, 800]} for i in range(32)]
        stages["align"] = {"type": "aligner", "inputs": ["clone", "victim"], "steps": steps}
        stages["align"] |= {"replicas": count, "threads": 1}
        stages["pool"]["inputs"] = ["align"]
        timings.append(bench.run(stages, 1))
    same_rank(*timings)
    yield Row(
        "Two aligner replicas",
        f"{traces:,} traces, 32 steps",
        "run",
        timings[1],
        "one replica",
        timings[0],
        1.7,
        flops=traces * 32 * 2 * 5 * 1024 * 10 // 2,  # two real transforms of 1,024 samples a step
    )


def checkpoints(bench: Bench) -> Iterator[Row]:
    traces = bench.about(3_000_000)
    stages = evaluation(traces, dtype="int8")
    stages["pool"]["pooling"] = False
    usual = bench.run(stages, 2)
    with environment("SIDESTREAM_COMMIT_SECONDS", "1e9"):
        never = bench.run(stages, 2)
    same_rank(usual, never)
    yield Row(
        "With checkpoints",
        f"{traces:,} traces, 16 models",
        "run",
        usual,
        "with none",
        never,
        0.95,
        flops=flops(stages),
    )


def growth(bench: Bench) -> Iterator[Row]:
    """The peer is ten runs of a tenth of the size; its memory is that of one."""
    traces = bench.about(100_000)
    sizes: dict[str, tuple[Stages, Stages, str]] = {
        f"{traces * 10:,} traces": (evaluation(traces), evaluation(traces * 10), "aes128"),
        "windows of 1,010 samples": (evaluation(20_000, 101), evaluation(20_000, 1010), "aes128"),
        "a key of 2,040 bytes": (
            evaluation(5000, 4, key_bytes=204),
            evaluation(5000, 4, key_bytes=2040),
            "key-load",
        ),
    }
    for shape, (small, large, cipher) in sizes.items():
        tenth = bench.run(small, cipher=cipher)
        ten_times = Timing(10 * tenth.seconds, tenth.peak_bytes)
        yield Row(
            "Ten times the size",
            shape,
            "run",
            bench.run(large, cipher=cipher),
            "ten small runs",
            ten_times,
            0.9,
            flops=flops(large),
        )


def rows(bench: Bench) -> Iterator[Row]:
    for job in (start_up, replicas, checkpoints, growth):
        yield from job(bench)
