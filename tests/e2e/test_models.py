"""Each Gaussian model against a textbook computation, and on real and awkward traces."""

import numpy as np
import pytest
import scipy.io
import scipy.linalg
import scipy.stats
import yaml
from devices import GAUSSIAN_MODELS, attack, capture, pair, stages_for
from support import DATA, KEY, ROOT, SBOX, WEIGHT, evaluation, ingest, needs_data, refusal, run

GUESSES = np.arange(256, dtype=np.uint8)


def textbook(x, values, model, labels="identity", lda=None):
    """The mean and covariance of each of the 256 values, and the projection that they are seen through."""
    class_of = WEIGHT if labels == "hamming-weight" else np.arange(256)
    classes = class_of[values]
    if model == "stochastic":
        basis = np.c_[np.ones(256), np.unpackbits(GUESSES[:, None], axis=1)]
        means, spent = basis @ np.linalg.lstsq(basis[values], x, rcond=None)[0], 9
    else:
        means, spent = np.array([x[classes == c].mean(0) for c in class_of]), class_of.max() + 1
    noise = x - means[values]
    pooled = noise.T @ noise / (len(x) - spent)
    axes = scipy.linalg.eigh(np.cov(means[values].T), pooled)[1][:, -lda:] if lda else np.eye(x.shape[1])
    if model == "template":
        return means, [np.cov(x[classes == c].T) for c in class_of], axes
    return means @ axes, [axes.T @ pooled @ axes] * 256, axes


def textbook_scores(clone, victim, sbox, pool, **model):
    x = clone.windows[:, pool].reshape(-1, clone.windows.shape[2])
    means, covariances, axes = textbook(x, clone.values[:, pool].ravel(), **model)
    seen = victim.windows[:, sbox] @ axes
    density = scipy.stats.multivariate_normal.logpdf
    likelihoods = np.array([density(seen, *template) for template in zip(means, covariances, strict=True)])
    return likelihoods[SBOX[victim.plaintexts[:, sbox] ^ GUESSES[:, None]], np.arange(len(seen))].sum(1)


@pytest.mark.parametrize(
    ("pooling", "options"),
    [
        (True, {"model": "template"}),
        (True, {"model": "template", "labels": "hamming-weight"}),
        (True, {"model": "pooled-template"}),
        (True, {"model": "pooled-template", "lda": 2}),
        (True, {"model": "stochastic"}),
        (False, {"model": "pooled-template", "labels": "hamming-weight"}),
        (False, {"model": "stochastic"}),
    ],
)
def test_without_shrinkage_scores_are_the_textbooks(tmp_path, pooling, options):
    clone, victim = pair(1, 3000, 12)
    scores = attack(tmp_path, clone, victim, pooling=pooling, shrinkage=False, pois="all", **options).scores()
    for sbox in (0, 11):
        want = textbook_scores(clone, victim, sbox, slice(None) if pooling else [sbox], **options)
        np.testing.assert_allclose(scores[sbox] - scores[sbox, 0], want - want[0], atol=1e-4)


def test_profiled_correlation_is_pearsons_with_the_class_means(tmp_path):
    clone, victim = pair(2, 1000, 40)
    scores = attack(tmp_path, clone, victim, model="correlation", shrinkage=False, pois=[1]).scores()[3]
    means = np.array([clone.windows[..., 1][clone.values == value].mean() for value in range(256)])
    predicted = means[SBOX[victim.plaintexts[:, 3] ^ GUESSES[:, None]]]
    z = np.arctanh(np.corrcoef(victim.windows[:, 3, 1], predicted)[0, 1:])
    want = (40 - 3) / 2 * z * abs(z)
    np.testing.assert_allclose(scores - scores[0], want - want[0], atol=1e-4)


@pytest.mark.parametrize("select", ["sost", "snr"])
def test_points_are_the_best_by_the_textbook_statistic(tmp_path, select):
    clone, victim = pair(3, 500, 5, length=12)
    groups = [clone.windows[WEIGHT[clone.values] == weight] for weight in range(9)]
    n, mean, variance = (
        np.array([f(x) for x in groups]) for f in (len, lambda x: x.mean(0), lambda x: x.var(0))
    )
    error = variance / (n[:, None] - 1)
    merit = {
        "sost": ((mean - mean[:, None]) ** 2 / (error + error[:, None])).sum((0, 1)),
        "snr": n @ (mean - n @ mean / n.sum()) ** 2 / (n @ variance),
    }[select]
    done = attack(tmp_path, clone, victim, labels="hamming-weight", select=select, pois=7)
    assert done.stage("profile")["pools"][0]["pois"] == np.argsort(-merit)[:7].tolist()


def mean_rank_of_ten_groups(folder, stages, first=0, **profile):
    victim = stages.pop("victim")
    groups = {f"group{g}": {**victim, "range": [first + 10 * g, first + 10 * g + 10]} for g in range(10)}
    stages["pool"]["inputs"] = ["clone", *groups]
    stages["profile"].update(refits=False, **profile)
    done = run(folder, {**stages, **groups}, "--fresh")
    return np.mean([done.final(group)["log2_rank"] for group in groups])


def two_keys():
    stages = yaml.safe_load((ROOT / "examples" / "cw-two-keys.yaml").read_text())["stages"]
    for source in stages["clone"], stages["victim"]:
        source.update({option: ROOT / "examples" / source[option] for option in ("path", "plaintexts")})
    return stages


@needs_data
def test_the_example_finds_another_key_than_it_profiled_on(tmp_path):
    done = run(tmp_path, two_keys())
    assert bytes.fromhex(done.stage("attack")["attacks"]["victim"]["best_key"]) == b"w0w-much-c00l :)"
    assert done.stage("profile")["fixed_key"]
    assert "167 of the 256 classes are empty" in " ".join(done.stage("profile")["notes"])


@needs_data
def test_ten_power_traces_suffice_although_the_plaintexts_are_letters(tmp_path):
    assert mean_rank_of_ten_groups(tmp_path, two_keys()) <= 6
    assert mean_rank_of_ten_groups(tmp_path, two_keys(), shrinkage=False, pois="all") <= 6


@needs_data
def test_ten_em_traces_suffice(tmp_path):
    folder = DATA / "stm32-em"
    paths = [folder / "Traces" / f"Trace ({number}).mat" for number in range(1, 301)]
    traces = np.array([scipy.io.loadmat(path)["A"][:, 0] for path in paths])
    texts = np.array([list(bytes.fromhex(line)) for line in (folder / "pText.txt").read_text().split()[:300]])
    source = ingest(tmp_path, "em", traces, plaintexts=texts.astype(np.uint8), key="179e4816" + KEY[8:])
    stages = evaluation({**source, "range": [0, 200]}, source, {"start": 167, "stride": 208.33, "length": 80})
    assert mean_rank_of_ten_groups(tmp_path, stages, first=200) <= 6


def ranks_of_every_model(folder, clone, victims, pooling=True):
    """Each model's mean log2 rank over the attack sets, from one run with the models side by side."""
    stages = stages_for(folder, clone, victims[0], pooling)
    sources = {f"v{i}": {"role": "attack", **v.source(folder, f"v{i}")} for i, v in enumerate(victims)}
    stages = {"clone": stages["clone"], **sources, "pool": {**stages["pool"], "inputs": ["clone", *sources]}}
    for model in GAUSSIAN_MODELS:
        stages[model] = {"type": "profiler", "inputs": ["pool"], "model": model, "refits": False}
        stages[f"{model}-attack"] = {"type": "attacker", "inputs": ["pool", model]}
        stages[f"{model}-rank"] = {"type": "ranker", "inputs": [f"{model}-attack"]}
    done = run(folder, stages, "--fresh")
    ranks = [[done.final(source, f"{m}-rank")["log2_rank"] for source in sources] for m in GAUSSIAN_MODELS]
    return np.mean(ranks, axis=1), done


def test_dead_samples_and_units_change_no_rank(tmp_path):
    clone, victim = (x.changed(lambda w: (w * 1500).round()) for x in pair(4, 400, 25))

    def ranks(change):
        return ranks_of_every_model(tmp_path, clone.changed(change), [victim.changed(change)])[0]

    want = ranks(lambda w: w.astype(np.int16))
    assert all(want > 5) and all(want < 80)
    for change in (
        lambda w: (w * 3.1e-9).astype(np.float32),
        lambda w: w / 1024 + 1e9,
        lambda w: np.concatenate([w, np.full_like(w[..., :1], 127), w[..., 1:2]], axis=2),
    ):
        np.testing.assert_allclose(ranks(change), want, atol=0.2)


def test_less_noise_never_ranks_worse_and_none_gives_the_key(tmp_path):
    ranks = []
    for noise in (2, 0.5, 1e-3, 0):
        victims = [capture(seed, 12, KEY, noise) for seed in range(3)]
        ranks.append(ranks_of_every_model(tmp_path, capture(5, 300, noise=noise), victims)[0])
    assert np.all(np.diff(ranks, axis=0) <= 0.1)
    assert np.all(ranks[-1] == 0)


@pytest.mark.parametrize(("traces", "pooling", "most"), [(20, True, 20), (20, False, 110), (300, False, 30)])
def test_few_traces_give_a_useful_model_and_a_note(tmp_path, traces, pooling, most):
    clone, victim = pair(6, traces, 100)
    ranks, done = ranks_of_every_model(tmp_path, clone, [victim], pooling)
    assert all(ranks < most)
    assert "classes are empty" in " ".join(done.stage("pooled-template")["notes"])


@pytest.mark.parametrize("pooling", [True, False])
def test_sboxes_that_do_not_leak_count_as_unknown(tmp_path, pooling):
    clone, victim = pair(7, 1500, 150, leaking=[5])
    ranks, done = ranks_of_every_model(tmp_path, clone, [victim], pooling)
    np.testing.assert_allclose(ranks, 119, atol=0.1)
    for model in GAUSSIAN_MODELS:
        assert done.stage(model)["silent_sboxes"] == [sbox for sbox in range(16) if sbox != 5]


@pytest.mark.parametrize("fixed", [1, 12])
def test_sboxes_whose_texts_were_fixed_are_attacked_with_the_pooled_model(tmp_path, fixed):
    clone, victim = capture(3, 1000, "00" * 16), capture(3, 100, KEY)
    before = WEIGHT[clone.values]
    clone.plaintexts[:, :fixed] = np.arange(fixed)  # as in counter mode
    clone.windows += (WEIGHT[clone.values] - before)[..., None] * [0, 1, 0, 0, -0.5, 0]
    done = attack(tmp_path, clone, victim)
    assert done.final()["log2_rank"] == 0
    assert done.stage("profile")["pools"][0]["sboxes"] == list(range(fixed, 16))
    assert any("hardly vary" in note for note in done.stage("profile")["notes"])


@pytest.mark.parametrize("model", GAUSSIAN_MODELS)
@pytest.mark.parametrize("length", [6, 140])
def test_windows_on_different_waveforms_rank_as_on_one(tmp_path, model, length):
    clone, victim = pair(5, 1000, 20, length=length)
    waveforms = np.random.default_rng(1).normal(0, 8, (16, length))
    flat = attack(tmp_path, clone, victim, model=model, pois=2)
    uneven = attack(
        tmp_path, *(x.changed(lambda w: w + waveforms) for x in (clone, victim)), model=model, pois=2
    )
    assert uneven.final()["log2_rank"] == pytest.approx(flat.final()["log2_rank"], abs=2)
    assert uneven.stage("profile")["baselines_differ"] and not flat.stage("profile")["baselines_differ"]
    assert not uneven.stage("profile")["pooling_hurts"]


def test_the_network_subtracts_the_waveforms_too(tmp_path):
    clone, victim = pair(5, 1000, 60)
    waveforms = np.random.default_rng(1).normal(0, 4, (16, 6))
    uneven = [x.changed(lambda w: w + waveforms) for x in (clone, victim)]
    network = {"model": "mlp", "labels": "hamming-weight", "mlp": {"epochs": 5}}
    flat, done = attack(tmp_path, clone, victim, **network), attack(tmp_path, *uneven, **network)
    information = [x.stage("profile")["perceived_information"] for x in (flat, done)]
    assert information[1] == pytest.approx(information[0], abs=0.02) and done.final()["log2_rank"] < 8


def test_the_textbook_form_is_that_of_the_windows_less_their_waveforms(tmp_path):
    clone, victim = pair(5, 3000, 12)
    waveforms = np.random.default_rng(1).normal(0, 4, (16, 6))
    uneven = [x.changed(lambda w: w + waveforms) for x in (clone, victim)]
    scores = attack(tmp_path, *uneven, shrinkage=False, pois="all").scores()[7]
    # An analysis of covariance: one level for each window, and one slope for each bit.
    design = np.c_[np.tile(np.eye(16), (3000, 1)), np.unpackbits(clone.values.reshape(-1, 1), axis=1)]
    levels = np.linalg.lstsq(design, uneven[0].windows.reshape(-1, 6), rcond=None)[0][:16]
    want = textbook_scores(*(x.changed(lambda w: w - levels) for x in uneven), 7, slice(None), model="pooled")
    np.testing.assert_allclose(scores - scores[0], want - want[0], atol=1e-4)


def test_waveforms_that_cannot_be_told_from_leakage_are_pointed_out(tmp_path):
    clone, victim = (
        x.changed(lambda w: w + 10 * np.arange(16)[:, None]) for x in pair(5, 200, 5, leaking=[])
    )
    clone.plaintexts[:], clone.keys[:] = np.arange(16), 0
    assert "different waveforms" in " ".join(attack(tmp_path, clone, victim).stage("profile")["notes"])


def long_key(folder, spread, traces_a_key=1, length=4, **profile):
    """A key of 100 bytes is loaded, whose weights show in one sample. Gives the stages and those weights."""
    random = np.random.default_rng(21)
    waveforms = np.random.default_rng(1).normal(0, spread, (100, length))
    key = random.integers(0, 256, (1, 100), np.uint8)
    keys = np.repeat(random.integers(0, 256, (6000 // traces_a_key, 100), np.uint8), traces_a_key, axis=0)

    def source(name, keys):
        windows = 3 * random.standard_normal((len(keys), 100, length)) + waveforms
        windows[..., length - 3] += WEIGHT[keys]
        return ingest(folder, name, windows.reshape(len(keys), -1).astype(np.float32), keys=keys)

    windows = {"start": 0, "stride": length, "length": length}
    sources = source("clone", keys), source("victim", np.repeat(key, 1500, axis=0))
    profile = {"labels": "hamming-weight", "refits": False, **profile}
    return evaluation(*sources, windows, profile=profile, attack={"curve": False}), WEIGHT[key[0]]


@pytest.mark.parametrize(
    ("spread", "options"),
    [
        (20, {}),
        (20, {"model": "template"}),
        (20, {"model": "template", "length": 40, "pois": 2}),
        (20, {"model": "stochastic", "labels": "identity", "shrinkage": False}),
        (20, {"traces_a_key": 500}),
        (0.1, {}),
    ],
)
def test_the_windows_of_a_long_key_lose_their_waveforms_too(tmp_path, spread, options):
    stages, weights = long_key(tmp_path, spread, **options)
    done = run(tmp_path, stages, cipher="key-load")
    assert done.stage("profile")["baselines_differ"]
    np.testing.assert_array_equal(WEIGHT[done.scores().argmax(1)], weights)
    capacity = np.log2(1 + 2 / 9) / 2
    assert done.stage("profile")["perceived_information"] == pytest.approx(capacity, abs=0.05)


@pytest.mark.parametrize(("spread", "keys"), [(0, 2), (0, 100), (100, 3000)])
def test_leakage_of_a_long_keys_values_is_not_taken_for_waveforms(tmp_path, spread, keys):
    """An attacker who knows the model and the waveforms gets nearly all bytes right."""
    random = np.random.default_rng(1)
    key, others = random.integers(0, 256, (1, 128), np.uint8), random.integers(0, 256, (keys, 128), np.uint8)
    waveforms = random.normal(0, spread, (128, 4))

    def source(name, loaded):
        windows = random.normal(0, 4, (*loaded.shape, 4)) + waveforms
        windows[..., 1] += loaded
        return ingest(tmp_path, name, windows.reshape(len(loaded), -1).astype(np.float32), keys=loaded)

    sources = source("clone", others[np.arange(3000) % keys]), source("victim", np.repeat(key, 1000, axis=0))
    stages = evaluation(*sources, {"start": 0, "stride": 4, "length": 4}, attack={"curve": False})
    done = run(tmp_path, stages, cipher="key-load")
    assert done.stage("profile")["baselines_differ"] == (spread > 0)
    assert np.mean(done.scores().argmax(1) == key[0]) > 0.95


def test_replicas_subtract_the_same_waveforms_and_one_waveform_needs_none(tmp_path):
    stages, _ = long_key(tmp_path, 20)
    want = run(tmp_path, stages, cipher="key-load").scores()
    other = ["--fresh", "--set=profile.replicas=2", "--set=profile.refits=true", "--set=clone.batch=100"]
    np.testing.assert_array_equal(run(tmp_path, stages, *other, cipher="key-load").scores(), want)
    flat = run(tmp_path, long_key(tmp_path, 0)[0], cipher="key-load")
    assert not flat.stage("profile")["baselines_differ"]


def test_an_sbox_that_leaks_like_the_others_but_faintly_is_not_silent(tmp_path):
    clone, victim = pair(4, 500, 4000)
    for made in clone, victim:
        made.windows[:, 3] -= 0.78 * WEIGHT[made.values][:, 3, None] * [0, 1, 0, 0, -0.5, 0]
    assert attack(tmp_path, clone, victim).final()["log2_rank"] == 0


def with_unseen_leakage(attack_traces, gain):
    """S-box 3 sits on another waveform. Its profiling traces show exactly `gain`: 1.5 deviations for 0.06."""
    clone, victim = pair(4, 1000, attack_traces)
    shape = np.array([0, 1, 0, 0, -0.5, 0])
    weights = WEIGHT[clone.values[:, 3]] - WEIGHT[clone.values[:, 3]].mean()
    clone.windows[:, 3] -= np.outer(weights, weights @ clone.windows[:, 3]) / (weights @ weights)
    clone.windows[:, 3] += gain * np.outer(weights, shape) + 5
    victim.windows[:, 3] += (gain - 1) * np.outer(WEIGHT[victim.values[:, 3]] - 4, shape) + 5
    predicted = WEIGHT[SBOX[victim.plaintexts[:, 3] ^ GUESSES[:, None]]]
    return clone, victim, np.corrcoef(victim.windows[:, 3] @ shape, predicted)[0, 1:]


@pytest.mark.parametrize(
    "options",
    [
        *({"model": model} for model in GAUSSIAN_MODELS),
        {"pooling": False},
        {"model": "mlp", "labels": "hamming-weight", "mlp": {"epochs": 8, "validation": 0.4}},
    ],
)
def test_leakage_that_profiling_missed_is_found_as_a_correlation_attack_finds_it(tmp_path, options):
    clone, victim, correlations = with_unseen_leakage(16_000, 0.06)
    assert correlations.argmax() == victim.keys[0, 3]
    stages = stages_for(tmp_path, clone, victim, **options)
    done = run(tmp_path, stages, "--set=attack.curve=false")
    assert done.stage("profile")["silent_sboxes"] == [3]
    assert done.final()["log2_rank"] == 0
    assert np.corrcoef(done.scores()[3], correlations)[0, 1] > 0.7


def test_a_masked_sbox_without_leakage_costs_no_more_than_its_byte(tmp_path):
    (clone, masks), (victim, _) = masked(13, 1000), masked(13, 1000, KEY)
    for made in clone, victim:
        made.windows[:, 3, 38] = np.random.default_rng(1).normal(4, 0.7, 1000)
    for options in {"model": "template"}, {"fields": {"masks": masks}, "known_masks": True}:
        assert attack(tmp_path, clone, victim, **options).final()["log2_rank"] <= 8


def test_attacking_an_sbox_without_leakage_costs_no_more_than_its_byte(tmp_path):
    clone, victim, _ = with_unseen_leakage(1000, 0)
    scores = attack(tmp_path, clone, victim).scores()
    assert 0 < np.ptp(scores[3]) < 2
    assert np.ptp(attack(tmp_path, clone, victim.part(0, 150)).scores()[3]) == 0


def test_a_blank_window_stays_unknown(tmp_path):
    clone, victim = pair(4, 500, 2000)
    clone.windows[:, 3] = victim.windows[:, 3] = 7
    assert attack(tmp_path, clone, victim).final()["log2_rank"] == pytest.approx(np.log2(128.5))


@pytest.mark.parametrize("model", GAUSSIAN_MODELS)
def test_constant_windows_are_refused(tmp_path, model):
    clone, victim = (x.changed(np.ones_like) for x in pair(8, 100, 5))
    assert "all samples in the windows are constant" in refusal(
        tmp_path, stages_for(tmp_path, clone, victim, model=model)
    )


def test_auto_does_not_lose_faint_leakage_by_choosing_the_wrong_few_points(tmp_path):
    clone, victim = pair(17, 200, 1500, noise=6, length=40)
    auto, every = (
        attack(tmp_path, clone, victim, pooling=False, pois=pois).final() for pois in ("auto", "all")
    )
    assert auto["log2_rank"] < every["log2_rank"] + 5 < 60


def test_glitches_do_not_spoil_templates(tmp_path):
    def glitch(windows):
        random = np.random.default_rng(len(windows))
        hit = random.random(windows.shape[:2]) < 0.03
        windows[hit, 6:] += 30 * random.standard_normal(windows[hit, 6:].shape)
        return windows

    clone, victim = (x.changed(glitch) for x in pair(16, 200, 60, length=24))
    pooled = attack(tmp_path, clone, victim, pois="all").final()["log2_rank"]
    assert attack(tmp_path, clone, victim, pois="all", model="template").final()["log2_rank"] < pooled + 2


def test_traces_with_nan_are_left_out(tmp_path):
    clone, victim = pair(9, 200, 10)
    want = attack(tmp_path, clone.part(3, 200), victim).scores()
    clone.windows[:3, 7, 2] = np.nan
    done = attack(tmp_path, clone, victim)
    assert done.stage("profile")["profiling_traces"] == 197
    np.testing.assert_allclose(done.scores(), want, atol=1e-6)


def test_the_held_out_information_is_near_the_true_one(tmp_path):
    profile = attack(tmp_path, *pair(10, 2000, 5)).stage("profile")
    assert profile["perceived_information"] == pytest.approx(np.log2(1 + 2 * 1.25 / 4) / 2, abs=0.03)
    assert profile["pools"][0]["likeness"] > 0.95
    assert not profile["pooling_hurts"] and not profile["fixed_key"] and not profile.get("notes")


def test_a_device_without_leakage_is_not_called_secure(tmp_path):
    profile = attack(tmp_path, *pair(11, 500, 5, leaking=[])).stage("profile")
    assert not profile["leaks"] and "does not show that there is none" in " ".join(profile["notes"])


def test_pooling_is_said_to_hurt_where_sboxes_differ(tmp_path):
    gains = np.where(np.arange(16) % 3, 1, -1)[:, None]
    clone, victim = (x.changed(lambda w: w * gains) for x in pair(12, 1000, 5))
    assert "Pooling hurts" in " ".join(attack(tmp_path, clone, victim).stage("profile")["notes"])


def masked(seed, traces, key=None):
    made = capture(seed, traces, key, noise=0.7, length=40, leaking=[])
    masks = np.random.default_rng([seed, traces]).integers(0, 256, (traces, 16), np.uint8)
    made.windows[..., 7] += WEIGHT[masks]
    made.windows[..., 38] += WEIGHT[made.values ^ masks]
    return made, masks


def test_masks_are_overcome_by_templates_and_by_knowing_them_while_profiling(tmp_path):
    (clone, masks), (victim, _) = masked(13, 3000), masked(13, 400, KEY)
    templates = attack(tmp_path, clone, victim, model="template")
    assert sorted(templates.stage("profile")["pools"][0]["pois"][:2]) == [7, 38]
    assert templates.final()["log2_rank"] < 3
    assert attack(tmp_path, clone, victim, fields={"masks": masks}, known_masks=True).final()["log2_rank"] < 3
    assert attack(tmp_path, clone, victim).final()["log2_rank"] > 100


def test_long_windows_are_narrowed_to_the_samples_that_leak(tmp_path):
    clone, victim = (
        x.changed(lambda w: w[..., ::-1].astype(np.float32)) for x in pair(14, 300, 100, length=700)
    )
    done = attack(tmp_path, clone, victim, pilot=100)
    assert done.stage("profile")["pools"][0]["pois"][:2] == [698, 695]
    assert done.final()["log2_rank"] < 3


def test_narrowing_waits_until_faint_leakage_is_clear(tmp_path):
    clone, victim = (x.changed(lambda w: w[..., ::-1]) for x in pair(18, 1000, 5, noise=10, length=500))
    stages = stages_for(tmp_path, clone.part(0, 40), victim, pilot=32, pois=2)
    stages["more"] = {"role": "profiling", **clone.part(40, 1000).source(tmp_path, "more")}
    stages["pool"]["inputs"].append("more")
    assert run(tmp_path, stages).stage("profile")["pools"][0]["pois"] == [498, 495]


def test_own_labels_give_the_scores_that_keys_do(tmp_path):
    clone, victim = pair(15, 300, 10)
    weights = {"keys": None, "labels": WEIGHT[clone.values].astype(np.uint8)}
    for fields, options, own in [
        ({"keys": None, "labels": clone.values}, {}, {}),
        (weights, {"labels": "hamming-weight"}, {"own_labels": "weights"}),
    ]:
        got = attack(tmp_path, clone, victim, fields=fields, **options, **own).scores()
        np.testing.assert_array_equal(got, attack(tmp_path, clone, victim, **options).scores())
    for i, options in enumerate([{}, {"labels": "hamming-weight"}, {"model": "mlp"}]):
        stages = stages_for(tmp_path, clone, victim, fields=weights, **options)
        assert "own_labels: weights" in refusal(tmp_path, stages, name=f"refused{i}")
