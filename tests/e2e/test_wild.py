"""Runs with a few wild samples against the same without them, and what must not be taken for a glitch."""

import numpy as np
import pytest
from devices import attack, pair, spiked, stages_for
from support import KEY, SBOX, WEIGHT, evaluation, ingest, key_bytes, run

MLP = {"model": "mlp", "labels": "hamming-weight", "mlp": {"epochs": 3}}


def replaced(done):
    return done.stage("profile")["wild_samples"], done.stage("attack")["attacks"]["victim"]["wild_samples"]


@pytest.mark.parametrize(
    ("options", "dtype", "deviations"),
    [
        ({}, np.int16, 18),
        ({}, np.int16, 10_000),
        ({}, np.float32, 100),
        ({}, np.float32, 1e37),
        ({"model": "template"}, np.float32, 10_000),
        ({"model": "correlation"}, np.int16, 10_000),
        (MLP, np.float32, 10_000),
    ],
)
def test_a_few_spikes_leave_the_rank_as_it_was(tmp_path, options, dtype, deviations):
    def attacked(*captures):
        return attack(tmp_path, *(x.changed(lambda w: w.round().astype(dtype)) for x in captures), **options)

    clone, victim = pair(1, 1000, 30)
    want = attacked(clone, victim)
    got = attacked(spiked(clone, 10, deviations), spiked(victim, 3, deviations))
    assert (replaced(want), replaced(got)) == ((0, 0), (10, 3))
    assert got.final()["log2_rank"] == pytest.approx(want.final()["log2_rank"], abs=2.5)
    for stage in "profile", "attack":
        assert "Wild samples" in str(got.stage(stage)["notes"])
        assert "Wild samples" not in str(want.stage(stage))


@pytest.mark.parametrize("traces", [1, 2, 9])
def test_a_spike_among_very_few_traces_spoils_no_other_byte(tmp_path, traces):
    clone, victim = pair(2, 500, traces, noise=0.7)
    want = attack(tmp_path, clone, victim).final()["log2_rank"]
    got = attack(tmp_path, clone, spiked(victim, 1, 10_000))
    assert replaced(got) == (0, 1)
    assert got.final()["log2_rank"] < want + 8


def test_the_guessing_entropy_is_that_without_the_spikes(tmp_path):
    clone, victim = pair(3, 500, 300)
    want, got = (
        attack(tmp_path, clone, x).stage("rank")["attacks"]["victim"]["guessing_entropy"]
        for x in (victim, spiked(victim, 20, 10_000))
    )
    np.testing.assert_allclose(got["mean_log2_rank"], want["mean_log2_rank"], atol=0.3)


def test_spikes_in_round_two_do_not_hide_an_aes256_key(tmp_path):
    random, key = np.random.default_rng(4), bytes(range(32)).hex()

    def source(name, traces):
        """With the same key for both sources, whose second half is round 2's."""
        plaintexts = random.integers(0, 256, (traces, 16), np.uint8)
        first = SBOX[plaintexts ^ key_bytes(key)[:16]]
        a = first[:, (np.arange(16) * 5) % 16].reshape(-1, 4, 4)
        b = a ^ np.roll(a, -1, 2)
        mixed = (b << 1) ^ (b >> 7) * 0x1B ^ a ^ np.bitwise_xor.reduce(a, 2, keepdims=True)
        values = np.c_[first, SBOX[mixed.reshape(-1, 16) ^ key_bytes(key)[16:]]]
        samples = WEIGHT[values] + random.standard_normal(values.shape)
        samples[[3, 11, 20], [17, 22, 30]] = 10_000
        return ingest(tmp_path, name, samples, plaintexts=plaintexts, key=key)

    windows = {"start": 0, "stride": 1, "length": 1}
    stages = evaluation(source("clone", 500), source("victim", 60), windows, rank={"callback": "attack"})
    done = run(tmp_path, stages, cipher="aes256")
    assert replaced(done) == (3, 3)
    assert done.stage("attack")["attacks"]["victim"]["best_key"] == key


def test_batches_threads_replicas_and_sample_types_change_no_bit(tmp_path):
    clone, victim = (spiked(x, 12, 1000).changed(np.round) for x in pair(5, 9000, 400, length=20))
    stages = stages_for(tmp_path, clone, victim, refits=True)
    want = run(tmp_path, stages)
    scores = want.scores()
    assert replaced(want) == (12, 12)
    stages_for(tmp_path, *(x.changed(lambda w: w.astype(np.int16)) for x in (clone, victim)))
    for settings in (
        ["clone.batch=37", "victim.batch=3"],
        ["profile.threads=1", "attack.threads=1", "profile.refits=false"],
        ["profile.replicas=3", "attack.replicas=2"],
    ):
        got = run(tmp_path, stages, "--fresh", *(f"--set={setting}" for setting in settings))
        assert replaced(got) == (12, 12)
        np.testing.assert_array_equal(got.scores(), scores)


@pytest.mark.parametrize(
    ("gain", "offset", "traces"), [(1, 20, 300), (4, 0, 300), (50, 900, 40), (50, 900, 9)]
)
def test_another_gain_or_offset_is_no_glitch(tmp_path, gain, offset, traces):
    clone, victim = pair(6, 500, traces)
    want = attack(tmp_path, clone, victim, model="correlation").scores()
    got = attack(tmp_path, clone, victim.changed(lambda w: gain * w + offset), model="correlation")
    assert replaced(got) == (0, 0)
    np.testing.assert_allclose(got.scores(), want, atol=1e-3)


def test_a_spike_is_found_under_another_gain_and_offset(tmp_path):
    clone, victim = pair(7, 500, 200)
    victim = spiked(victim, 3, 10_000).changed(lambda w: 50 * w + 900)
    done = attack(tmp_path, clone, victim, model="correlation")
    assert replaced(done) == (0, 3) and done.final()["log2_rank"] == 0


def test_a_step_in_the_level_of_the_profiling_traces_is_no_glitch(tmp_path):
    clone, victim = pair(8, 3000, 30)
    clone.windows[1500:] += 500
    assert replaced(attack(tmp_path, clone, victim)) == (0, 0)


def test_a_rare_value_that_leaks_far_more_than_the_noise_is_no_glitch(tmp_path):
    clone, victim = pair(9, 2000, 3000, leaking=[])
    for made in clone, victim:
        made.windows[..., 2] += 1000 * (made.values == 0)
    done = attack(tmp_path, clone, victim)
    assert replaced(done) == (0, 0)
    assert done.stage("attack")["attacks"]["victim"]["best_key"] == KEY


def test_interference_in_many_traces_is_left_to_the_model_unless_it_is_huge(tmp_path):
    clone, victim = pair(10, 600, 60)
    clone, victim = spiked(clone, 150, 20), spiked(victim, 10, 12)
    assert replaced(attack(tmp_path, clone, victim)) == (0, 0)
    assert replaced(attack(tmp_path, spiked(clone, 100, 10_000), victim)) == (100, 0)


def test_a_glitch_that_recurs_at_one_sample_is_replaced(tmp_path):
    clone, victim = pair(11, 2000, 2000)
    for made in clone, victim:
        made.windows[7::20, 5, 1] = 10_000
    done = attack(tmp_path, clone, victim)
    assert replaced(done) == (100, 100) and done.final()["log2_rank"] == 0


def test_spikes_do_not_hide_a_long_loaded_key(tmp_path):
    random = np.random.default_rng(12)
    key, waveforms = random.integers(0, 256, 100, np.uint8), random.normal(0, 20, (100, 4))

    def source(name, keys):
        windows = random.standard_normal((len(keys), 100, 4)) + waveforms
        windows[..., 1] += WEIGHT[keys]
        windows[[5, 90, -1], [3, 50, 99], 1] = 1e6
        return ingest(tmp_path, name, windows.reshape(len(keys), -1), keys=keys)

    clone = source("clone", random.integers(0, 256, (3000, 100), np.uint8))
    windows = {"start": 0, "stride": 4, "length": 4}
    stages = evaluation(clone, source("victim", np.tile(key, (200, 1))), windows, attack={"curve": False})
    done = run(tmp_path, stages, "--set=profile.labels=hamming-weight", cipher="key-load")
    assert replaced(done) == (3, 3)
    np.testing.assert_array_equal(WEIGHT[done.scores().argmax(1)], WEIGHT[key])
