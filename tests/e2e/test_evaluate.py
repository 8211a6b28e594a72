"""`evaluate`, `init` and `windows: auto`."""

import json

import numpy as np
from support import DATA, KEY, SBOX, WEIGHT, key_bytes, needs_data, refusal, run, sidestream, simulated

OTHER_KEY = "00112233445566778899aabbccddeeff"
STARTS = 40 + 70 * (np.arange(16) * 7 % 16)


def hamming(sbox, text, value):
    return WEIGHT[value][:, None] * np.array([0.5, 1, -0.7])


def save(folder, traces, key=KEY, leak=hamming, sboxes=range(16), gain=1, offset=0):
    random = np.random.default_rng(traces)
    plaintexts = random.integers(0, 256, (traces, 16), np.uint8)
    x = random.normal(0, 1, (traces, 1200))
    for sbox in sboxes:
        text = plaintexts[:, sbox]
        x[:, STARTS[sbox] : STARTS[sbox] + 3] += leak(sbox, text, SBOX[text ^ key_bytes(key)[sbox]])
    folder.mkdir()
    np.save(folder / "traces.npy", (gain * x + offset).astype(np.float32))
    np.save(folder / "plaintexts.npy", plaintexts)
    return folder


def evaluate(tmp_path, *arguments):
    result = json.loads(sidestream("evaluate", *arguments, "--out", tmp_path / "out", "--json").stdout)
    return result, " ".join(result["findings"])


def profiled_rank(result, source="victim"):
    return result["stages"]["rank"]["attacks"][source]["final"]["log2_rank"]


def spread_of_windows(result, peaks):
    """How far the windows are from lying alike around those samples, which they must hold."""
    windows = result["stages"]["pool"]["windows"]
    leads = np.array(peaks) - windows["starts"]
    assert leads.min() >= 0 and leads.max() < windows["length"]
    return np.ptp(leads)


def test_one_file_is_split_and_the_pipeline_that_ran_runs_again(tmp_path):
    result, findings = evaluate(tmp_path, save(tmp_path / "a: #b 'é\"", 600) / "traces.npy", "--key", KEY)
    assert profiled_rank(result) == 0 and result["lowest"]["log2_rank"] == 0
    assert spread_of_windows(result, STARTS) == 0
    assert "unconfirmed" not in findings and "misaligned" not in findings
    assert KEY not in (tmp_path / "out" / "report.html").read_text()
    again = sidestream("run", tmp_path / "out" / "pipeline.yaml", "--out", tmp_path / "again", "--json")
    assert json.loads(again.stdout)["lowest"] == result["lowest"]


def test_each_attack_has_its_key_and_a_misfit_is_told(tmp_path):
    files = (
        save(tmp_path / "a", 500, OTHER_KEY),
        save(tmp_path / "b", 60),
        save(tmp_path / "c", 90, gain=3, offset=20),
    )
    result, findings = evaluate(tmp_path, *files, "--key", KEY, "--key", KEY, "--profiling-key", OTHER_KEY)
    assert profiled_rank(result, "victim-1") == 0
    assert "'victim-2' do not fit" in findings and "'victim-1' do not fit" not in findings


def test_texts_and_keys_under_unusual_names_are_given_by_flags(tmp_path):
    for name, traces, key in ("a", 500, OTHER_KEY), ("b", 60, KEY):
        (save(tmp_path / name, traces, key) / "plaintexts.npy").rename(tmp_path / f"{name}1.npy")
    np.save(tmp_path / "a2.npy", np.tile(key_bytes(OTHER_KEY), (500, 1)))
    words = [
        "a/traces.npy",
        "b/traces.npy",
        "--key",
        KEY,
        "--profiling-keys",
        "a2.npy",
        "--plaintexts",
        "a1.npy",
    ]
    assert "1 --plaintexts for 2 trace files" in sidestream("evaluate", *words, status=2, cwd=tmp_path).stderr
    words += ["--plaintexts", "b1.npy"]
    assert profiled_rank(json.loads(sidestream("evaluate", *words, "--json", cwd=tmp_path).stdout)) == 0
    sidestream("init", *words, cwd=tmp_path)
    assert profiled_rank(json.loads(sidestream("run", "pipeline.yaml", "--json", cwd=tmp_path).stdout)) == 0
    twice = sidestream("evaluate", *words, "--profiling-key", KEY, status=2, cwd=tmp_path)
    assert "given twice" in twice.stderr


def test_sboxes_that_leak_differently_are_not_pooled(tmp_path):
    def unlike(sbox, text, value):
        return WEIGHT[value][:, None] * np.array([0.3, 1, 0]) * (-1) ** sbox

    result, findings = evaluate(tmp_path, save(tmp_path / "a", 1500, leak=unlike), "--key", KEY)
    assert "pooling would hurt" in findings and profiled_rank(result) == 0
    assert result["stages"]["pool"]["windows"]["pools"] == list(range(16))


def test_no_leakage_and_partial_leakage_are_said_plainly(tmp_path):
    result, findings = evaluate(tmp_path, save(tmp_path / "none", 600, sboxes=[]), "--key", KEY)
    assert "No leakage was found" in findings and "does not show that the device is secure" in findings
    assert result["lowest"]["log2_rank"] > 100
    result, findings = evaluate(tmp_path, save(tmp_path / "some", 600, sboxes=[2, 9]), "--key", KEY)
    assert "2 of 16 S-boxes leak" in findings and result["lowest"]["bits_not_attacked"] == 112
    stages = simulated(500, pool={"windows": "auto"})
    stages["clone"]["leakage"] = "none"
    assert "no leakage was found" in refusal(tmp_path, stages, status=1)


def test_a_device_that_leaks_only_its_plaintext_is_not_reported_as_broken(tmp_path):
    path = save(tmp_path / "a", 9000, leak=lambda sbox, text, value: hamming(sbox, text, text))
    result, findings = evaluate(tmp_path, path, "--key", KEY)
    assert "unconfirmed" in findings and result["lowest"]["log2_rank"] > 64


def test_without_a_key_cpa_gives_its_best(tmp_path):
    result, findings = evaluate(tmp_path, save(tmp_path / "a", 300))
    assert result["lowest"] is None and "no profiled attack" in findings
    assert result["stages"]["leakage"]["attacks"]["victim"]["best_key"] == KEY


def test_a_wrong_key_does_not_pass_for_a_secure_device(tmp_path):
    _, findings = evaluate(tmp_path, save(tmp_path / "a", 300), "--key", OTHER_KEY)
    assert "That key may be wrong" in findings


def test_bad_input_is_refused(tmp_path):
    path = save(tmp_path / "a", 30)
    assert (
        "AES takes 16 or 32" in sidestream("evaluate", path, "--key", "0011", status=2, cwd=tmp_path).stderr
    )
    assert (
        "same traces"
        in sidestream("evaluate", path, path, "--profiling-key", KEY, status=2, cwd=tmp_path).stderr
    )
    (path / "plaintexts.npy").unlink()
    assert "found no plaintexts" in sidestream("evaluate", path, status=2, cwd=tmp_path).stderr


def test_auto_finds_the_simulator_s_windows(tmp_path):
    done = run(tmp_path, simulated(victim_traces=150, pool={"windows": "auto"}))
    assert spread_of_windows(done.result, 130 + 96 * np.arange(16)) == 0
    assert done.final()["log2_rank"] == 0


def test_init_writes_a_pipeline_that_runs(tmp_path):
    for arguments in [], ["--force", save(tmp_path / "a", 600).name, "--key", KEY]:
        sidestream("init", *arguments, cwd=tmp_path)
        result = json.loads(sidestream("run", "pipeline.yaml", "--json", cwd=tmp_path).stdout)
        assert profiled_rank(result) == 0
    assert "already here" in sidestream("init", cwd=tmp_path, status=2).stderr


@needs_data
def test_stm32_em(tmp_path):
    result, findings = evaluate(tmp_path, DATA / "stm32-em", "--key", "179e481628aed2a6abf7158809cf4f3c")
    assert profiled_rank(result) == 0 and "misaligned" not in findings
    assert spread_of_windows(result, 197 + 208.33 * np.arange(16)) < 2
    assert result["stages"]["rank"]["attacks"]["victim"]["groups"]["mean_log2_rank"] < 6


@needs_data
def test_cw_two_keys_with_the_profiling_key_found_by_cpa(tmp_path):
    files = DATA / "cw-two-keys" / "premade", DATA / "cw-two-keys" / "exercise-1"
    result, findings = evaluate(tmp_path, *files, "--key", "7730772d6d7563682d6330306c203a29")
    assert profiled_rank(result) == 0 and "CPA recovered it" in findings
    assert spread_of_windows(result, [1317 + 176 * (b % 4) + 40 * (b // 4) for b in range(16)]) == 0


@needs_data
def test_jitter_is_pointed_out_and_undone(tmp_path):
    result, findings = evaluate(tmp_path, DATA / "cw-projects" / "jittertime.cwp")
    assert "misaligned" in findings and "-312 to 468" in findings and result["lowest"]["log2_rank"] == 0


@needs_data
def test_aes256_without_its_key_is_suspected(tmp_path):
    (path,) = (DATA / "trs-jlsca-simulated").glob("aes256*")
    assert "may be AES-256" in evaluate(tmp_path, path)[1]
