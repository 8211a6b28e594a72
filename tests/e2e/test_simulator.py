"""The simulator, as the other stages see it."""

import numpy as np
import pytest
from support import KEY, evaluation, refusal, run

WINDOWS = {"start": 110, "stride": 96, "length": 50}


def device(traces, **options):
    return {"type": "simulator", "traces": traces, **options}


def assess(folder, source, test, name="pipeline", **settings):
    stages = {"set": source, "leaks": {"type": "leakage", "inputs": ["set"], "tests": [test]}}
    done = run(folder, stages, name=name, **settings)
    return done, np.load(done.folder / "leaks" / f"{test}.npy")


@pytest.mark.parametrize("dtype", ["float32", "int8", "uint16"])
def test_each_sbox_leaks_where_and_as_much_as_is_stated(tmp_path, dtype):
    done, snr = assess(tmp_path, device(20_000, role="profiling", noise=2, dtype=dtype), "snr")
    starts = list(range(110, 110 + 16 * 96, 96))
    assert done.stage("set")["windows"] == {"sboxes": list(range(16)), "starts": starts, "length": 50}
    assert snr.shape == (16, 3000)
    assert list(snr.argmax(axis=1)) == [start + 12 for start in starts]
    assert snr.max(axis=1) == pytest.approx(2 / 2**2, rel=0.1)


def test_the_masked_preset_leaks_only_its_first_two_bytes_at_first_order(tmp_path):
    done, _ = assess(tmp_path, device(10_000, role="profiling", preset="masked"), "snr")
    peaks = done.stage("leaks")["tests"]["set"]["snr"]["peaks"]
    assert [peak["sbox"] for peak in peaks if peak["leaks"]] == [0, 1]
    assert done.stage("set")["windows"]["sboxes"] == list(range(2, 16))


@pytest.mark.parametrize(("leakage", "leaks"), [("hamming-weight", True), ("none", False)])
def test_a_fixed_versus_random_set_fails_the_t_test_only_if_the_device_leaks(tmp_path, leakage, leaks):
    done, _ = assess(tmp_path, device(3000, fixed_versus_random=True, leakage=leakage), "ttest")
    assert done.stage("leaks")["tests"]["set"]["ttest"]["leaks"] is leaks


@pytest.mark.parametrize(
    "target", ["sbox-output", "key-addition", "last-round", "last-round-distance", "decryption"]
)
def test_the_key_falls_at_every_target(tmp_path, target):
    done = run(tmp_path, evaluation(device(2000), device(1000, key=KEY), WINDOWS), target=target)
    assert done.stage("attack")["attacks"]["victim"]["best_key"] == KEY


def test_a_loaded_key_takes_its_length_from_the_key(tmp_path):
    key = bytes(range(0, 250, 2)).hex()
    windows = {"start": 16, "stride": 4, "length": 4}
    stages = evaluation(device(500, key_bytes=125, noise=1), device(100, key=key, noise=1), windows)
    assert run(tmp_path, stages, cipher="key-load").stage("attack")["attacks"]["victim"]["best_key"] == key


def test_a_drawn_key_follows_the_seed_and_the_name(tmp_path):
    stages = evaluation(
        device(2000), device(300), WINDOWS, other=device(300), pool={"inputs": ["clone", "victim", "other"]}
    )
    keys = []
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        done = run(tmp_path, stages, name=name, seed=seed)
        assert done.final()["log2_rank"] == done.final("other")["log2_rank"] == 0
        keys.append([attack["best_key"] for attack in done.stage("attack")["attacks"].values()])
    assert keys[0] == keys[1]
    assert len({*keys[0], *keys[2]}) == 4


def test_batches_and_replicas_change_no_bit(tmp_path):
    source = device(3000, role="profiling", preset="parallel", colour=0.5)
    _, whole = assess(tmp_path, source, "snr", "whole")
    _, split = assess(tmp_path, {**source, "batch": 37, "replicas": 2}, "snr", "split")
    assert np.array_equal(whole, split)


@pytest.mark.parametrize(("differences", "hurts"), [(0, False), (0.8, True)])
def test_differences_between_sboxes_make_pooling_hurt(tmp_path, differences, hurts):
    stages = evaluation(device(10_000, differences=differences), device(10, differences=differences), WINDOWS)
    assert run(tmp_path, stages).stage("profile")["pooling_hurts"] is hurts


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"samples": 1000}, "the last window ends at sample 1600"),
        ({"key": KEY[:-2]}, "the key has 15 bytes"),
        ({"keys": "random"}, "an attack needs one key"),
        ({"jitter": 24}, "choose at most 23"),
        ({"rounds": 11}, "no round 11"),
        ({"dtype": "int8", "bits": 10}, "int8 holds 8 bits"),
        ({"plaintext": KEY}, "add 'fixed_versus_random: true'"),
        ({"noise": -1}, "noise"),
        ({"windows": {"start": 0, "stride": 2**21, "length": 4}}, "choose a shorter stride"),
    ],
)
def test_impossible_devices_are_refused(tmp_path, options, words):
    assert words in refusal(tmp_path, evaluation(device(10), device(10, **options), WINDOWS))
