"""What the tests of live acquisition and of several machines share."""

import json
import random
import socket
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import zmq
from support import (
    BINARY,
    KEY,
    SBOX,
    WEIGHT,
    Run,
    evaluation,
    ingest,
    key_bytes,
    run,
    sidestream,
    write_pipeline,
)

WINDOWS = {"start": 0, "stride": 3, "length": 3}


@dataclass
class Capture:
    traces: np.ndarray
    plaintexts: np.ndarray
    keys: np.ndarray

    def __getitem__(self, rows):
        return self.traces[rows], self.plaintexts[rows], self.keys[rows]

    def files(self, folder, name, rows=slice(None)):
        traces, plaintexts, keys = self[rows]
        return ingest(folder, name, traces, plaintexts=plaintexts, keys=keys)


def capture(count, seed, key=None, noise=30):
    source = np.random.default_rng(seed)
    plaintexts, keys = source.integers(0, 256, (2, count, 16), np.uint8)
    if key:
        keys[:] = key_bytes(key)
    traces = source.normal(0, noise, (count, 48))
    traces[:, 1::3] += 8 * WEIGHT[SBOX[plaintexts ^ keys]]
    return Capture(traces.astype(np.int16), plaintexts, keys)


CLONE, VICTIM = capture(2000, seed=1), capture(60, seed=2, key=KEY)


class Lab:
    """A folder, a short path for sockets, and a run in the background."""

    def __init__(self, folder, stack):
        self.folder, self.out, self.stack = folder, folder / "live.run", stack
        self.sockets = Path(stack.enter_context(tempfile.TemporaryDirectory()))

    def listener(self, name="victim", **options):
        return {"type": "ingest", "listen": self.sockets / name, **options}

    def stages(self, victim, clone=None, **changes):
        return evaluation(clone or CLONE.files(self.folder, "clone"), victim, WINDOWS, **changes)

    def spawn(self, *arguments):
        process = self.stack.enter_context(
            subprocess.Popen([BINARY, *map(str, arguments)], stderr=subprocess.PIPE, text=True)
        )
        self.stack.callback(process.kill)
        return process

    def start(self, stages, *arguments):
        self.process = self.spawn(
            "run", write_pipeline(self.folder, stages, "live"), "--out", self.out, *arguments
        )

    def status(self, stage):
        if not (self.out / "result.json").exists():
            return {}
        return json.loads(sidestream("status", self.out, "--json").stdout)["stages"].get(stage, {})

    def wait(self, status=0):
        _, said = self.process.communicate(timeout=60)
        assert self.process.returncode == status, said
        return Run(self.out, json.loads((self.out / "result.json").read_text()), said)

    def assert_same_as_files(self, live, victim=VICTIM, rows=slice(None)):
        filed = run(self.folder, self.stages(victim.files(self.folder, "filed", rows)), name="filed")
        assert live.result["status"] == "complete"
        assert live.final() == filed.final()
        assert np.array_equal(live.scores(), filed.scores())


@pytest.fixture
def lab(tmp_path):
    with ExitStack() as stack:
        yield Lab(tmp_path, stack)


def free_ports(count=1):
    """The first of some ports in a row that nothing listens on, below those of outgoing connections."""
    while True:
        first = random.SystemRandom().randrange(12000, 30000)
        with ExitStack() as stack, suppress(OSError):
            for port in range(first, first + count):
                stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return first


def dealer(stack, address, keys=None, server=None):
    """A bare socket, with the pair in one key file and the public key of another."""
    end = stack.enter_context(zmq.Context.instance().socket(zmq.DEALER))
    end.linger = 0
    if keys:
        own = json.loads(keys.read_text())
        end.curve_secretkey, end.curve_publickey = own["secret"].encode(), own["public"].encode()
        end.curve_serverkey = json.loads(server.read_text())["public"].encode()
    end.connect(address)
    return end
