"""What a release stored opens whole in every later one. Add an archive for each release; never change one."""

import json
import shutil
import tarfile

import numpy as np
import pytest
from sidestream import Client
from support import ROOT, ingest, run, sidestream


def archives(kind):
    """A fixture that unpacks each release's archive of one kind."""

    @pytest.fixture(params=sorted(ROOT.glob(f"tests/cases/stored/*[0-9]{kind}.tar.xz")), ids=lambda x: x.name)
    def unpacked(request, tmp_path):
        with tarfile.open(request.param) as archive:
            archive.extractall(tmp_path)
        return tmp_path

    return unpacked


folder, spool, study = archives(""), archives("-spool"), archives("-study")
killed, network = archives("-killed"), archives("-network")


def rerun(folder, *arguments):
    return json.loads(sidestream("run", "pipeline.yaml", "--json", *arguments, cwd=folder).stdout)


def test_a_run_folder_keeps_all_its_work(folder):
    before = json.loads((folder / "run/result.json").read_text())
    after = rerun(folder, "--out", "run")
    assert [after["stages"][name]["resumption"] for name in ("profile", "attack", "rank")] == ["kept"] * 3
    assert after["stages"]["rank"]["attacks"] == before["stages"]["rank"]["attacks"]
    flagged = any("another release" in note for note in after["stages"]["rank"].get("notes", []))
    assert flagged == (before["version"] != after["version"])


def test_a_saved_model_gives_the_same_scores(folder):
    shutil.copy(folder / "run/profile/model.profile", folder)
    rerun(folder, "--out", "again", "--set", "profile={type: saved-model, path: model.profile}")
    scores = [np.load(folder / name / "attack/victim.scores.npy") for name in ("run", "again")]
    np.testing.assert_allclose(*scores, rtol=1e-4, atol=1e-3)


def test_a_saved_network_gives_the_same_scores(network):
    rerun(network, "--out", "again")
    scores = [np.load(network / name) for name in ("victim.scores.npy", "again/attack/victim.scores.npy")]
    np.testing.assert_allclose(*scores, rtol=1e-4, atol=1e-3)


def test_a_profiler_of_many_windows_that_was_killed_ends_as_a_fresh_one(killed):
    resumed = rerun(killed, "--out", "run")["stages"]["profile"]
    assert resumed["resumption"].startswith("resumed") and resumed["profiling_traces"] == 100_000
    rerun(killed, "--out", "again")
    scores = [np.load(killed / name / "attack/victim.scores.npy") for name in ("run", "again")]
    np.testing.assert_allclose(*scores, rtol=1e-4, atol=1e-3)


def test_a_spool_keeps_its_traces_and_takes_more(spool, lab):
    """Two clients had pushed the first 40 traces when the run was killed."""
    pushed, address = np.load(spool / "pushed.npz"), lab.sockets / "victim"
    lab.out = spool / "run"
    lab.process = lab.spawn(
        "run", spool / "pipeline.yaml", "--out", lab.out, f"--set=victim.listen={address}"
    )
    with Client(address, timeout=30) as client:
        client.push(*(pushed[name][40:] for name in ("traces", "plaintexts", "keys")))
        client.finish()
    assert lab.wait().stage("victim")["traces"] == 50
    for name, file in [("traces", "saved"), ("plaintexts", "saved.plaintexts"), ("keys", "saved.keys")]:
        np.testing.assert_array_equal(np.load(spool / f"{file}.npy"), pushed[name])


def test_a_study_keeps_its_fits_and_their_times(study):
    before = json.loads((study / "study/result.json").read_text())["study"]["profilers"]["profile"]
    done = sidestream("study", "pooling", "pipeline.yaml", "--out", "study", "--json", cwd=study)
    after = json.loads(done.stdout)["study"]["profilers"]["profile"]
    for old, new in zip(before["points"], after["points"], strict=True):
        assert new["profiling_traces"] == old["profiling_traces"] and new["seconds"] >= 0.999 * old["seconds"]
        np.testing.assert_allclose(new["log2_guessing_entropy"], old["log2_guessing_entropy"], atol=0.02)
    results = [json.loads(path.read_text()) for path in study.glob("study/runs/profile/*/result.json")]
    assert [result["stages"]["profile"]["resumption"] for result in results] == ["kept"] * len(
        before["points"]
    )


def test_an_ets_export_removes_what_the_first_release_left_of_it(tmp_path):
    for part in "traces", "whole":
        (tmp_path / f".saved.ets.{part}").write_bytes(bytes(1000))
    save = {"type": "export", "inputs": ["device"], "path": "saved.ets"}
    run(tmp_path, {"device": ingest(tmp_path, "device", np.ones((5, 20), np.int8)), "save": save})
    assert [path.name for path in tmp_path.iterdir() if "saved" in path.name] == ["saved.ets"]
