"""`model: mlp` in whole runs."""

import json
import os
import signal
import subprocess
import time

import numpy as np
import pytest
from support import (
    BINARY,
    KEY,
    SBOX,
    WEIGHT,
    evaluation,
    ingest,
    key_bytes,
    refusal,
    run,
    sidestream,
    write_pipeline,
)

WINDOWS = {"start": 0, "stride": 6, "length": 6}
MASKED_WINDOWS = {
    "starts": [2280, 1320, 2440, 1960, 1640, 1480, 840, 1800, 1000, 2120, 400, 548, 2612, 240],
    "length": 40,
}


def capture(count, seed, noise=1.0, key=None, leaking=16, texts=None):
    """Sample 2 of each window of six leaks the Hamming weight."""
    random = np.random.default_rng(seed)
    plaintexts, keys = random.integers(0, 256, (2, count, 16), np.uint8)
    plaintexts = plaintexts if texts is None else random.choice(texts, (count, 16)).astype(np.uint8)
    keys = keys if key is None else np.tile(key_bytes(key), (count, 1))
    traces = random.normal(0, noise, (count, 16, 6))
    traces[:, :leaking, 2] += WEIGHT[SBOX[plaintexts ^ keys]][:, :leaking]
    return {"traces": traces.reshape(count, -1), "plaintexts": plaintexts, "keys": keys}


def pipeline(folder, clone=None, victim=None, change=lambda x: x, labels="hamming-weight", **mlp):
    sources = {"clone": clone or capture(400, 1), "victim": victim or capture(60, 2, key=KEY)}
    clone, victim = (
        ingest(folder, name, **{**x, "traces": change(x["traces"])}) for name, x in sources.items()
    )
    return evaluation(
        clone, victim, WINDOWS, profile={"model": "mlp", "labels": labels, "mlp": {"epochs": 4, **mlp}}
    )


def notes(done):
    return " ".join(done.stage("profile")["notes"])


def information_in_weights(noise):
    """The mutual information, in bits, of a byte's Hamming weight and that weight plus noise."""
    x = np.linspace(-10, 18, 5000)
    prior = np.bincount(WEIGHT) / 256
    density = prior @ np.exp(-0.5 * ((x - np.arange(9)[:, None]) / noise) ** 2) / (noise * np.sqrt(2 * np.pi))
    return -(density @ np.log2(density)) * (x[1] - x[0]) - 0.5 * np.log2(2 * np.pi * np.e * noise**2)


@pytest.mark.parametrize("memory", [1024, 1])
def test_it_perceives_what_there_is_whether_or_not_the_windows_fit_in_memory(tmp_path, memory):
    done = run(tmp_path, pipeline(tmp_path, capture(3000, 1), memory=memory))
    profile = done.stage("profile")
    assert done.final()["log2_rank"] == 0
    assert profile["traces_in"] == profile["profiling_traces"] == 3000
    assert profile["perceived_information"] == pytest.approx(information_in_weights(1), abs=0.05)
    table = np.genfromtxt(done.folder / "profile/training.csv", delimiter=",", names=True)
    (history,) = profile["training"]
    np.testing.assert_allclose(table["validation_loss"], history["validation_loss"], rtol=1e-5)
    assert history["best_epoch"] == 1 + np.argmin(history["validation_loss"])


def test_on_a_masked_device_it_finds_the_bytes_that_first_order_models_cannot(tmp_path):
    device = {"type": "simulator", "preset": "masked"}
    ranks = {}
    for model, options in {"mlp": {"mlp": {"epochs": 6}}, "pooled-template": {}, "stochastic": {}}.items():
        profile = {"model": model, "labels": "hamming-weight" if model == "mlp" else "identity", **options}
        stages = evaluation(
            {**device, "traces": 3000}, {**device, "traces": 1000}, MASKED_WINDOWS, profile=profile
        )
        stages["pool"]["sboxes"] = list(range(2, 16))
        ranks[model] = run(tmp_path, stages, name=model).final()["log2_rank"]
    assert ranks.pop("mlp") == 0
    assert min(ranks.values()) > 90  # of 112 bits


def test_held_out_windows_come_from_held_out_traces(tmp_path):
    """All windows of a trace are the same noise with the same label, which a split by window would reward."""
    random = np.random.default_rng(3)
    texts = np.repeat(random.integers(0, 256, (100, 1), np.uint8), 16, axis=1)
    clone = {"traces": np.tile(random.normal(size=(100, 6)), 16), "plaintexts": texts, "keys": 0 * texts}
    stages = pipeline(tmp_path, clone, labels="identity", epochs=10)
    (history,) = run(tmp_path, stages).stage("profile")["training"]
    assert history["training_loss"][-1] < 1 and min(history["validation_loss"]) > 5


def test_no_leakage_is_not_passed_off_as_security(tmp_path):
    done = run(tmp_path, pipeline(tmp_path, capture(400, 1, leaking=0)))
    assert "learnt nothing" in notes(done)


@pytest.mark.parametrize(("pooling", "memory"), [(False, 1024), (True, 1)])
def test_a_killed_training_resumes_to_the_same_bits(tmp_path, pooling, memory):
    stages = pipeline(tmp_path, capture(2000, 1), labels="identity", epochs=15, memory=memory)
    stages["pool"]["pooling"] = pooling
    whole = run(tmp_path, stages, name="whole")
    stages["profile"]["threads"] = 1
    out = tmp_path / "killed"
    command = [BINARY, "run", write_pipeline(tmp_path, stages), "--out", out]
    environment = {**os.environ, "SIDESTREAM_COMMIT_SECONDS": "0"}
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment) as process:
        while process.poll() is None and not (out / "profile/training.csv").exists():
            time.sleep(0.01)
        status = json.loads(sidestream("status", out, "--json").stdout)
        os.kill(status["stages"]["profile"]["pids"][0], signal.SIGKILL)
    assert process.returncode == 0
    assert json.loads((out / "result.json").read_text())["stages"]["profile"]["restarts"] == 1
    np.testing.assert_array_equal(np.load(out / "attack/victim.scores.npy"), whole.scores())


def constant_and_twin(traces):
    windows = traces.reshape(-1, 16, 6).copy()
    windows[..., 0], windows[..., 3] = 5, windows[..., 2]
    return windows.reshape(traces.shape)


@pytest.mark.parametrize(
    "change",
    [
        constant_and_twin,
        lambda x: x + 1e9,
        lambda x: (1e-9 * x).astype(np.float32),
        lambda x: (4000 * x).clip(0, 32767).astype(np.int16),
    ],
    ids=["constant and twin samples", "large offset", "tiny floats", "clipped integers"],
)
def test_awkward_samples_do_not_stop_it(tmp_path, change):
    assert run(tmp_path, pipeline(tmp_path, change=change)).final()["log2_rank"] == 0


def test_without_noise_the_key_is_found(tmp_path):
    stages = pipeline(tmp_path, capture(400, 1, noise=0), capture(12, 2, noise=0, key=KEY), labels="identity")
    assert run(tmp_path, stages).final()["log2_rank"] == 0


def test_twenty_traces_for_256_classes_give_a_rank_and_a_note(tmp_path):
    done = run(tmp_path, pipeline(tmp_path, capture(20, 1), labels="identity"))
    assert np.isfinite(done.scores()).all()
    assert "classes" in notes(done)


LETTERS = np.arange(ord("a"), ord("z") + 1)


@pytest.mark.parametrize(("labels", "likeness"), [("identity", 0.8), ("hamming-weight", 0.9)])
def test_values_that_letters_never_gave_do_not_rule_the_key_out(tmp_path, labels, likeness):
    victim = capture(40, 2, key=KEY)
    clone = capture(1500, 1, key="00" * 16, texts=LETTERS)
    done = run(tmp_path, pipeline(tmp_path, clone, victim, labels=labels))
    assert done.final()["log2_rank"] == 0
    predicted = WEIGHT[SBOX[victim["plaintexts"][:, 0] ^ np.arange(256, dtype=np.uint8)[:, None]]]
    true_likelihoods = -((victim["traces"][:, 2] - predicted) ** 2).sum(1) / 2
    assert np.corrcoef(done.scores()[0], true_likelihoods)[0, 1] > likeness


@pytest.mark.parametrize("memory", [1024, 1])
def test_traces_with_nan_are_left_out_of_training_and_of_the_attack(tmp_path, memory):
    def scores(junk):
        clone, victim = capture(2000, 1), capture(60, 2, key=KEY)
        for traces, rows in (clone["traces"], [0, 6, 1999]), (victim["traces"], [0, 59]):
            traces[rows] = junk  # trace 6 is held out
            traces[rows, 8] = np.nan
        done = run(tmp_path, pipeline(tmp_path, clone, victim, memory=memory), "--fresh")
        assert done.stage("profile")["profiling_traces"] == 1997 and done.final()["log2_rank"] == 0
        assert done.stage("attack")["attacks"]["victim"]["traces"] == 58
        return done.scores()

    np.testing.assert_array_equal(scores(1e30), scores(np.nan))


def test_infinities_in_every_trace_count_as_clipped(tmp_path):
    def over_range(traces):
        traces = traces.astype(np.float32)
        traces[:, 0], traces[:, 1] = -1.5, 8.5  # each trace spans the whole range
        return np.where(traces > 8.5, np.inf, np.where(traces < -1.5, -np.inf, traces))

    clipped = run(tmp_path, pipeline(tmp_path, change=lambda x: over_range(x).clip(-1.5, 8.5)))
    done = run(tmp_path, pipeline(tmp_path, change=over_range), name="infinite")
    np.testing.assert_array_equal(done.scores(), clipped.scores())
    assert done.final()["log2_rank"] < 8 and done.stage("profile")["profiling_traces"] == 400


def test_sboxes_that_do_not_leak_count_as_unknown(tmp_path):
    stages = pipeline(tmp_path, capture(3000, 1, leaking=1), capture(60, 2, key=KEY, leaking=1))
    stages["pool"]["pooling"] = False
    done = run(tmp_path, stages)
    assert done.stage("profile")["silent_sboxes"] == list(range(1, 16))
    assert done.final()["log2_rank"] == pytest.approx(119, abs=0.1)


def test_constant_windows_are_refused(tmp_path):
    assert "constant" in refusal(tmp_path, pipeline(tmp_path, change=np.ones_like))


def test_options_of_other_models_do_not_pass_in_silence(tmp_path):
    stages = pipeline(tmp_path)
    stages["profile"]["pois"] = 3
    assert "'pois' has no effect" in notes(run(tmp_path, stages))
    stages["profile"]["known_masks"] = True
    assert "does not use masks" in refusal(tmp_path, stages)
