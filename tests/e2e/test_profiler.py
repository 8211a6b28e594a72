"""The profiler as a stage: its ladder, its replicas, saved models and limits."""

import numpy as np
import pytest
from devices import GAUSSIAN_MODELS, attack, pair, stages_for
from support import refusal, run, simulated


@pytest.mark.parametrize("profile", [{}, {"model": "template", "pois": [4, 1]}])
def test_batches_threads_replicas_and_refits_change_no_bit(tmp_path, profile):
    clone, victim = (x.changed(lambda w: w.astype(np.float32)) for x in pair(1, 5000, 20))
    stages = stages_for(tmp_path, clone, victim, **profile)
    want = run(tmp_path, stages).scores()
    for settings in (
        ["clone.batch=37", "victim.batch=3"],
        ["profile.threads=1", "profile.refits=true"],
        ["profile.replicas=3", "profile.threads=2"],
    ):
        arguments = [word for setting in settings for word in ("--set", setting)]
        np.testing.assert_array_equal(run(tmp_path, stages, "--fresh", *arguments).scores(), want)


def test_models_that_share_a_pass_are_those_of_a_pass_each(tmp_path):
    clone, victim = pair(6, 3000, 20)
    stages = stages_for(tmp_path, clone, victim, model="stochastic")
    want = run(tmp_path, stages).scores()
    others = {name: {"type": "profiler", "inputs": ["pool"], "model": name} for name in GAUSSIAN_MODELS}
    done = run(tmp_path, {**others, **stages}, name="shared")
    np.testing.assert_array_equal(done.scores(), want)
    assert done.stage("profile")["summed_by"] == done.stage("correlation")["summed_by"]
    assert "summed_by" not in done.stage("template")


def test_several_sources_are_profiled_as_one(tmp_path):
    clone, victim = (x.changed(lambda w: (w * 8).astype(np.int8)) for x in pair(2, 300, 20))
    want = attack(tmp_path, clone, victim).scores()
    stages = stages_for(tmp_path, clone.part(0, 50), victim, refits=True)
    stages["more"] = {"role": "profiling", **clone.part(50, 300).source(tmp_path, "more")}
    stages["pool"]["inputs"].append("more")
    done = run(tmp_path, stages, "--fresh")
    np.testing.assert_array_equal(done.scores(), want)
    curve = done.stage("rank")["attacks"]["victim"]["curve"]
    assert sorted({point["profiling_traces"] for point in curve}) == [32, 64, 128, 256, 300]


def with_saved_model(stages, path):
    stages = {**stages, "profile": {"type": "saved-model", "path": path}}
    del stages["clone"]
    return {**stages, "pool": {**stages["pool"], "inputs": ["victim"]}}


def test_a_saved_model_gives_the_same_scores_in_another_run(tmp_path):
    stages = stages_for(tmp_path, *pair(3, 300, 20))
    first = run(tmp_path, stages)
    second = run(
        tmp_path, with_saved_model(stages, first.folder / "profile" / "model.profile"), name="second"
    )
    np.testing.assert_array_equal(second.scores(), first.scores())
    assert second.stage("profile")["pools"] == first.stage("profile")["pools"]


def test_a_saved_model_is_refused_if_damaged_or_of_another_target(tmp_path):
    stages = stages_for(tmp_path, *pair(4, 100, 5))
    saved = (run(tmp_path, stages).folder / "profile" / "model.profile").read_bytes()
    path = tmp_path / "copy.profile"
    for number, (content, settings, words) in enumerate(
        [
            (saved[:-9], {}, "checksum"),
            (saved[:900] + bytes([saved[900] ^ 1]) + saved[901:], {}, "checksum"),
            (saved[:20] + b"\x07" + saved[21:], {}, "format 7"),
            (b"", {}, "not a saved model"),
            (saved, {"target": "key-addition"}, "attacks 'key-addition'"),
        ]
    ):
        path.write_bytes(content)
        message = refusal(tmp_path, with_saved_model(stages, path), name=f"case{number}", **settings)
        assert words in message and "copy.profile" in message


@pytest.mark.parametrize(
    ("length", "options", "words"),
    [
        (200, {"model": "template", "pois": "all"}, "classes x points x points"),
        (5000, {"pois": "all"}, "the limit is 4096 points"),
        (6, {"pois": [2, 6]}, "'pois' has sample 6, but a window has 6"),
        (6, {"known_masks": True}, "has no masks"),
        (6, {"fields": {"keys": None}}, "has no keys"),
        (6, {"model": "template", "lda": 3}, "'lda' does not apply"),
        (6, {"select": "second-order"}, "use 'model: template'"),
    ],
)
def test_what_cannot_be_fitted_is_refused_at_the_start(tmp_path, length, options, words):
    assert words in refusal(tmp_path, stages_for(tmp_path, *pair(5, 4, 2, length=length), **options))


def test_correlation_is_refused_for_a_loaded_key(tmp_path):
    stages = simulated(profile={"model": "correlation"})
    assert "nothing correlates" in refusal(tmp_path, stages, cipher="key-load")
