"""Restarts, resumes, damaged state and a full disk."""

import os
import re
import resource
import signal

import numpy as np
import pytest
from processes import Background, children, kill
from support import KEY, ingest, refusal, run, sidestream, simulated, wait_until, write_pipeline


def fates(done):
    """What became of each stage's stored work."""
    return {
        name: stage["resumption"].split(",")[0]
        for name, stage in done.result["stages"].items()
        if "resumption" in stage
    }


@pytest.mark.parametrize(
    "change, kept",
    [
        ("rank.bits=0.3", {"profile", "attack"}),
        ("victim.traces=20", {"profile"}),
        ("profile.labels=hamming-weight", set()),
        ("pool.windows.length=40", set()),
        ("seed=2", set()),
        ("clone.replicas=2", {"profile", "attack", "rank"}),
    ],
)
def test_a_changed_pipeline_keeps_only_valid_work_and_says_which(tmp_path, change, kept):
    run(tmp_path, simulated())
    resumed = run(tmp_path, simulated(), "--set", change)
    assert fates(resumed) == {
        name: "kept" if name in kept else "recomputed" for name in ("profile", "attack", "rank")
    }
    assert set(re.findall(r"stage '(\w+)': kept", resumed.stderr)) == kept
    fresh = run(tmp_path, simulated(), "--set", change, name="fresh")
    assert np.array_equal(resumed.scores(), fresh.scores()) and resumed.final() == fresh.final()
    assert resumed.stage("clone")["traces_used"] == 2000


def test_a_changed_input_file_is_noticed(tmp_path):
    def with_victim(seed):
        random = np.random.default_rng(seed)
        traces, texts = random.normal(size=(20, 1700)), random.integers(0, 256, (20, 16), np.uint8)
        return {**simulated(), "victim": ingest(tmp_path, "victim", traces, plaintexts=texts, key=KEY)}

    before = run(tmp_path, with_victim(1)).scores()
    after = run(tmp_path, with_victim(2))
    assert fates(after) == {"profile": "kept", "attack": "recomputed", "rank": "recomputed"}
    assert not np.array_equal(before, after.scores())


@pytest.mark.parametrize("crash", [False, True])
def test_a_file_that_changes_during_the_run_stops_it(tmp_path, crash):
    traces, texts = np.ones((20, 1700)), np.zeros((20, 16), np.uint8)
    victim = ingest(tmp_path, "victim", traces, plaintexts=texts, key=KEY)
    path = write_pipeline(tmp_path, {**simulated(10**10), "victim": victim})
    with Background(path, tmp_path / "out") as job:
        wait_until(lambda: job.stage("rank").get("state") == "running")
        source = job.pid("victim")
        if crash:
            kill(source, signal.SIGSTOP)
        np.save(tmp_path / "new.npy", 2 * traces)
        os.replace(tmp_path / "new.npy", victim["path"])
        if crash:
            kill(source)
        error = job.finish(status=2, seconds=60)["error"]
    assert "stage 'victim'" in error and "changed during the run" in error


def test_a_count_of_points_is_not_taken_for_a_list_of_one(tmp_path):
    run(tmp_path, simulated(profile={"pois": 3}))
    assert fates(run(tmp_path, simulated(profile={"pois": [3]})))["profile"] == "recomputed"


@pytest.mark.parametrize("replaced", [False, True])
def test_an_export_that_is_gone_is_written_again_and_other_work_kept(tmp_path, replaced):
    out = tmp_path / "saved.npy"
    stages = simulated(save={"type": "export", "inputs": ["victim"], "path": out})
    run(tmp_path, stages)
    written = out.read_bytes()
    out.unlink()
    if replaced:
        run(tmp_path, stages, name="other", seed=2)
    again = run(tmp_path, stages)
    assert fates(again) == {"profile": "kept", "attack": "kept", "rank": "kept", "save": "recomputed"}
    assert out.read_bytes() == written and again.stage("save")["traces_in"] == 30


def test_a_saved_model_is_not_cleared_from_under_the_run_that_reads_it(tmp_path):
    model = run(tmp_path, simulated()).folder / "profile/model.profile"
    stages = {**simulated(), "profile": {"type": "saved-model", "path": model}}
    assert "choose another --out" in refusal(tmp_path, stages) and model.exists()


def test_files_of_a_removed_stage_go_with_it(tmp_path):
    stages = simulated()
    folder = run(tmp_path, stages).folder
    stages["second"] = stages.pop("attack")
    stages["rank"]["inputs"] = ["second"]
    run(tmp_path, stages)
    assert (folder / "second/victim.scores.npy").exists() and not (folder / "attack").exists()


@pytest.mark.parametrize("damage", ["cut", "flipped", "header"])
def test_damaged_state_is_named_and_recomputed(tmp_path, damage):
    first = run(tmp_path, simulated())
    scores = first.scores()
    state = first.folder / "state/profile.stage/state.lmdb"
    data = bytearray(state.read_bytes())
    if damage == "cut":
        del data[len(data) // 2 :]
    for at in {"cut": [], "flipped": range(20_000, len(data), 5001), "header": range(64)}[damage]:
        data[at] ^= 0xFF
    state.write_bytes(data)
    again = run(tmp_path, simulated())
    assert f"{state} was damaged" in again.stderr
    assert np.array_equal(again.scores(), scores) and again.final() == first.final()


def test_a_full_disk_is_an_error_that_the_run_resumes_from(tmp_path):
    def leave_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    path, out = write_pipeline(tmp_path, simulated()), tmp_path / "pipeline.run"
    failed = sidestream("run", path, "--out", out, status=1, preexec_fn=leave_little_room)
    assert "cannot write" in failed.stderr and "restarting" not in failed.stderr
    assert run(tmp_path, simulated()).final() == run(tmp_path, simulated(), name="fresh").final()


def test_a_resume_starts_from_the_last_checkpoint(tmp_path):
    path, often = write_pipeline(tmp_path, simulated(10**10)), {"SIDESTREAM_COMMIT_SECONDS": "0"}
    with Background(path, tmp_path / "out", env=often) as job:
        committed = wait_until(
            lambda: job.stage("profile").get("traces", 0) > 50_000 and job.stage("profile")["traces"]
        )
        wait_until(lambda: job.stage("profile")["traces"] > committed)
    with Background(path, tmp_path / "out") as job:
        wait_until(lambda: "stage 'profile': resumed from its last checkpoint" in job.log.read_text())
        assert wait_until(lambda: job.stage("profile").get("traces")) >= committed


def test_a_stage_that_hangs_is_restarted(tmp_path):
    with Background(write_pipeline(tmp_path, simulated(10**10)), tmp_path / "out") as job:
        kill(job.pid("clone"), signal.SIGSTOP)
        wait_until(lambda: job.stage("clone").get("restarts") == 1)
        stalled = job.stage("profile")["traces"]
        wait_until(lambda: job.stage("profile")["traces"] > stalled + 50_000)
        assert "stage 'clone' stopped answering" in job.log.read_text()


def test_a_stage_that_keeps_dying_is_given_up_on(tmp_path):
    with Background(write_pipeline(tmp_path, simulated(10**10)), tmp_path / "out") as job:
        job.pid("clone")
        others = set(children(job.process.pid)) - {job.pid("clone")}

        def kill_each_successor():
            for pid in set(children(job.process.pid)) - others:
                kill(pid)
            return job.process.poll() is not None

        wait_until(kill_each_successor)
        result = job.finish(status=1)
    assert result["status"] == "failed" and "stage 'clone' keeps failing" in result["error"]
