"""The orchestrator: what a run shows and leaves, and how it ends."""

import os
import pty
import signal
import stat
import subprocess

import numpy as np
import pytest
from processes import Background, alive, children
from support import (
    BINARY,
    KEY,
    ROOT,
    WINDOWS,
    ingest,
    logs,
    refusal,
    run,
    sidestream,
    simulated,
    wait_until,
    write_pipeline,
)


def endless(folder):
    return write_pipeline(folder, simulated(10**10))


def test_the_example_shows_the_rank_falling(tmp_path):
    summary = sidestream("run", ROOT / "pipeline.yaml", "--set", "clone.traces=20000", cwd=tmp_path).stdout
    assert "20,000 read, 20,000 used" in summary and "Verdict" in summary and "  Byte   0   1" in summary
    line = next(line for line in summary.splitlines() if "  log2 rank" in line)
    ranks = [float(word) for word in line.split()[2:]]
    assert ranks[0] > 100 and ranks[-1] < 10
    assert (tmp_path / "runs/pipeline/result.json").exists()


def test_the_folder_is_private_and_keys_stay_out_of_logs_and_summaries(tmp_path):
    done = run(tmp_path, simulated(victim_traces=300))
    assert done.stage("attack")["attacks"]["victim"]["best_key"] == KEY
    assert stat.S_IMODE(done.folder.stat().st_mode) == 0o700
    assert stat.S_IMODE((done.folder / "pipeline.yaml").stat().st_mode) == 0o600
    shown = done.stderr + logs(done.folder) + sidestream("status", done.folder).stdout
    assert "Verdict" in shown and KEY not in shown + (done.folder / "report.html").read_text()


def test_the_stored_pipeline_runs_as_it_is_and_keeps_the_work(tmp_path):
    done = run(tmp_path, simulated())
    again = sidestream("run", done.folder / "pipeline.yaml", "--out", done.folder)
    assert again.stderr.count(": kept") == 3


def test_several_attacks_and_models_fan_out_and_in(tmp_path):
    stages = simulated(
        other={"type": "simulator", "role": "attack", "traces": 8},
        pool={"inputs": ["clone", "victim", "other"]},
        weights={"type": "profiler", "inputs": ["pool"], "labels": "hamming-weight"},
        attack2={"type": "attacker", "inputs": ["pool", "weights"]},
        rank2={"type": "ranker", "inputs": ["attack2"]},
    )
    both, alone = run(tmp_path, stages), run(tmp_path, simulated(), name="alone")
    assert np.array_equal(both.scores(), alone.scores()) and both.final() == alone.final()
    finals = {(r, s): both.final(s, r)["log2_rank"] for r in ("rank", "rank2") for s in ("victim", "other")}
    lowest = both.result["lowest"]
    assert lowest["log2_rank"] == min(finals.values()) == finals[lowest["stage"], lowest["attack"]]
    assert both.stage("pool")["traces_in"] == 2038  # not once for each reader


def test_the_ledger_accounts_for_every_trace(tmp_path):
    random = np.random.default_rng(1)
    traces = random.normal(size=(500, 1700)).astype(np.float32)
    traces[[3, 400]] = 0
    traces[77, 120] = traces[78, 0] = np.nan  # sample 0 is in no window
    traces[100:105, 130] = np.inf
    texts, keys = random.integers(0, 256, (2, 500, 16), np.uint8)
    stages = simulated()
    stages["clone"] = {"role": "profiling", **ingest(tmp_path, "clone", traces, plaintexts=texts, keys=keys)}
    done = run(tmp_path, stages)
    clone = done.stage("clone")
    assert [clone[name] for name in ("traces", "traces_in", "rejected", "traces_used")] == [500, 500, 3, 497]
    account = clone["sources"]["clone"]
    assert account["reasons"] == {"all samples are zero": 2, "a sample is not a number": 1}
    assert account["tallies"]["clipped samples"] == {"0": 5}
    assert done.stage("profile")["traces_in"] == done.final()["profiling_traces"] == 497


def test_a_partial_attack_says_so(tmp_path):
    done = run(tmp_path, simulated(victim_traces=300, pool={"sboxes": [2]}))
    assert done.result["lowest"]["bits_not_attacked"] == 120 and done.final()["subkeys"] == [2]
    assert "partial rank is 2^0.00" in sidestream("status", done.folder).stdout


def test_a_failed_stage_stops_the_run_with_its_message(tmp_path):
    message = refusal(tmp_path, simulated(pool={"windows": {**WINDOWS, "stride": 200}}))
    assert "stage 'pool': the window of S-box 15 is samples [3110, 3160)" in message
    assert "failed" in sidestream("status", tmp_path / "pipeline.run").stdout


def test_a_folder_of_other_files_is_never_overwritten(tmp_path):
    path = write_pipeline(tmp_path, simulated())
    before = path.read_text()
    assert "not a run's folder" in sidestream("run", path, "--out", tmp_path, status=2).stderr
    assert path.read_text() == before

    notes = run(tmp_path, simulated()).folder / "attack" / "notes.txt"
    notes.write_text("mine")
    run(tmp_path, simulated(), "--fresh")
    assert notes.read_text() == "mine"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_process_and_nothing_that_looks_complete(tmp_path, number):
    with Background(endless(tmp_path), tmp_path / "out") as job:
        wait_until(lambda: job.stage("profile").get("traces"))
        stages = children(job.process.pid)
        os.killpg(job.process.pid, number)  # as a terminal does
        result = job.finish(128 + number)
    assert len(stages) == 7 and not any(map(alive, stages))
    assert result["status"] == "interrupted" and result["lowest"] is None


def test_no_stage_outlives_a_killed_orchestrator_and_the_folder_is_locked_until_then(tmp_path):
    with Background(endless(tmp_path), tmp_path / "out") as job:
        job.pid("rank")
        assert job.status()["status"] == "running"
        assert "in use" in sidestream("run", endless(tmp_path), "--out", job.out, "--fresh", status=2).stderr
        stages = children(job.process.pid)
        job.process.kill()
        wait_until(lambda: not any(map(alive, stages)))
        wait_until(lambda: job.status()["status"] == "interrupted")


def test_progress_is_redrawn_on_a_terminal_and_plain_in_a_pipe(tmp_path):
    terminal, device = pty.openpty()
    command = [BINARY, "run", endless(tmp_path), "--out", tmp_path / "terminal"]
    with subprocess.Popen(command, stderr=device, env={**os.environ, "TERM": "xterm"}) as process:
        seen = []
        try:
            wait_until(lambda: seen.append(os.read(terminal, 9999)) or b"Rank so far" in b"".join(seen))
            wait_until(lambda: seen.append(os.read(terminal, 9999)) or b" left" in b"".join(seen))
        finally:
            process.kill()
    assert b"\033[K" in b"".join(seen) and b"of 10,000,000,000 traces" in b"".join(seen)

    with Background(endless(tmp_path), tmp_path / "piped") as job:
        wait_until(lambda: " left" in job.log.read_text())
        assert "\033" not in job.log.read_text()


def test_a_detached_run_finishes_by_itself_and_a_bad_file_is_still_refused(tmp_path):
    sidestream("run", write_pipeline(tmp_path, simulated(50_000)), "--out", tmp_path / "out", "--detach")
    wait_until(lambda: "Verdict" in sidestream("status", tmp_path / "out").stdout)

    stages = simulated()
    stages["victim"] = {"type": "ingest", "path": "absent.npy"}
    done = sidestream(
        "run", write_pipeline(tmp_path, stages), "--out", tmp_path / "bad", "--detach", status=2
    )
    assert "absent.npy" in done.stderr
