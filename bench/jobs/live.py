"""Pushes from a capture script, how soon one shows in the rank, and a pipeline over TCP with CURVE.

The peers are scripts in pyzmq and NumPy. The memory of a push is that of the listening side; the client's own
is bounded by its queue.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zmq

from bench.harness import BINARY, ROOT, Bench, Command, Row, Timing, environment, script, time_call
from bench.memory import watching
from bench.peers import numpy_live
from bench.peers.numpy_templates import LENGTH, SBOX, START, STRIDE, Array

sys.path.insert(0, str(ROOT / "python" / "src"))
from sidestream import Client  # noqa: E402

KEY = bytes.fromhex("2b7e151628aed2a6abf7158809cf4f3c")
SAMPLES, PUSHES_A_SECOND = 5000, 20_000
GLANCE = 0.05  # seconds between looks at the memory of processes that are being timed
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
            "windows": {"start": START, "stride": STRIDE, "length": LENGTH},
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


def spawn(stack: ExitStack, command: Command, **options: Any) -> subprocess.Popen[bytes]:
    process = stack.enter_context(subprocess.Popen(command, cwd=ROOT, **QUIET | options))
    stack.callback(process.kill)
    return process


def start_process(stack: ExitStack, *arguments: str | Path) -> int:
    return spawn(stack, [BINARY, *arguments]).pid


def start_peer(stack: ExitStack, module: str, *arguments: object) -> subprocess.Popen[bytes]:
    """With one thread of BLAS, which is quicker where other processes want the cores."""
    with environment("OPENBLAS_NUM_THREADS", "1"):
        return spawn(stack, script(module, *arguments), stdout=subprocess.PIPE)


def measure(bench: Bench, keys: Array, dtype: str) -> tuple[Array, Array]:
    """Traces that leak faintly, and their plaintexts."""
    plaintexts = bench.random.integers(0, 256, keys.shape, np.uint8)
    traces = 20 * bench.random.standard_normal((len(keys), SAMPLES), np.float32)
    traces[:, START + 20 :: STRIDE][:, :16] += 4 * np.bitwise_count(SBOX[plaintexts ^ keys])
    return traces.astype(dtype), plaintexts


def prepare(bench: Bench, dtype: str, count: int) -> list[tuple[Array, bytes]]:
    """Saves a profiling set for both sides, and gives the attack traces."""
    keys = bench.random.integers(0, 256, (3000, 16), np.uint8)
    traces, plaintexts = measure(bench, keys, dtype)
    np.savez(bench.folder / "clone.npz", traces=traces, plaintexts=plaintexts, keys=keys)
    (bench.folder / "key").write_bytes(KEY)
    traces, plaintexts = measure(bench, np.tile(np.frombuffer(KEY, np.uint8), (min(count, 1024), 1)), dtype)
    return [(traces[i % len(traces)], plaintexts[i % len(traces)].tobytes()) for i in range(count)]


@contextmanager
def our_side(bench: Bench, tcp: bool) -> Iterator[tuple[Client, int]]:
    """A client of a whole evaluation, and its process. Every trace pushed must be in the final rank."""
    with tempfile.TemporaryDirectory() as short, ExitStack() as stack:
        sidestream("keys", short)
        address = f"tcp://127.0.0.1:{free_ports(1)}" if tcp else f"{short}/victim"
        victim = {"type": "ingest", "listen": address, "key": KEY.hex()}
        stages = evaluation(victim | ({"listen_keys": f"{short}/listener.key"} if tcp else {}), 0)
        stages["clone"] = {"type": "ingest", "role": "profiling", "path": "clone.npz"}
        stages["profile"] |= {"pois": "all", "shrinkage": False, "refits": False}
        out = bench.folder / "live"
        pid = start_process(stack, "run", write_pipeline(bench, stages), "--out", out, "--fresh")
        with Client(address, f"{short}/client.key" if tcp else None, timeout=10) as client:
            yield client, pid
        result = json.loads(sidestream("stop", out, "--json"))
    (out / "state/victim.stage/spool").unlink()
    assert result["stages"]["rank"]["attacks"]["victim"]["final"]["attack_traces"] == client.stored


@contextmanager
def peer_side(bench: Bench, tcp: bool, trace: Array) -> Iterator[tuple[numpy_live.Client, int]]:
    """The same of the peer, whose scores must be those that our side has just left."""
    with tempfile.TemporaryDirectory() as short, ExitStack() as stack:
        address = f"tcp://127.0.0.1:{free_ports(1)}" if tcp else f"ipc://{short}/victim"
        public, secret = zmq.curve_keypair()
        arguments = [bench.folder, address, trace.dtype, SAMPLES] + [secret.decode()] * tcp
        pid = start_peer(stack, "numpy_live", *arguments).pid
        client = numpy_live.Client(address, trace.nbytes, public if tcp else None)
        stack.callback(client.socket.close)
        yield client, pid
        scores = np.frombuffer(client.ask(numpy_live.FINISH)).reshape(16, 256)
    (bench.folder / "spool").unlink()
    ours = np.load(bench.folder / "live/attack/victim.scores.npy")
    np.testing.assert_allclose(scores, ours, atol=0.01 * -ours.min())


def await_our_rank(client: Client) -> None:
    client.flush()
    while not (client.rank and client.rank.attack_traces == client.stored):
        time.sleep(0.0005)


def await_peer_rank(client: numpy_live.Client) -> None:
    client.ask(numpy_live.RANK)


def both_sides(
    bench: Bench,
    tcp: bool,
    pushes: list[tuple[Array, bytes]],
    work: Callable[[Any, Callable[[], None]], float],
) -> list[Timing]:
    """Gives `work` each side's client, and a way to await its rank, once the first push has been ranked."""
    sides: list[tuple[Any, Any]] = [
        (our_side(bench, tcp), await_our_rank),
        (peer_side(bench, tcp, pushes[0][0]), await_peer_rank),
    ]
    timings = []
    for side, await_rank in sides:
        os.sync()
        with side as (client, pid), watching([pid], GLANCE) as peak:
            client.push(*pushes[0])
            await_rank(client)
            seconds = work(client, partial(await_rank, client))
        timings.append(Timing(seconds, peak.bytes))
    return timings


def seconds_to_sync(bench: Bench, size: int, part: int) -> float:
    """What the disk takes for that many bytes, synced a part at a time."""
    data, path = bytes(part), bench.folder / "bare"
    with path.open("wb", 0) as file:

        def write_part() -> None:
            file.write(data)
            os.fdatasync(file.fileno())

        timing, _ = time_call(write_part, 30)
    path.unlink()
    return timing.seconds * size / part


def seconds_through_curve(size: int) -> float:
    """What bare ZeroMQ takes to pass that many bytes over loopback, one core at each end."""
    message, count = bytes(1 << 20), 200
    with (
        zmq.Context() as here,
        zmq.Context() as there,
        here.socket(zmq.PULL) as pull,
        there.socket(zmq.PUSH) as push,
    ):
        push.curve_serverkey, pull.curve_secretkey = zmq.curve_keypair()
        push.curve_publickey, push.curve_secretkey = zmq.curve_keypair()
        pull.curve_server, pull.hwm, push.hwm = True, 8, count
        push.connect(f"tcp://127.0.0.1:{pull.bind_to_random_port('tcp://127.0.0.1')}")

        def pass_all() -> None:
            for _ in range(count):
                push.send(message, copy=False)
            for _ in range(count):
                pull.recv(copy=False)

        return time_call(pass_all)[0].seconds * size / (count * len(message))


def push_rows(bench: Bench, dtype: str, tcp: bool) -> Iterator[Row]:
    count = bench.about(50_000)
    pushes = prepare(bench, dtype, count)

    def push_all(client: Any, _: Callable[[], None]) -> float:
        start = time.perf_counter()
        for trace, plaintext in pushes:
            client.push(trace, plaintext)
        client.flush()
        return time.perf_counter() - start

    tries = [both_sides(bench, tcp, pushes, push_all) for _ in range(2)]
    ours, peer = (min(side, key=lambda timing: timing.seconds) for side in zip(*tries, strict=True))
    job = f"Single pushes, synced and attacked: {count / ours.seconds:,.0f} a second"
    shape, size = f"{count:,} × {SAMPLES:,} {dtype}" + ", CURVE" * tcp, count * pushes[0][0].nbytes
    limits = {
        "the disk": seconds_to_sync(bench, size, 8 << 20),
        "CURVE": seconds_through_curve(size) if tcp else 0,
    }
    yield Row(job, shape, "client", ours, "pyzmq and NumPy", peer, limits=limits)
    if dtype == "float64":
        yield Row(
            job,
            shape,
            "client",
            ours,
            f"{PUSHES_A_SECOND:,} a second",
            Timing(count / PUSHES_A_SECOND),
            1,
            limits=limits,
        )


def latency_row(bench: Bench) -> Row:
    pushes = prepare(bench, "int16", 21)

    def slowest(client: Any, await_rank: Callable[[], None]) -> float:
        def rank_one(push: tuple[Array, bytes]) -> None:
            client.push(*push)
            await_rank()

        return max(time_call(partial(rank_one, push), 1)[0].seconds for push in pushes[1:])

    ours, peer = both_sides(bench, False, pushes, slowest)
    job, size = "From a push to the rank at the client, slowest of 20", pushes[0][0].nbytes
    limits = {"the disk": seconds_to_sync(bench, size, size)}
    return Row(job, f"{SAMPLES:,} int16", "client", ours, "pyzmq, NumPy and SCALib", peer, limits=limits)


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


def spread_ours(bench: Bench, count: int) -> Timing:
    stages, out = evaluation({"type": "simulator", "traces": 1000}, count), bench.folder / "spread"
    shutil.rmtree(out, ignore_errors=True)
    flags, _ = tcp_flags(bench, stages)
    start = time.perf_counter()
    with ExitStack() as stack:
        pids = [start_process(stack, "stage", name, *flags, "--state", out / "work") for name in stages]
        collector = spawn(stack, [BINARY, "collect", *flags, "--out", out])
        with watching([*pids, collector.pid], GLANCE) as peak:
            collector.wait()
            seconds = time.perf_counter() - start
    assert json.loads((out / "result.json").read_text())["lowest"]["log2_rank"] == 0
    return Timing(seconds, peak.bytes)


def spread_peer(count: int) -> Timing:
    port, (public, secret) = free_ports(1), zmq.curve_keypair()
    start = time.perf_counter()
    with ExitStack() as stack:
        analyst = start_peer(stack, "numpy_spread", "analyse", port, secret.decode())
        device = start_peer(stack, "numpy_spread", "device", port, public.decode(), count, 1000)
        with watching([analyst.pid, device.pid], GLANCE) as peak:
            answer, _ = analyst.communicate()
            seconds = time.perf_counter() - start
    assert json.loads(answer)["log2_rank"] == 0
    return Timing(seconds, peak.bytes)


def tcp_row(bench: Bench) -> Row:
    count = bench.about(300_000)
    ours, peer = (
        min(side(count), side(count), key=lambda timing: timing.seconds)
        for side in (partial(spread_ours, bench), spread_peer)
    )
    size = count * 16 * LENGTH * 4
    job = f"Simulate, profile and attack over CURVE: {size / ours.seconds / 1e6:.0f} MB/s of windows"
    shape, limits = f"{count:,} × 16 × {LENGTH} float32", {"CURVE": seconds_through_curve(size)}
    return Row(job, shape, "tcp", ours, "pyzmq and NumPy", peer, limits=limits)


def rows(bench: Bench) -> Iterator[Row]:
    for dtype, tcp in (("int16", False), ("float32", False), ("float64", False), ("int16", True)):
        yield from push_rows(bench, dtype, tcp)
    yield latency_row(bench)
    yield tcp_row(bench)
