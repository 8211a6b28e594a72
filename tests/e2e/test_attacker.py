"""The attacker: its curve, its targets, what it warns of, and the curves that the ranker makes of it."""

import csv

import numpy as np
import pytest
import yaml
from support import KEY, ROOT, SBOX, WEIGHT, evaluation, ingest, key_bytes, refusal, run, simulated

GUESSES = np.arange(256)


def attack_of(done, stage="attack"):
    return done.stage(stage)["attacks"]["victim"]


def own_model(folder, count, noise, masks=None, seed=1):
    """A pipeline on likelihoods, and each trace's row of them by key guess."""
    source = np.random.default_rng(seed)
    plaintexts = source.integers(0, 256, (count, 16), np.uint8)
    hidden = 0 if masks is None else masks
    leaks = WEIGHT[SBOX[plaintexts ^ key_bytes()] ^ hidden] + source.normal(0, noise, (count, 16))
    likelihoods = (-(((leaks[..., None] - WEIGHT) / noise) ** 2) / 2).astype(np.float32)
    victim = ingest(folder, "victim", likelihoods, plaintexts=plaintexts, key=KEY)
    if masks is not None:
        victim["masks"] = ingest(folder, "masks", masks)["path"]
    victim["likelihoods"] = victim.pop("path")
    stages = {
        "victim": victim,
        "attack": {"type": "attacker", "inputs": ["victim"]},
        "rank": {"type": "ranker", "inputs": ["attack"]},
    }
    values = SBOX[plaintexts[..., None] ^ GUESSES] ^ np.asarray(hidden)[..., None]
    return stages, np.take_along_axis(likelihoods.astype(float), values, axis=2)


def subkey_ranks(scores):
    own = scores[np.arange(16), key_bytes()][:, None]
    return (scores > own).sum(axis=1) + ((scores == own).sum(axis=1) + 1) / 2


def test_the_curve_has_each_model_and_then_each_rung(tmp_path):
    done = run(tmp_path, simulated(600, 40))
    points = [(p["profiling_traces"], p["attack_traces"]) for p in attack_of(done, "rank")["curve"]]
    refits = [point for point in points if point[0] < 600]
    assert len(refits) > 2 and all(traces == 40 for _, traces in refits)
    assert points == sorted(refits) + [(600, n) for n in (1, 2, 3, 5, 7, 10, 15, 20, 30, 40)]

    bare = run(tmp_path, simulated(600, 40, attack={"curve": False}), name="bare")
    assert len(attack_of(bare, "rank")["curve"]) == 1
    assert np.array_equal(bare.scores(), done.scores())


@pytest.mark.parametrize("model", ["pooled-template", "template", "correlation"])
def test_batches_and_replicas_change_no_bit(tmp_path, model):
    def scores(name, **changes):
        profile = {"model": model, "labels": "hamming-weight", "refits": False}
        done = run(tmp_path, simulated(500, 900, profile=profile, **changes), name=name)
        assert attack_of(done)["best_key"] == KEY
        return done.scores().tolist(), attack_of(done, "rank")

    assert scores("plain") == scores("split", victim={"batch": 7}, attack={"replicas": 2, "threads": 1})


@pytest.mark.parametrize(
    ("target", "model"),
    [
        ("key-addition", "stochastic"),
        ("last-round", "pooled-template"),
        ("last-round-distance", "pooled-template"),
        ("last-round-distance", "correlation"),
        ("decryption", "stochastic"),
    ],
)
def test_every_target_gives_the_master_key(tmp_path, target, model):
    done = run(tmp_path, simulated(1000, 900, profile={"model": model, "refits": False}), target=target)
    assert attack_of(done)["best_key"] == KEY and done.final()["log2_rank"] == 0
    if target.startswith("last"):
        assert attack_of(done)["best_round_key"] == "d014f9a8c9ee2589e13f0cc8b6630ca6"  # FIPS 197, A.1


@pytest.mark.parametrize("model, length", [("pooled-template", 24), ("template", 24), ("correlation", 20)])
def test_windows_read_again_from_their_file_give_the_bits_of_kept_ones(tmp_path, model, length):
    """The attack spans several batches, and only the second has rejected traces."""
    random = np.random.default_rng(5)

    def measure(count):
        plaintexts = random.integers(0, 256, (count, 16), np.uint8)
        traces = random.normal(0, 4, (count, 16 * 24)).astype(np.float32)
        traces[:, 5::24] += WEIGHT[SBOX[plaintexts ^ key_bytes()]]
        return traces, plaintexts

    traces, plaintexts = measure(3000)
    clone = ingest(tmp_path, "clone", traces, plaintexts=plaintexts, key=KEY)
    traces, plaintexts = measure(17_000)
    traces[[7000, 7001, 9000], 3] = np.nan
    runs = []
    for name, stored in (("plain", traces), ("swapped", traces.astype(">f4"))):
        victim = ingest(tmp_path, name, stored, plaintexts=plaintexts, key=KEY)
        windows = {"start": 0, "stride": 24, "length": length}
        runs.append(
            run(tmp_path, evaluation(clone, victim, windows, profile={"model": model, "pois": 3}), name=name)
        )
    assert [len(list(done.folder.rglob("*.windows"))) for done in runs] == [0, 1]
    assert np.array_equal(runs[0].scores(), runs[1].scores())
    assert attack_of(runs[0], "rank") == attack_of(runs[1], "rank")
    assert (runs[0].final()["attack_traces"], runs[0].final()["log2_rank"]) == (16_997, 0)


def test_windows_of_later_rounds_only_profile(tmp_path):
    rounds = {"rounds": 2, "samples": 3300}
    pool = {"sboxes": [17, 9, 30, 2]}
    done = run(tmp_path, simulated(500, 200, clone=rounds, victim=rounds, pool=pool))
    assert done.scores().shape == (2, 256) and done.final()["subkeys"] == [2, 9]
    assert done.scores().argmax(axis=1).tolist() == key_bytes()[[2, 9]].tolist()
    assert len(attack_of(done)["unknown_subkeys"]) == 14


@pytest.mark.parametrize("change", [{}, {"gain": 3}, {"offset": 20}])
def test_traces_that_do_not_fit_the_profile_are_pointed_out(tmp_path, change):
    done = run(tmp_path, simulated(1000, 200, victim=change, profile={"refits": False}))
    fit = attack_of(done)["fit"]
    assert fit["poor"] == bool(change) == ("do not fit the profile" in str(done.stage("attack").get("notes")))
    assert fit["gain"] == pytest.approx(change.get("gain", 1), rel=0.1)


def test_a_copy_of_some_profiling_traces_is_refused(tmp_path):
    source = np.random.default_rng(2)
    traces = source.normal(size=(400, 64)).astype(np.float32)
    plaintexts = source.integers(0, 256, (400, 16), np.uint8)
    clone = ingest(tmp_path, "clone", traces[:300], plaintexts=plaintexts[:300], key=KEY)
    victim = ingest(tmp_path, "victim", traces[:290:-1], plaintexts=plaintexts[:290:-1], key=KEY)
    said = refusal(tmp_path, evaluation(clone, victim, {"start": 0, "stride": 4, "length": 4}))
    assert "same traces that were used to profile" in said


@pytest.mark.parametrize(
    ("inputs", "words"), [(["pool"], "add a profiler"), (["pool", "profile", "other"], "takes one profiler")]
)
def test_the_inputs_are_checked(tmp_path, inputs, words):
    stages = simulated(attack={"inputs": inputs}, other={"type": "profiler", "inputs": ["pool"]})
    assert words in refusal(tmp_path, stages)


def test_known_masks_join_the_users_likelihoods(tmp_path):
    stages, rows = own_model(tmp_path, 60, 1, np.random.default_rng(3).integers(0, 256, (60, 16), np.uint8))
    done, total = run(tmp_path, stages), rows.sum(axis=0)
    assert np.allclose(done.scores(), total - total.max(axis=1, keepdims=True), atol=1e-3)
    assert attack_of(done)["best_key"] == KEY


def test_masks_may_be_given_for_the_attacked_sboxes_alone(tmp_path):
    stages, _ = own_model(tmp_path, 60, 1, np.random.default_rng(3).integers(0, 256, (60, 16), np.uint8))
    victim = stages["victim"]
    for field in "likelihoods", "masks":
        np.save(victim[field], np.load(victim[field])[:, 2:])
    victim["sboxes"] = list(range(2, 16))
    assert run(tmp_path, stages).final()["log2_rank"] == 0
    np.save(victim["masks"], np.load(victim["masks"])[:, :5])
    assert "has 5 masks a trace" in refusal(tmp_path, stages, name="few")


def test_guessing_entropy_is_the_mean_over_orders(tmp_path):
    stages, rows = own_model(tmp_path, 50, 2.5)
    stages["rank"]["curves"] = {"orders": 400, "traces": 50, "groups": 0}
    done = run(tmp_path, stages)
    curve = attack_of(done, "rank")["guessing_entropy"]
    assert curve["attack_traces"] == [1, 2, 3, 5, 7, 10, 15, 20, 30, 50]
    assert curve["subkey_ranks"][-1] == subkey_ranks(rows.sum(axis=0)).tolist()
    assert curve["mean_log2_rank"][-1] == pytest.approx(done.final()["log2_rank"], abs=0.2)

    source = np.random.default_rng(4)
    ranks = np.array([subkey_ranks(rows[source.permutation(50)[:15]].sum(axis=0)) for _ in range(2000)])
    for got, drawn in ((curve["subkey_ranks"][6], ranks), (curve["subkey_success_rates"][6], ranks == 1)):
        assert np.all(np.abs(got - drawn.mean(axis=0)) < 4.5 * drawn.std(axis=0) / np.sqrt(333) + 0.01)
    table = list(csv.DictReader((done.folder / "rank" / "victim.guessing_entropy.csv").open()))
    assert float(table[6]["rank_3"]) == pytest.approx(curve["subkey_ranks"][6][3], rel=1e-5)

    stages["rank"]["curves"]["key_rank"] = False
    del curve["mean_log2_rank"]
    assert attack_of(run(tmp_path, stages), "rank")["guessing_entropy"] == curve


@pytest.mark.parametrize("model", ["pooled-template", "correlation"])
def test_each_group_ranks_as_an_attack_on_its_traces_alone(tmp_path, model):
    source = np.random.default_rng(5)
    plaintexts, keys = source.integers(0, 256, (2, 600, 16), np.uint8)
    keys[500:] = key_bytes()
    traces = (WEIGHT[SBOX[plaintexts ^ keys]] + source.normal(0, 2, (600, 16))).astype(np.float32)
    file = ingest(tmp_path, "all", traces, plaintexts=plaintexts, keys=keys)

    def attack(name, first, end, **rank):
        sources = {**file, "range": [0, 500]}, {**file, "range": [first, end]}
        windows = {"start": 0, "stride": 1, "length": 1}
        return run(tmp_path, evaluation(*sources, windows, profile={"model": model}, rank=rank), name=name)

    groups = attack_of(attack("whole", 500, 600, curves={"group_size": 12}), "rank")["groups"]
    assert (groups["size"], groups["count"]) == (12, 8)
    assert groups["log2_ranks"][3] == pytest.approx(attack("one", 536, 548).final()["log2_rank"], abs=0.6)
    assert list(groups["quantiles"].values()) == pytest.approx(
        np.quantile(groups["log2_ranks"], np.arange(5) / 4)
    )
    assert groups["mean_log2_rank"] == pytest.approx(np.mean(groups["log2_ranks"]))


def test_the_key_load_example_recovers_all_256_bytes(tmp_path):
    pipeline = yaml.safe_load((ROOT / "examples" / "key-load.yaml").read_text())
    key = np.random.default_rng(6).bytes(256).hex()
    pipeline["stages"]["victim"]["key"] = key
    done = run(tmp_path, pipeline.pop("stages"), **pipeline)
    assert attack_of(done)["best_key"] == key and done.final()["log2_rank"] == 0
    assert max(point["log2_rank"] for point in attack_of(done, "rank")["curve"]) > 1000


@pytest.mark.parametrize("leak", ["plaintext", "sbox"])
def test_the_profiling_key_counts_as_found_only_if_cpa_agrees(tmp_path, leak):
    source = np.random.default_rng(7)
    plaintexts = source.integers(0, 256, (3200, 16), np.uint8)
    values = plaintexts if leak == "plaintext" else SBOX[plaintexts ^ key_bytes()]
    traces = (WEIGHT[values] + source.normal(0, 1, values.shape)).astype(np.float32)
    file = ingest(tmp_path, "all", traces, plaintexts=plaintexts, key=KEY)
    sources = {**file, "range": [0, 3000]}, {**file, "range": [3000, 3200]}
    stages = evaluation(*sources, {"start": 0, "stride": 1, "length": 1}, pool={"pooling": False})
    done = run(tmp_path, stages)
    assert done.final()["log2_rank"] == 0
    assert done.final().get("unconfirmed", False) == (leak == "plaintext") == (done.result["lowest"] is None)
