"""Runs in the background, and their processes."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

from support import BINARY, sidestream, wait_until


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except OSError:
        return False


def children(pid):
    try:
        return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    except OSError:
        return []


def kill(pid, number=signal.SIGKILL):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


class Background:
    """`sidestream run`, in a process group of its own, which ends with the `with` block."""

    def __init__(self, pipeline, out, *arguments, env=None):
        self.out = Path(out)
        self.log = Path(f"{out}.stderr")
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [BINARY, "run", pipeline, "--out", out, *arguments],
                stdout=subprocess.DEVNULL,
                stderr=log,
                env={**os.environ, **(env or {})},
                start_new_session=True,
            )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def status(self):
        if not (self.out / "result.json").exists():
            return {"stages": {}}
        return json.loads(sidestream("status", self.out, "--json").stdout)

    def stage(self, name):
        return self.status()["stages"].get(name, {})

    def pid(self, name):
        return wait_until(lambda: [pid for pid in self.stage(name).get("pids", []) if alive(pid)])[0]

    def finish(self, status=0, seconds=300):
        assert self.process.wait(seconds) == status, self.log.read_text()
        return self.status()
