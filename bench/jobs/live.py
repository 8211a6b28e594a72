"""Pushes from a capture script, how soon one shows in the rank, and a pipeline over TCP with CURVE."""

import json
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness import BINARY, ROOT, Bench, Command, Row, Timing, time_call

sys.path.insert(0, str(ROOT / "python" / "src"))
from sidestream import Client  # noqa: E402

KEY = "2b7e151628aed2a6abf7158809cf4f3c"
SAMPLES, PUSHES_A_SECOND = 5000, 20_000
QUIET: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def sidestream(*arguments: str | Path) -> str:
    return subprocess.run([BINARY, *arguments], capture_output=True, text=True, check=True).stdout


def evaluation(victim: dict[str, Any], profiling_traces: int) -> dict[str, Any]:
    return {
        "clone": {"type": "simulator", "role": "profiling", "traces": profiling_traces},
        "victim": victim,
        "pool": {
            "type": "pooler",
            "inputs": ["clone", "victim"],
            "windows": {"start": 110, "stride": 96, "length": 50},
        },
        "profile": {"type": "profiler", "inputs": ["pool"]},
        "attack": {"type": "attacker", "inputs": ["pool", "profile"]},
        "rank": {"type": "ranker", "inputs": ["attack"]},
    }


def write_pipeline(bench: Bench, stages: dict[str, Any]) -> Path:
    path = bench.folder / "live.yaml"
    path.write_text(json.dumps({"stages": stages}))
    return path


def free_ports(count: int) -> int:
    for first in range(15000, 30000, count):
        with ExitStack() as stack:
            try:
                for port in range(first, first + count):
                    stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
                return first
            except OSError:
                continue
    raise RuntimeError("no free ports")


@contextmanager
def live_run(bench: Bench, tcp: bool) -> Iterator[Client]:
    """A client of a whole evaluation that has its model. Every trace pushed must be in the final rank."""
    with tempfile.TemporaryDirectory() as short:
        sidestream("keys", short)
        address = f"tcp://127.0.0.1:{free_ports(1)}" if tcp else f"{short}/victim"
        victim = {"type": "ingest", "listen": address, "key": KEY}
        victim |= {"listen_keys": f"{short}/listener.key"} if tcp else {}
        out = bench.folder / "live"
        pipeline = write_pipeline(bench, evaluation(victim, 5000))
        with ExitStack() as stack:
            start_process(stack, "run", pipeline, "--out", out, "--fresh")
            with Client(address, f"{short}/client.key" if tcp else None, timeout=60) as client:
                yield client
            result = json.loads(sidestream("stop", out, "--json"))
        assert result["stages"]["rank"]["attacks"]["victim"]["final"]["attack_traces"] == client.stored


def seconds_until_ranked(client: Client, trace: Any, plaintext: bytes) -> float:
    wanted, start = client.stored + 1, time.perf_counter()
    client.push(trace, plaintext)
    while not (client.rank and client.rank.attack_traces >= wanted):
        time.sleep(0.001)
    client.flush()
    return time.perf_counter() - start


def push_row(bench: Bench, dtype: str, tcp: bool) -> Row:
    count = bench.about(60_000)
    traces = bench.random.normal(0, 20, (1024, SAMPLES)).astype(dtype)
    plaintexts = [bench.random.bytes(16) for _ in range(count)]
    with live_run(bench, tcp) as client:
        seconds_until_ranked(client, traces[0], plaintexts[0])

        def push_all() -> None:
            for i, plaintext in enumerate(plaintexts):
                client.push(traces[i % len(traces)], plaintext)
            client.flush()

        timing, _ = time_call(push_all, 1)
    job = f"Single pushes, synced and attacked: {count / timing.seconds:,.0f} a second"
    shape = f"{count:,} × {SAMPLES:,} {dtype}" + (", CURVE" if tcp else "")
    return Row(
        job, shape, "client", timing, f"{PUSHES_A_SECOND:,} a second", Timing(count / PUSHES_A_SECOND), 1
    )


def latency_row(bench: Bench) -> Row:
    traces = bench.random.normal(0, 20, (21, SAMPLES)).astype(np.int16)
    with live_run(bench, tcp=False) as client:
        waits = [seconds_until_ranked(client, trace, bench.random.bytes(16)) for trace in traces][1:]
    job = "From a push to the rank at the client, slowest of 20"
    return Row(job, f"{SAMPLES:,} int16", "client", Timing(max(waits)), "one second", Timing(1), 1)


def tcp_flags(bench: Bench, stages: dict[str, Any]) -> tuple[Command, int]:
    """What `stage` and `collect` need to run a pipeline on loopback, and its first port."""
    sidestream("deploy", "slurm", write_pipeline(bench, stages), "--out", bench.folder)
    secrets, port = bench.folder / "sidestream-secrets", free_ports(len(stages))
    hosts = [f"--host={name}=127.0.0.1" for name in stages]
    return [
        "--pipeline",
        secrets / "live.yaml",
        "--keys",
        secrets / "cluster.key",
        f"--port={port}",
        *hosts,
    ], port


def start_process(stack: ExitStack, *arguments: str | Path) -> int:
    process = stack.enter_context(subprocess.Popen([BINARY, *arguments], **QUIET))
    stack.callback(process.kill)
    return process.pid


def tcp_row(bench: Bench) -> Row:
    count, out, best = bench.about(300_000), bench.folder / "spread", float("inf")
    stages = evaluation({"type": "simulator", "traces": 1000}, count)
    local = bench.run(stages)
    for _ in range(2):
        shutil.rmtree(out, ignore_errors=True)
        flags, _ = tcp_flags(bench, stages)
        start = time.perf_counter()
        with ExitStack() as stack:
            for name in stages:
                start_process(stack, "stage", name, *flags, "--state", out / "work")
            sidestream("collect", *flags, "--out", out)
            best = min(best, time.perf_counter() - start)
    assert json.loads((out / "result.json").read_text())["lowest"] == local.json()["lowest"]
    link_bytes = count * 16 * 50 * 4
    job = f"An evaluation with every link over CURVE: {link_bytes / best / 1e6:.0f} MB/s of windows"
    return Row(
        job, f"{count:,} × 16 × 50 float32", "tcp", Timing(best), "`run`, on the same cores", local, 0.2
    )


def rows(bench: Bench) -> Iterator[Row]:
    for dtype, tcp in (("int16", False), ("float32", False), ("int16", True)):
        yield push_row(bench, dtype, tcp)
    yield latency_row(bench)
    yield tcp_row(bench)
