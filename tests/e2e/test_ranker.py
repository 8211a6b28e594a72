"""The ranker in a pipeline: curves, partial keys, long keys and unknown keys."""

import csv
import json

import numpy as np
import pytest
from devices import pair, stages_for
from support import KEY, SBOX, evaluation, key_bytes, refusal, run, sidestream

WINDOWS = {"start": 10, "stride": 8, "length": 8}


def simulated(attack_traces, windows=WINDOWS, device=None, victim=None, **changes):
    source = {"type": "simulator", "samples": 150, "windows": WINDOWS, **(device or {})}
    victim = {**source, "traces": attack_traces, "key": KEY, **(victim or {})}
    return evaluation({**source, "traces": 2000}, victim, windows, **changes)


def test_the_curve_falls_and_crosses_the_threshold(tmp_path):
    done = run(tmp_path, simulated(400, rank={"threshold": 40}))
    attack = done.stage("rank")["attacks"]["victim"]
    final = attack["final"]
    assert attack["latest"] == final and final["log2_rank"] == 0 and final["byte_ranks"] == [1] * 16
    by_traces = {p["attack_traces"]: p["log2_rank"] for p in attack["curve"] if p["profiling_traces"] == 2000}
    needed = attack["threshold"]["attack_traces"]
    assert by_traces[min(by_traces)] > 100 and by_traces[max(n for n in by_traces if n < needed)] >= 40
    assert all(rank < 40 for n, rank in by_traces.items() if n >= needed)
    rows = list(csv.DictReader((done.folder / "rank" / "victim.curve.csv").read_text().splitlines()))
    assert [float(row["log2_rank"]) for row in rows] == pytest.approx(
        [p["log2_rank"] for p in attack["curve"]], abs=1e-4
    )


def test_two_attacked_bytes_are_ranked_alone(tmp_path):
    done = run(tmp_path, simulated(3, windows={"starts": [26, 50], "length": 8}, pool={"sboxes": [2, 5]}))
    final, key = done.final(), key_bytes()
    sums = np.add.outer(*done.scores())
    assert (final["subkeys"], final["bits_not_attacked"]) == ([2, 5], 112)
    assert final["better"] == (sums > sums[key[2], key[5]]).sum()


def test_each_source_has_its_own_key_and_a_wrong_one_is_flagged(tmp_path):
    random = np.random.default_rng(1)
    texts = random.integers(0, 256, (4, 16), np.uint8)
    likelihoods = random.normal(size=(4, 16, 256))
    np.put_along_axis(likelihoods, SBOX[texts ^ key_bytes()][..., None], 9, axis=2)
    np.save(tmp_path / "texts.npy", texts)
    stages = {"attack": {"type": "attacker", "inputs": ["right", "negated"]}}
    for name, table in [("right", likelihoods), ("negated", -likelihoods)]:
        np.save(tmp_path / f"{name}.npy", table)
        stages[name] = {"type": "ingest", "likelihoods": f"{name}.npy", "plaintexts": "texts.npy", "key": KEY}
    done = run(tmp_path, {**stages, "rank": {"type": "ranker", "inputs": ["attack"]}})
    assert done.final("right")["log2_rank"] == 0 and "flag" not in done.final("right")
    assert done.final("negated")["log2_rank"] == 128 and done.final("negated")["flag"] == "below-median"
    assert any("'negated'" in note and "probably wrong" in note for note in done.stage("rank")["notes"])


def test_a_budget_that_runs_out_is_noted(tmp_path):
    done = run(tmp_path, simulated(5, rank={"samples": 100, "method": "mc", "bootstrap": True}))
    assert not done.final()["converged"] and done.final()["samples"] == 100 and "bootstrap" in done.final()
    assert any("budget ran out" in note for note in done.stage("rank")["notes"])


def test_a_key_of_2048_bytes_lies_within_certain_bounds(tmp_path):
    key = np.random.default_rng(1).bytes(2048).hex()
    source = {"type": "simulator", "key_bytes": 2048}
    windows = {"start": 16, "stride": 4, "length": 4}
    stages = evaluation({**source, "traces": 20}, {**source, "traces": 2, "key": key}, windows)
    done = run(tmp_path, stages, cipher="key-load")
    flags = ["--key", key, "--method", "histogram", "--bits", 8, "--json"]
    bounds = json.loads(sidestream("rank", done.folder / "attack" / "victim.scores.npy", *flags).stdout)
    assert 1024 < bounds["log2_low"] < done.final()["log2_rank"] < bounds["log2_high"] < 15000


@pytest.mark.parametrize("target", ["sbox-output", "last-round"])
def test_an_unknown_key_is_found_at_its_rank(tmp_path, target):
    curve = run(tmp_path, simulated(200), target=target).stage("rank")["attacks"]["victim"]["curve"]
    point = next(p for p in curve if p["profiling_traces"] == 2000 and p["log2_rank"] < 23)
    stages = simulated(point["attack_traces"], victim={"known_key": False})
    done = run(tmp_path, stages, name="unknown", target=target)
    attack = done.stage("rank")["attacks"]["victim"]
    assert "final" not in attack and done.result["lowest"] is None and KEY not in done.stderr
    assert attack["search"]["verified"] and attack["search"]["found_key"] == KEY
    assert attack["search"]["log2_position"] == pytest.approx(point["log2_rank"], abs=0.1)


def test_a_key_out_of_reach_is_said_to_be_unverified(tmp_path):
    done = run(tmp_path, simulated(2, victim={"known_key": False}, rank={"enumerate": 12}))
    search = done.stage("rank")["attacks"]["victim"]["search"]
    assert not search["verified"] and search["tried"] == 4096 and "enumerate" in search["reason"]


@pytest.mark.parametrize(
    "cipher, rank, words",
    [
        ("aes256", {}, "add 'callback: attack'"),
        ("aes256", {"callback": "profile"}, "write 'callback: attack'"),
        ("aes128", {"callback": "attack"}, "only for 'cipher: aes256'"),
    ],
)
def test_the_callback_is_checked(tmp_path, cipher, rank, words):
    stages = evaluation(*2 * [{"type": "simulator", "traces": 10}], WINDOWS, rank=rank)
    assert words in refusal(tmp_path, stages, cipher=cipher)


@pytest.mark.parametrize(("given", "wrong"), [(KEY, None), (KEY[:6] + "17" + KEY[8:], [3])])
def test_a_mistyped_key_does_not_pass_for_a_stronger_device(tmp_path, given, wrong):
    clone, victim = pair(1, 1000, 200)
    stages = stages_for(tmp_path, clone, victim)
    stages["victim"] |= {"keys": None, "key": given}
    done = run(tmp_path, stages)
    assert done.final().get("contradicted") == wrong
    assert ("may be far lower" in sidestream("status", done.folder).stdout) == bool(wrong)


def test_weak_scores_contradict_no_key(tmp_path):
    final = run(tmp_path, simulated(400, device={"leakage": "none"})).final()
    assert final["log2_rank"] > 100 and "contradicted" not in final
