"""`sidestream study pooling`, on small simulated devices."""

import csv
import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from support import SBOX, WEIGHT, evaluation, ingest, key_bytes, run, sidestream, wait_until, write_pipeline

WINDOWS = {"start": 10, "stride": 16, "length": 12}


def device(clone=1000, victim=1500, profile=(), **options):
    source = {"type": "simulator", "windows": WINDOWS, **options}
    return evaluation(
        {**source, "traces": clone}, {**source, "traces": victim}, WINDOWS, profile=dict(profile)
    )


def study(folder, stages, *arguments):
    done = sidestream(
        "study", "pooling", write_pipeline(folder, stages), "--out", folder / "study", "--json", *arguments
    )
    result = json.loads(done.stdout)
    assert result == json.loads((folder / "study/result.json").read_text())
    return result["study"]["profilers"]


def by_label(found):
    return {point["label"]: point for point in found["points"]}


def test_sboxes_that_leak_alike_gain_near_sixteen(tmp_path):
    stages = device()
    found = study(tmp_path, stages)["profile"]
    points = by_label(found)
    assert found["n_ori"] == 1000 and found["gain_traces"] >= 8 and not found["pooling_hurts"]
    assert points["PR_16"]["profiling_traces"] == found["n_min"] // 16
    assert points["PR_16"]["relative_effort"] < 1.3 and not points["nPR_4"]["matches"]
    missed = [x["profiling_traces"] for x in found["points"] if x["step"] == 2 and not x["matches"]]
    assert 7 / 8 * found["n_min"] <= max(missed) + 1 <= found["n_min"]

    # A point is an ordinary run with fewer traces.
    stages["clone"]["traces"] = points["PR_16"]["profiling_traces"]
    scores = tmp_path / f"study/runs/profile/pooled-{stages['clone']['traces']}/attack/victim.scores.npy"
    np.testing.assert_allclose(np.load(scores), run(tmp_path, stages, name="alone").scores())

    with open(tmp_path / "study/curves.csv") as file:
        curve = [float(row["log2_guessing_entropy"]) for row in csv.DictReader(file) if row["set"] == "PR_16"]
    np.testing.assert_allclose(curve, points["PR_16"]["log2_guessing_entropy"], atol=1e-4)
    assert "optimal)" in (tmp_path / "study/report.html").read_text()


def test_sboxes_that_leak_differently_make_pooling_hurt(tmp_path):
    done = sidestream(
        "study",
        "pooling",
        write_pipeline(tmp_path, device(400, 600, differences=0.8)),
        "--out",
        tmp_path / "study",
    )
    assert "none (hurts)" in done.stdout and "pooling hurts" in done.stdout and "effort" in done.stdout


def test_on_a_masked_device_the_network_gains_fourteen_and_templates_have_no_baseline(tmp_path):
    stages = device(
        12000,
        3000,
        {"model": "mlp", "labels": "hamming-weight", "mlp": {"epochs": 6, "layers": [20, 20]}},
        preset="masked",
    )
    stages["pool"]["sboxes"] = list(range(2, 16))
    stages["linear"] = {"type": "profiler", "inputs": ["pool"]}
    stages["attack2"] = {"type": "attacker", "inputs": ["pool", "linear"]}
    stages["rank2"] = {"type": "ranker", "inputs": ["attack2"]}
    found = study(tmp_path, stages)
    assert [x["ratio"] for x in found["profile"]["points"] if x["ratio"] and x["pooled"]] == [2, 4, 7, 14]
    assert found["profile"]["gain_traces"] in (7, 14)
    assert found["linear"]["gain_traces"] is None and "no baseline" in found["linear"]["verdict"]


def test_files_keep_their_range_and_a_second_study_reuses_the_fits(tmp_path):
    random = np.random.default_rng(1)
    plaintexts, keys = random.integers(0, 256, (2, 1500, 16), np.uint8)
    keys[:500] = key_bytes()
    traces = random.normal(WEIGHT[SBOX[plaintexts ^ keys]], 1.5).astype(np.float32)
    files = ingest(tmp_path, "all", traces, plaintexts=plaintexts, keys=keys)
    stages = evaluation(
        {**files, "range": [500, 1500]}, {**files, "range": [0, 500]}, {"start": 0, "stride": 1, "length": 1}
    )
    stages["pool"]["sboxes"] = [0, 1]
    first = study(tmp_path, stages)["profile"]
    assert (first["n_ori"], first["windows"]) == (1000, 2)
    assert "[500, 1000]" in (tmp_path / "study/runs/profile/unpooled-500/pipeline.yaml").read_text()
    for old, new in zip(first["points"], study(tmp_path, stages)["profile"]["points"], strict=True):
        assert new.pop("seconds") >= old.pop("seconds") * 0.999
        assert new == old


@pytest.mark.parametrize("profile", [{}, {"model": "template", "pois": 3}, {"pois": [1, 2], "replicas": 2}])
def test_sets_that_start_from_the_baselines_sums_equal_runs_of_their_own(tmp_path, profile):
    random = np.random.default_rng(2)
    plaintexts, keys = random.integers(0, 256, (2, 20_300, 16), np.uint8)
    keys[:300] = key_bytes()
    traces = random.normal(0, 2, (20_300, 80)).astype(np.float32)
    traces[:, [1, 41]] += WEIGHT[SBOX[plaintexts ^ keys]][:, :2]
    traces[::97, [2, 42]] = np.nan
    np.savez_compressed(tmp_path / "all.npz", traces=traces, plaintexts=plaintexts, keys=keys)
    files = {"type": "ingest", "path": "all.npz"}
    stages = evaluation(
        {**files, "range": [300, 20_300]},
        {**files, "range": [0, 300]},
        {"start": 0, "stride": 40, "length": 40},
        pool={"sboxes": [0, 1]},
        profile={"labels": "hamming-weight", **profile},
    )
    study(tmp_path, stages)
    for name in ("pooled-20000", "unpooled-10000", "unpooled-5000"):
        kept, alone = tmp_path / "study/runs/profile" / name, tmp_path / name
        result = json.loads(sidestream("run", kept / "pipeline.yaml", "--out", alone, "--json").stdout)
        assert result["stages"]["clone"]["rejected"] > 50
        assert result["stages"] == json.loads((kept / "result.json").read_text())["stages"]
        assert (kept / "profile/model.profile").read_bytes() == (alone / "profile/model.profile").read_bytes()
    assert os.listdir(tmp_path / "study/state") == ["lock"]


def test_a_set_of_products_is_centred_on_its_own_means(tmp_path):
    random = np.random.default_rng(3)
    plaintexts, keys, masks = random.integers(0, 256, (3, 4300, 16), np.uint8)
    keys[:300] = key_bytes()
    traces = random.normal(0, 0.5, (4300, 8))
    traces[:, [0, 4]] += WEIGHT[masks][:, :2]
    traces[:, [2, 6]] += WEIGHT[SBOX[plaintexts ^ keys] ^ masks][:, :2]
    files = ingest(tmp_path, "all", traces, plaintexts=plaintexts, keys=keys)
    stages = evaluation(
        {**files, "range": [300, 4300]},
        {**files, "range": [0, 300]},
        {"start": 0, "stride": 4, "length": 4},
        pairs={
            "type": "transform",
            "inputs": ["clone", "victim"],
            "products": [{"first": [0, 2], "second": [2, 4], "at": [0, 4]}],
        },
        pool={"inputs": ["pairs"], "sboxes": [0, 1]},
        profile={"labels": "hamming-weight"},
    )
    study(tmp_path, stages)
    kept, alone = tmp_path / "study/runs/profile/unpooled-2000", tmp_path / "alone"
    sidestream("run", kept / "pipeline.yaml", "--out", alone)
    assert (kept / "profile/model.profile").read_bytes() == (alone / "profile/model.profile").read_bytes()


def test_two_ratios_may_leave_the_same_traces(tmp_path):
    found = study(tmp_path, device(12, 300, {"model": "stochastic"}, noise=0.01))["profile"]
    assert [x["profiling_traces"] for x in found["points"] if x["ratio"]] == [6, 6, 3, 3, 1, 1, 1, 1]
    assert "only one usable" in found["points"][-1]["failure"]


def test_a_study_outlives_a_killed_set_and_resumes_after_a_signal(lab):
    stages = device(
        400, 300, {"model": "mlp", "labels": "hamming-weight", "mlp": {"epochs": 200, "layers": 8}}
    )
    stages["pool"]["sboxes"] = [0, 1]
    process = lab.spawn("study", "pooling", write_pipeline(lab.folder, stages), "--out", lab.folder / "study")
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    os.kill(int(wait_until(lambda: children.read_text().split())[0]), signal.SIGKILL)
    assert "step 1" in process.stderr.readline()
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM and "resumes" in process.stderr.read()
    resumed = study(lab.folder, stages)["profile"]["points"]
    whole = study(lab.folder, stages, "--fresh")["profile"]["points"]
    assert [x["log2_guessing_entropy"] for x in resumed] == [x["log2_guessing_entropy"] for x in whole]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda stages: stages.pop("rank"), "never ranked"),
        (lambda stages: stages["victim"].update(known_key=False), "known key"),
        (lambda stages: stages["pool"].update(sboxes=[3]), "nothing to pool"),
    ],
)
def test_a_pipeline_that_cannot_be_studied_is_refused(tmp_path, change, words):
    stages = device(200, 50)
    change(stages)
    out = tmp_path / "study"
    assert (
        words
        in sidestream("study", "pooling", write_pipeline(tmp_path, stages), "--out", out, status=2).stderr
    )
    assert not (out / "report.html").exists()
