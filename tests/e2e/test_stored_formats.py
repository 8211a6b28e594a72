"""What a release stored opens whole in every later one. Add an archive for each release; never change one."""

import json
import shutil
import tarfile

import numpy as np
import pytest
from support import ROOT, sidestream

ARCHIVES = sorted((ROOT / "tests/cases/stored").glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def folder(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path)
    return tmp_path


def rerun(folder, *arguments):
    return json.loads(sidestream("run", "pipeline.yaml", "--json", *arguments, cwd=folder).stdout)


def test_a_run_folder_keeps_all_its_work(folder):
    before = json.loads((folder / "run/result.json").read_text())
    after = rerun(folder, "--out", "run")
    assert [after["stages"][name]["resumption"] for name in ("profile", "attack", "rank")] == ["kept"] * 3
    assert after["stages"]["rank"]["attacks"] == before["stages"]["rank"]["attacks"]


def test_a_saved_model_gives_the_same_scores(folder):
    shutil.copy(folder / "run/profile/model.profile", folder)
    rerun(folder, "--out", "again", "--set", "profile={type: saved-model, path: model.profile}")
    scores = [np.load(folder / name / "attack/victim.scores.npy") for name in ("run", "again")]
    np.testing.assert_allclose(*scores, rtol=1e-4, atol=1e-3)
