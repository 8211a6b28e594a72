"""The leakage and transform stages, against NumPy and SciPy."""

import json

import numpy as np
import pytest
from scipy import ndimage, signal, stats
from support import DATA, KEY, ROOT, SBOX, WEIGHT, ingest, key_bytes, needs_data, refusal, run, sidestream


def capture(traces=3000, samples=40, seed=1):
    """Sample 2 b leaks S-box b."""
    random = np.random.default_rng(seed)
    plaintexts = random.integers(0, 256, (traces, 16), np.uint8)
    x = random.normal(0, 2, (traces, samples))
    x[:, 0:32:2] += WEIGHT[SBOX[plaintexts ^ key_bytes()]]
    return x, plaintexts


def leakage(source, tests, **options):
    return {"victim": source, "test": {"type": "leakage", "inputs": ["victim"], "tests": tests, **options}}


def curve(done, name):
    return np.load(done.folder / "test" / f"{name}.npy")


def outcome(done, name):
    return done.stage("test")["tests"]["victim"][name]


def example(name, folder):
    return json.loads(sidestream("run", ROOT / "examples" / f"{name}.yaml", "--out", folder, "--json").stdout)


def plain_snr(x, classes):
    groups = [x[classes == c] for c in np.unique(classes)]
    return stats.f_oneway(*groups).statistic * (len(groups) - 1) / (len(x) - len(groups))


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32", "float64"])
def test_snr_sost_and_cpa_equal_scipy(tmp_path, dtype):
    x, plaintexts = capture()
    x = (x * 6).astype(dtype)
    source = ingest(tmp_path, "victim", x, plaintexts=plaintexts, key=KEY)
    done = run(tmp_path, leakage(source, ["snr", "sost", "cpa", "correlation"]))
    x, text = x.astype(float), plaintexts[:, 5]
    np.testing.assert_allclose(curve(done, "snr")[5], plain_snr(x, text), rtol=1e-5)

    groups = [x[text == c] for c in range(256) if (text == c).sum() > 1]
    means, errors = np.array([g.mean(0) for g in groups]), np.array([stats.sem(g) ** 2 for g in groups])
    sost = ((means[:, None] - means) ** 2 / (errors[:, None] + errors + 1e-30)).sum((0, 1)) / 2
    np.testing.assert_allclose(curve(done, "sost")[5], sost, rtol=1e-4)

    r = stats.zscore(WEIGHT[SBOX[text[:, None] ^ np.arange(256)]]).T @ stats.zscore(x) / len(x)
    np.testing.assert_allclose(curve(done, "cpa")[5], abs(r).max(0), atol=1e-5)
    np.testing.assert_allclose(curve(done, "correlation")[5], r[key_bytes()[5]], atol=1e-5)
    scores = (len(x) - 3) / 2 * np.arctanh(abs(r).max(1)) ** 2
    np.testing.assert_allclose(done.scores(attacker="test")[5], scores, rtol=1e-4)
    assert done.stage("test")["attacks"]["victim"]["best_key"] == KEY
    assert [peak["sample"] for peak in outcome(done, "snr")["peaks"]] == list(range(0, 32, 2))


def test_sost_of_few_quantised_traces_peaks_where_they_leak(tmp_path):
    random = np.random.default_rng(1)
    plaintexts, x = random.integers(0, 256, (1000, 16), np.uint8), random.normal(0, 2, (1000, 40))
    x[:, :16] += 3 * WEIGHT[SBOX[plaintexts ^ key_bytes()]]
    source = ingest(tmp_path, "victim", x.round().astype(np.int8), plaintexts=plaintexts, key=KEY)
    assert list(curve(run(tmp_path, leakage(source, ["sost"])), "sost").argmax(1)) == list(range(16))


def test_ttest_equals_scipy_with_groups_from_a_field_or_the_fixed_plaintext(tmp_path):
    x, plaintexts = capture(samples=33)
    random = np.random.default_rng(2).random(len(x)) < 0.6
    plaintexts[~random] = 7
    x[~random, 32] *= 2
    a, b = x[~random], x[random]
    want = [stats.ttest_ind(a, b, equal_var=False).statistic]
    want += [stats.ttest_ind((a - a.mean(0)) ** 2, (b - b.mean(0)) ** 2, equal_var=False).statistic]
    by_text = ingest(tmp_path, "a", x, plaintexts=plaintexts)
    by_field = ingest(tmp_path, "b", x, groups=random.astype(np.uint8))
    for i, (source, options) in enumerate([(by_text, {}), (by_text, {"fixed": "07" * 16}), (by_field, {})]):
        done = run(tmp_path, leakage(source, ["ttest"], **options), name=f"way{i}")
        np.testing.assert_allclose(curve(done, "ttest"), want, atol=1e-4)
        assert [peak["leaks"] for peak in outcome(done, "ttest")["peaks"]] == [False, True]


def test_a_device_that_does_not_leak_raises_no_more_alarms_than_stated(tmp_path):
    """200 stretches of 100 samples stand for 200 devices, each tested at a level of 5%."""
    device = {"type": "simulator", "leakage": "none", "fixed_versus_random": True, "traces": 500}
    short = {**device, "windows": {"start": 0, "stride": 4, "length": 4}, "samples": 100}
    threshold = outcome(run(tmp_path, leakage(short, ["ttest"], alpha=0.05), name="short"), "ttest")[
        "threshold"
    ]
    done = run(tmp_path, leakage({**device, "samples": 20000}, ["ttest", "snr", "cpa"]))
    alarms = abs(curve(done, "ttest")).reshape(2, 200, 100).max(2) > np.array(threshold)[:, None]
    assert 0 < alarms.any(0).sum() <= stats.binom.ppf(0.99, 200, 0.05)
    assert not any(outcome(done, name)["leaks"] for name in ["ttest", "snr", "cpa"])


@pytest.mark.parametrize("target", ["last-round", "last-round-distance", "decryption"])
def test_cpa_from_ciphertexts_gives_the_master_key(tmp_path, target):
    device = {"type": "simulator", "traces": 400, "noise": 1, "key": KEY}
    done = run(tmp_path, leakage(device, ["cpa", "correlation"]), target=target)
    assert done.stage("test")["attacks"]["victim"]["best_key"] == KEY
    assert all(peak["leaks"] for peak in outcome(done, "correlation")["peaks"])


def test_known_masks_and_own_labels(tmp_path):
    x, plaintexts = capture(samples=34)
    masks = np.random.default_rng(3).integers(0, 256, plaintexts.shape, np.uint8)
    masked = SBOX[plaintexts ^ key_bytes()] ^ masks
    x[:, 0:32:2] += WEIGHT[masked] - WEIGHT[masked ^ masks]
    source = ingest(tmp_path, "victim", x, plaintexts=plaintexts, masks=masks, key=KEY)
    assert not outcome(run(tmp_path, leakage(source, ["cpa"]), name="blind"), "cpa")["leaks"]
    done = run(tmp_path, leakage(source, ["snr", "cpa"], value="masked", labels="hamming-weight"))
    assert done.stage("test")["attacks"]["victim"]["best_key"] == KEY
    np.testing.assert_allclose(curve(done, "snr")[3], plain_snr(x, WEIGHT[masked[:, 3]]), rtol=1e-4)
    source = {**ingest(tmp_path, "own", x, labels=masked[:, :2].copy()), "role": "profiling"}
    snr = curve(run(tmp_path, leakage(source, ["snr"]), name="own"), "snr")
    np.testing.assert_allclose(snr, [plain_snr(x, masked[:, b]) for b in range(2)], rtol=1e-5)


def test_long_traces_in_passes_with_commits_and_small_messages(tmp_path):
    x, plaintexts = capture(4500, 32)
    wide = np.tile(x.astype(np.float32), 130)
    wide[7, 0] = wide[7, -1] = np.nan
    source = {**ingest(tmp_path, "victim", wide, plaintexts=plaintexts), "batch": 1000}
    done = run(tmp_path, leakage(source, ["snr"]), env={"SIDESTREAM_COMMIT_SECONDS": "0"})
    want = plain_snr(np.delete(x, 7, 0), np.delete(plaintexts[:, 2], 7))
    np.testing.assert_allclose(curve(done, "snr")[2], np.tile(want, 130), rtol=1e-4)
    assert done.stage("victim")["rejected"] == 1


def test_what_cannot_be_tested_is_refused(tmp_path):
    x, plaintexts = capture(400)
    source = ingest(tmp_path, "victim", x, plaintexts=plaintexts)
    assert "none of its first plaintexts is repeated" in refusal(tmp_path, leakage(source, ["ttest"]))
    assert "have 0 and 400 traces" in refusal(tmp_path, leakage(source, ["ttest"], fixed="00" * 16))
    assert "key of 'victim' is unknown" in refusal(tmp_path, leakage(source, ["correlation"]))
    assert "has no ciphertexts" in refusal(tmp_path, leakage(source, ["cpa"]), target="last-round")
    flat = ingest(tmp_path, "flat", np.ones_like(x), plaintexts=plaintexts)
    assert "samples are constant" in refusal(tmp_path, leakage(flat, ["snr"]))


@pytest.fixture(params=["base", "avx2", "avx512"])
def each_isa(request, monkeypatch):
    monkeypatch.setenv("SIDESTREAM_ISA", request.param)


def transformed(folder, x, name, crop_after=None, **options):
    stages = {
        "victim": ingest(folder, name, x),
        "change": {"type": "transform", "inputs": ["victim"], **options},
        "cut": {"type": "transform", "inputs": ["change"], "crop": crop_after},
        "out": {
            "type": "export",
            "inputs": ["cut" if crop_after else "change"],
            "path": folder / f"{name}.npy",
        },
    }
    if not crop_after:
        del stages["cut"]
    run(folder, stages, name=name)
    return np.load(folder / f"{name}.npy")


@pytest.mark.usefixtures("each_isa")
def test_transform_equals_scipy_whole_and_in_part(tmp_path):
    x = (capture(50, 301)[0] * 50).astype(np.int16)
    cropped = transformed(tmp_path, x, "crop", crop=[3, 77])
    assert cropped.dtype == x.dtype and (cropped == x[:, 3:77]).all()

    steps = {"crop": [10, 300], "filter": {"high": 0.1, "taps": 31}, "magnitude": True, "decimate": 4}
    smooth = ndimage.convolve1d(x[:, 10:300].astype(float), signal.firwin(31, 0.1, fs=1), mode="nearest")
    whole = transformed(tmp_path, x, "all", **steps)
    np.testing.assert_allclose(whole, abs(smooth)[:, :288].reshape(50, 72, 4).mean(2), rtol=1e-6)
    assert (transformed(tmp_path, x, "part", crop_after=[1, 30], **steps) == whole[:, 1:30]).all()
    slopes = transformed(tmp_path, x, "slopes", filter=[1, -1])
    assert (slopes[:, 1:] == np.diff(x)).all()


@pytest.mark.parametrize("count", [300, 1001])
@pytest.mark.usefixtures("each_isa")
def test_a_long_filter_matches_scipy_in_whole_traces_and_in_parts(tmp_path, count):
    random = np.random.default_rng(count)
    x, taps = random.integers(-900, 900, (5, 9001), np.int32), random.normal(size=count)
    want = signal.convolve(
        np.pad(x, ((0, 0), (count // 2, (count - 1) // 2)), "edge"), taps[None], "valid", "direct"
    )
    for name, part in {"whole": [0, 9001], "long": [1234, 8000], "short": [8990, 9001]}.items():
        got = transformed(tmp_path, x, name, crop_after=part, filter=taps.tolist())
        np.testing.assert_allclose(got, want[:, slice(*part)], atol=1e-8, rtol=0)


@pytest.mark.usefixtures("each_isa")
def test_centred_products_use_the_means_of_the_first_traces(tmp_path):
    x = capture(300)[0] + 1000
    products = [{"first": [0, 2], "second": [5, 8], "at": [0, 10]}, {"first": [30, 33]}]
    c = x - x[:100].mean(0)
    want = [(c[:, at : at + 2, None] * c[:, None, at + 5 : at + 8]).reshape(300, 6) for at in (0, 10)]
    got = transformed(tmp_path, x, "products", crop_after=[4, 14], products=products, mean_traces=100)
    np.testing.assert_allclose(got, np.hstack([*want, c[:, 30:33]])[:, 4:14], atol=1e-8)


def test_second_order_cpa_breaks_the_masked_preset_and_first_order_does_not(tmp_path):
    lowest = example("second-order-cpa", tmp_path / "second")["lowest"]
    assert lowest["log2_rank"] == 0 and "partial" not in lowest
    done = run(tmp_path, leakage({"type": "simulator", "preset": "masked", "traces": 5000}, ["cpa"]))
    assert [peak["sbox"] for peak in outcome(done, "cpa")["peaks"] if peak["leaks"]] == [0, 1]


def test_masking_shows_at_order_two_only(tmp_path):
    peaks = example("fixed-versus-random", tmp_path)["stages"]["test"]["tests"]["device"]["ttest"]["peaks"]
    assert [peak["leaks"] for peak in peaks] == [False, True]


@needs_data
def test_last_round_cpa_finds_the_master_key_of_an_fpga(tmp_path):
    path = DATA / "dpav2-last-round" / "dpa_v2_sub.ets"
    pipeline = ROOT / "examples" / "last-round-cpa.yaml"
    done = sidestream("run", pipeline, "--set", f"victim.path={path}", "--out", tmp_path, "--json")
    result = json.loads(done.stdout)
    assert result["stages"]["cpa"]["attacks"]["victim"]["best_key"] == "0000000000000003243f6a8885a308d3"
    assert result["lowest"]["log2_rank"] == 0


def test_a_t_test_alone_screens_late_blocks_as_other_tests_do(tmp_path):
    x, plaintexts = capture(traces=100_000)
    x, groups = x.astype(np.float32), plaintexts[:, 15] % 2
    x[40_000, 7], x[70_000, 39], x[70_001], x[99_999] = np.nan, np.inf, 0, 0
    source = ingest(tmp_path, "victim", x, plaintexts=plaintexts, groups=groups)
    done = run(tmp_path, leakage(source, ["ttest"]))
    assert outcome(done, "ttest")["traces"] == 99_997
    assert done.stage("victim")["rejected"] == 3
    x[70_000, 39] = x[70_000, :39].max()
    x, groups = (np.delete(a, [40_000, 70_001, 99_999], 0) for a in (x.astype(float), groups))
    t = stats.ttest_ind(x[groups == 0], x[groups == 1], equal_var=False).statistic
    np.testing.assert_allclose(curve(done, "ttest")[0], t, atol=1e-4)
