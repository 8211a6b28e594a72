"""What the tests of both engines share: a pipeline, and its result on one machine."""

import json
import subprocess

import numpy as np
from support import evaluation, run, sidestream

PROFILING_TRACES = 300_000


def command(*words, **options):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == 0, f"{words}: {done.stderr}"
    return done.stdout


def long_pipeline(**changes):
    """Takes some seconds, so that there is time to disturb it."""
    return evaluation(
        {"type": "simulator", "traces": PROFILING_TRACES, "noise": 6, "replicas": 2},
        {"type": "simulator", "traces": 30, "noise": 6},
        {"start": 110, "stride": 96, "length": 50},
        **changes,
    )


def profiled(folder):
    """How many traces the profiler has taken, as `sidestream status` tells it."""
    if not (folder / "result.json").exists():
        return 0
    status = json.loads(sidestream("status", folder, "--json").stdout)
    return status["stages"].get("profile", {}).get("traces_in", 0)


def assert_same_as_one_machine(folder, stages, scratch):
    alone = run(scratch, stages, name="alone")
    result = json.loads((folder / "result.json").read_text())
    assert result["status"] == "complete"
    assert result["stages"]["rank"]["attacks"]["victim"]["final"] == alone.final()
    assert np.array_equal(np.load(folder / "attack" / "victim.scores.npy"), alone.scores())
    return result
