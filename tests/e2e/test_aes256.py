"""AES-256 through whole pipelines, with the ranker calling the attacker back."""

import json

import numpy as np
import pytest
import yaml
from support import ROOT, SBOX, WEIGHT, evaluation, ingest, run, simulated

CASES = ROOT / "tests" / "cases" / "aes256"
EXPECTED = json.loads((CASES / "expected.json").read_text())
KEY = "603deb1015ca71be2b73aef0857d77811f352c073b6108d72d9810a30914dff4"  # FIPS 197, A.3


def stages(traces, **changes):
    made = simulated(500, traces, victim={"key": KEY}, profile={"refits": False}, attack={"curve": False})
    made["rank"] |= {"callback": "attack", "samples": 2048}
    for name, options in changes.items():
        made[name] |= options
    return made


@pytest.mark.parametrize("name", EXPECTED)
def test_cases_with_known_ranks(tmp_path, name):
    case = EXPECTED[name]
    files = {field: CASES / f"{name}.{field}.npy" for field in ("likelihoods", "plaintexts")}
    pipeline = {
        "victim": {"type": "ingest", "key": case["key"], **files},
        "attack": {"type": "attacker", "inputs": ["victim"], "curve": False},
        "rank": {"type": "ranker", "inputs": ["attack"], "callback": "attack"},
    }
    done = run(tmp_path, pipeline, cipher="aes256")
    final, joint = done.final(), done.final()["joint"]
    assert final["converged"] and final["log2_rank"] == pytest.approx(case["log2_rank"], abs=0.2)
    assert joint["log2_rank"] == pytest.approx(case["joint_log2_rank"], abs=0.6)
    assert done.result["lowest"]["log2_rank"] == min(final["log2_rank"], joint["log2_rank"])
    assert joint["converged"] != ("joint rank's interval" in str(done.stage("rank").get("notes")))


def test_the_example_shows_both_ranks_falling(tmp_path):
    pipeline = yaml.safe_load((ROOT / "examples" / "aes256.yaml").read_text())
    done = run(tmp_path, pipeline.pop("stages"), **pipeline)
    curve = done.stage("rank")["attacks"]["victim"]["curve"]
    first = next(point for point in curve if point["attack_traces"] == 1)
    assert first["log2_low"] > 240 and first["joint"]["log2_low"] > 240
    assert curve[-1]["log2_high"] == curve[-1]["joint"]["log2_high"] == 0


@pytest.mark.parametrize("model", ["pooled-template", "template", "stochastic", "correlation", "mlp"])
def test_every_model_finds_an_unknown_key(tmp_path, model):
    profile = {"model": model, "labels": "identity" if model == "stochastic" else "hamming-weight"}
    if model == "mlp":
        profile["mlp"] = {"epochs": 2}
    done = run(tmp_path, stages(400, victim={"known_key": False}, profile=profile), cipher="aes256")
    assert done.stage("attack")["attacks"]["victim"]["best_key"] == KEY
    assert done.scores().argmax(axis=1).astype("uint8").tobytes().hex() == KEY
    assert done.stage("rank")["attacks"]["victim"]["search"]["verified"]


def test_replicas_and_a_finished_attacker_give_the_same_answers(tmp_path):
    alone = run(tmp_path, stages(15), cipher="aes256").final()
    assert 60 < alone["log2_rank"] < 200
    assert run(tmp_path, stages(15, attack={"replicas": 3}), name="three", cipher="aes256").final() == alone

    run(tmp_path, stages(15, rank={"joint": False}), name="resumed", cipher="aes256")
    resumed = run(tmp_path, stages(15), name="resumed", cipher="aes256")
    assert "kept" in (resumed.folder / "logs" / "attack.log").read_text()
    assert resumed.final() == alone


def test_round_one_alone_is_a_partial_attack(tmp_path):
    done = run(tmp_path, stages(300, pool={"sboxes": list(range(16))}), cipher="aes256")
    assert done.final()["log2_rank"] == 0 and done.final()["bits_not_attacked"] == 128


def test_a_missing_window_counts_as_unknown_unless_round_two_gives_it_away(tmp_path):
    pool = {"sboxes": [s for s in range(32) if s not in (3, 20)]}
    done = run(tmp_path, stages(300, pool=pool), cipher="aes256")
    assert done.stage("attack")["attacks"]["victim"]["unknown_subkeys"] == [3, 20]
    assert done.final()["joint"]["log2_rank"] == pytest.approx(7, abs=0.1)


@pytest.mark.parametrize("traces", [1, 50, 400])
def test_one_plaintext_leaves_all_keys_with_the_same_weights_tied(tmp_path, traces):
    random = np.random.default_rng(traces)

    def capture(name, texts, keys):
        """A state of equal bytes passes through ShiftRows and MixColumns unchanged."""
        keys[:, :16] = keys[:, :1]
        first = SBOX[texts ^ keys[:, :16]]
        weights = WEIGHT[np.hstack([first, SBOX[first ^ keys[:, 16:]]])]
        samples = (weights + random.normal(0, 0.1, weights.shape)).astype(np.float32)
        return ingest(tmp_path, name, samples, plaintexts=np.tile(texts, 16), keys=keys), weights[0]

    texts, keys = random.integers(0, 256, (500, 1), np.uint8), random.integers(0, 256, (500, 32), np.uint8)
    clone, _ = capture("clone", texts, keys)
    victim, weights = capture("victim", texts[[0] * traces], keys[[0] * traces])
    changes = {"profile": {"labels": "hamming-weight"}, "rank": {"callback": "attack"}}
    pipeline = evaluation(clone, victim, {"start": 0, "stride": 1, "length": 1}, **changes)
    final = run(tmp_path, pipeline, cipher="aes256").final()
    half_of_the_ties = np.log2(np.bincount(WEIGHT)[weights]).sum() - 1
    assert final["log2_rank"] == pytest.approx(half_of_the_ties, abs=0.05)
    assert final["joint"]["log2_rank"] == pytest.approx(half_of_the_ties, abs=0.05)
