"""Kills random processes at random moments, and expects the results of an undisturbed run.

FAULT_ROUNDS sets the rounds for each pipeline, and FAULT_SEED the draws.
"""

import json
import os
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from devices import pair, spiked, stages_for
from live_support import capture
from processes import Background, children, kill
from sidestream import Client
from support import KEY, simulated, write_pipeline

ROUNDS = int(os.environ.get("FAULT_ROUNDS", 2))
SEED = int(os.environ.get("FAULT_SEED", 1))

SHIFTED = {"shift": 4, "dtype": "int16", "noise": 6}
ALIGNER = {"type": "aligner", "inputs": ["clone", "victim"], "replicas": 2}
PIPELINES = {
    "replicas": {
        "stages": simulated(
            60_000,
            3000,
            clone={**SHIFTED, "replicas": 2},
            victim=SHIFTED,
            align={
                **ALIGNER,
                "steps": [{"reference": [40, 160], "search": [30, 170], "min_correlation": 0.1}],
            },
            pool={"inputs": ["align"], "replicas": 2},
            profile={"replicas": 2},
        )
    },
    "mlp": {"stages": simulated(1000, 100, profile={"model": "mlp", "mlp": {"epochs": 8}})},
    "aes256": {
        "cipher": "aes256",
        "stages": simulated(
            4000, 40, victim={"key": KEY * 2}, attack={"replicas": 2}, rank={"callback": "attack"}
        ),
    },
}


def outcome(job):
    """All that a run found: its result, but for how it got there, and the files of its stages."""
    job.finish()
    result = json.loads((job.out / "result.json").read_text())
    for stage in result["stages"].values():
        stage.pop("resumption", None)
        stage.pop("restarts")
    files = {
        str(path.relative_to(job.out)): path.read_bytes()
        for name in result["stages"]
        for path in (job.out / name).glob("*")
    }
    return result, files


def disturb(start, draw, seconds):
    """Starts a run and kills parts of it. Returns the last incarnation and the number of kills."""
    job, kills = start(), 0
    for _ in range(draw.randint(1, 5)):
        time.sleep(draw.uniform(0, 0.45 * seconds))
        stages = children(job.process.pid)
        if job.process.poll() is not None or not stages:
            continue
        kills += 1
        if draw.random() < 0.25:
            job.process.kill()
            job.process.wait()
            job = start()
        else:
            for pid in draw.sample(stages, min(len(stages), draw.choice([1, 1, 3]))):
                kill(pid)
    return job, kills


def check_rounds(name, path, meanwhile=lambda: None):
    """`meanwhile` runs beside each run, from its start."""
    out, pool = path.parent / "out", ThreadPoolExecutor(1)
    started, beside = time.monotonic(), pool.submit(meanwhile)
    with Background(path, out) as job:
        expected = outcome(job)
    seconds, total = time.monotonic() - started, 0

    for round_number in range(ROUNDS):
        beside.result()
        shutil.rmtree(out)
        draw, beside = random.Random(f"{SEED} {name} {round_number}"), pool.submit(meanwhile)
        # Committing all the time makes kills land inside commits, and resumes start from them.
        env = {"SIDESTREAM_COMMIT_SECONDS": "0"} if round_number % 4 != 3 else {}
        job, kills = disturb(lambda env=env: Background(path, out, env=env), draw, seconds)
        with job:
            result, files = outcome(job)
        assert result == expected[0], f"round {round_number}"
        assert [n for n in {*files, *expected[1]} if files.get(n) != expected[1].get(n)] == []
        total += kills
    beside.result()
    print(f"{name}: {ROUNDS} rounds, {total} kills")


@pytest.mark.parametrize("name", PIPELINES)
def test_kills_change_no_result(tmp_path, name):
    check_rounds(name, write_pipeline(tmp_path, **PIPELINES[name]))


def test_kills_change_no_result_where_samples_are_wild(tmp_path):
    clone, victim = (spiked(x, 40, 1000) for x in pair(1, 12_000, 1500, length=16))
    stages = stages_for(tmp_path, clone.part(0, 333), victim, refits=True)
    stages["more"] = {"role": "profiling", **clone.part(333, None).source(tmp_path, "more")}
    stages["pool"]["inputs"].append("more")
    check_rounds("wild", write_pipeline(tmp_path, stages))


def test_kills_during_live_pushes_change_no_result(lab):
    victim = capture(3000, seed=3, key=KEY, noise=400)

    def push():
        with Client(lab.sockets / "victim", timeout=60) as client:
            for first in range(0, 3000, 20):
                client.push(*victim[first : first + 20])
                time.sleep(0.002)

    check_rounds("live", write_pipeline(lab.folder, lab.stages(lab.listener(stop={"traces": 3000}))), push)
