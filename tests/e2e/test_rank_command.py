"""`sidestream rank`, on tables with known answers and on what other tools write."""

import json

import numpy as np
import pytest
from support import KEY, ROOT, key_bytes, sidestream

CASES = ROOT / "tests" / "cases" / "rank"
EXPECTED = json.loads((CASES / "expected.json").read_text())
MIDDLE = EXPECTED["aes128-middle"]

# FIPS 197, appendices A.1 and B.
PAIR = ["--plaintext", "3243f6a8885a308d313198a2e0370734", "--ciphertext", "3925841d02dc09fbdc118597196a0b32"]
LAST_ROUND_KEY = "d014f9a8c9ee2589e13f0cc8b6630ca6"


def case(name):
    with np.load(CASES / "tables.npz") as tables:
        return tables[name]


@pytest.fixture
def command(tmp_path):
    def run(scores, *flags, status=0):
        np.save(tmp_path / "scores.npy", scores)
        return sidestream("rank", tmp_path / "scores.npy", *flags, status=status)

    return run


@pytest.fixture
def rank(command):
    return lambda scores, key, *flags: json.loads(command(scores, "--key", key, "--json", *flags).stdout)


@pytest.mark.parametrize("name", EXPECTED)
def test_known_cases(rank, name):
    scores, expected = case(name), EXPECTED[name]
    for method in ("auto", "mc", "histogram"):
        result = rank(scores, expected["key"], "--method", method)
        assert result["log2_rank"] == pytest.approx(expected["log2_rank"], abs=0.1)
        assert result["converged"] and result["uncertainty"] <= 0.1
        assert all(result[count] == int(expected[count]) for count in ("better", "tied") if count in result)
        assert result.get("flag") == {"key-impossible": "impossible", "key-last": "below-median"}.get(name)
    assert result["log2_low"] - 0.001 <= expected["log2_rank"] <= result["log2_high"] + 0.001


@pytest.mark.parametrize("values", [256, 1000])
def test_two_subkeys_agree_with_exhaustive_counting(rank, values):
    scores = np.random.default_rng(1).integers(-400, 0, (2, values))
    sums, digits = np.add.outer(*scores), 2 if values == 256 else 4
    for a, b in [(0, 255), (17, 3), (values - 1, 9)]:
        result = rank(scores / 10, f"{a:0{digits}x}{b:0{digits}x}")
        assert (result["better"], result["tied"]) == ((sums > sums[a, b]).sum(), (sums == sums[a, b]).sum())
        assert (
            result["byte_ranks"][0]
            == (scores[0] > scores[0, a]).sum() + ((scores[0] == scores[0, a]).sum() + 1) / 2
        )


def test_scales_and_csv_give_the_same_rank(rank, command, tmp_path):
    logs = case("aes128-middle")
    probabilities = np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True)
    want = rank(logs, MIDDLE["key"])["log2_rank"]
    assert "--scale" in command(probabilities, "--key", MIDDLE["key"], status=2).stderr
    for scores, scale in [
        (probabilities, "linear"),
        (logs / np.log(2), "log2"),
        (-np.exp(logs), "correlation-product"),
    ]:
        assert rank(scores, MIDDLE["key"], "--scale", scale)["log2_rank"] == pytest.approx(want, abs=0.01)
    np.savetxt(tmp_path / "scores.csv", logs, delimiter=",")
    assert (
        f"2^{want:.2f} of 2^128" in sidestream("rank", tmp_path / "scores.csv", "--key", MIDDLE["key"]).stdout
    )


@pytest.mark.parametrize("scale", ["correlation", "signed-correlation"])
def test_correlations_get_the_bayesian_extension(rank, scale):
    r = np.random.default_rng(2).uniform(-0.9, 0.9, (2, 256))
    z = np.arctanh(r if scale == "signed-correlation" else abs(r))
    sums = np.add.outer(*(z * abs(z)))
    assert rank(r, "0102", "--scale", scale)["better"] == (sums > sums[1, 2]).sum()


def test_monte_carlo_reports_its_working(rank):
    scores = case("aes128-middle")
    result = rank(scores, MIDDLE["key"], "--plain", "--bootstrap", "--bits", 0, "--samples", 5000)
    assert (result["method"], result["samples"]) == ("mc", 5000) and 0.4 < result["share_above"] < 0.6
    assert result["bootstrap"]["log2_low"] < MIDDLE["log2_rank"] < result["bootstrap"]["log2_high"]
    weights = np.exp(result["delta"] * scores)
    mean = ((weights * scores).sum(axis=1) / weights.sum(axis=1)).sum()
    assert mean == pytest.approx(scores[range(16), key_bytes(MIDDLE["key"])].sum(), abs=1)
    assert (
        rank(scores, MIDDLE["key"], "--seed", 2) != rank(scores, MIDDLE["key"]) == rank(scores, MIDDLE["key"])
    )
    assert rank(case("key-below-the-median"), EXPECTED["key-below-the-median"]["key"])["delta"] < 0


@pytest.mark.parametrize("name", ["overconfident", "nearly-flat-like-correlation"])
def test_without_rescaling_the_budget_runs_out_and_says_so(command, name):
    flags = ["--key", EXPECTED[name]["key"], "--delta", 1, "--plain", "--samples", 10000, "--json"]
    done = command(case(name), *flags)
    result = json.loads(done.stdout)
    assert not result["converged"] and result["delta"] == 1 and "budget ran out" in done.stderr
    assert (
        result["log2_rank"] > 0 and result["log2_low"] <= EXPECTED[name]["log2_rank"] <= result["log2_high"]
    )


def test_keys_are_read_as_typed_or_refused(rank, command):
    scores, key = case("aes128-middle"), MIDDLE["key"]
    for typed in (key.upper(), "0x" + key, bytes.fromhex(key).hex(" ")):
        assert rank(scores, typed) == rank(scores, key)
    for typed in (key[:-2], key + "00", key[:-1]):
        assert key[:8] not in command(scores, "--key", typed, status=2).stderr
    assert "transpose" in command(scores.T, "--key", key, status=2).stderr
    assert "--key" in command(scores, status=2).stderr


@pytest.mark.parametrize("where, value", [((5, 7), np.nan), ((5, 7), np.inf), (5, -np.inf)])
def test_bad_scores_are_refused_by_subkey(command, where, value):
    scores = case("aes128-middle")
    scores[where] = value
    assert "subkey 5" in command(scores, "--key", MIDDLE["key"], status=2).stderr


@pytest.mark.parametrize("subkeys, flags", [(KEY, []), (LAST_ROUND_KEY, ["--last-round"])])
def test_an_unknown_key_is_found_where_the_ranker_puts_it(rank, command, subkeys, flags):
    scores = np.random.default_rng(3).normal(size=(16, 256))
    scores[range(16), key_bytes(subkeys)] = 2.9
    log2_rank = rank(scores, KEY, *flags)["log2_rank"]
    search = json.loads(command(scores, *PAIR, *flags, "--enumerate", 26, "--json").stdout)["search"]
    assert search["verified"] and search["found_key"] == KEY
    assert 12 < log2_rank == pytest.approx(search["log2_position"], abs=0.1)
    assert "not verified" in command(scores, *PAIR, *flags, "--enumerate", 10).stdout


def test_a_table_that_lost_a_column_is_refused(tmp_path):
    (tmp_path / "scores.csv").write_text(("0.5," * 255 + "\n") * 16)
    assert "255 values" in sidestream("rank", tmp_path / "scores.csv", "--key", KEY, status=2).stderr
