"""Files, metadata and keys as they go wrong in a lab, and what ingest and export make of them."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
import time

import h5py
import numpy as np
import pytest
import scipy.io
import writers
from support import (
    BINARY,
    KEY,
    ROOT,
    SBOX,
    WEIGHT,
    evaluation,
    ingest,
    key_bytes,
    refusal,
    run,
    sidestream,
    simulated,
    write_pipeline,
)
from test_formats import KEYS, PLAINTEXTS, TRACES, WINDOWS, hex_rows, inspect, read_back


def export(source, role="attack", **options):
    return {
        "source": {"type": "ingest", "role": role, **source},
        "save": {"type": "export", "inputs": ["source"], "path": "out/out.npy", **options},
    }


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    """Traces with plaintexts, ciphertexts and random keys that fit."""
    back = read_back(tmp_path_factory.mktemp("capture"), {"type": "simulator", "traces": 200})
    return {"traces": back.pop("npy"), **back}


def test_attack_traces_with_several_keys_are_refused_unless_folded(tmp_path):
    keys = KEYS.copy()
    keys[123:] ^= np.random.default_rng(1).integers(1, 256, (177, 16), dtype=np.uint8)
    source = ingest(tmp_path, "set", TRACES, plaintexts=PLAINTEXTS ^ KEYS ^ keys, keys=keys)
    assert "row 123" in refusal(tmp_path, export(source))
    clone = {**source, "range": [0, 250]}
    folded = run(tmp_path, evaluation(clone, {**source, "range": [250, 300], "fold_keys": True}, WINDOWS))
    plain = ingest(tmp_path, "plain", TRACES, plaintexts=PLAINTEXTS, key=KEY, range=[250, 300])
    usual = run(tmp_path, evaluation(clone, plain, WINDOWS), name="usual")
    assert folded.final()["log2_rank"] == pytest.approx(usual.final()["log2_rank"], abs=0.2)


def test_a_few_misfits_are_rejected_and_many_are_refused(tmp_path, capture):
    ciphertexts = capture["ciphertexts"].copy()
    ciphertexts[[3, 50, 199], 0] ^= 1
    source = ingest(tmp_path, "set", **{**capture, "ciphertexts": ciphertexts})
    entry = run(tmp_path, export(source, "profiling")).stage("source")
    assert (entry["rejected"], entry["aes_check"]) == (3, "encryption")
    source = ingest(tmp_path, "set", **{**capture, "keys": capture["keys"][::-1]})
    assert "200 of the 200" in refusal(tmp_path, export(source, "profiling"))
    assert len(read_back(tmp_path, {**source, "check_key": False})["npy"]) == 200


def test_a_device_that_decrypts(tmp_path, capture):
    turned = {**capture, "plaintexts": capture["ciphertexts"], "ciphertexts": capture["plaintexts"]}
    back = read_back(tmp_path, ingest(tmp_path, "set", **turned))
    np.testing.assert_array_equal(back["plaintexts"], capture["plaintexts"])


def test_a_given_key_must_be_the_files_and_is_never_quoted(tmp_path):
    np.savez(tmp_path / "set.npz", traces=TRACES, plaintexts=PLAINTEXTS, keys=KEYS)
    message = refusal(tmp_path, export({"path": "set.npz", "key": KEY[::-1]}))
    assert "ignore: [keys]" in message and KEY not in message and KEY[::-1] not in message
    assert "has 15 bytes" in refusal(tmp_path, export({"path": "set.npz", "key": KEY[2:]}))
    assert "set 'cipher'" in refusal(tmp_path, export({"path": "set.npz"}), cipher="aes256")


def test_rows_never_filled_are_left_out_and_zero_texts_are_not(tmp_path):
    traces, plaintexts, keys = TRACES.copy(), PLAINTEXTS.copy(), KEYS.copy()
    traces[100:] = plaintexts[99:] = keys[100:] = 0
    source = ingest(tmp_path, "set", traces, plaintexts=plaintexts, keys=keys)
    assert run(tmp_path, export(source)).stage("source")["rejected"] == 200
    assert not (tmp_path / "out/out.keys.npy").exists()
    run(tmp_path, export(ingest(tmp_path, "zero", TRACES, keys=KEYS * 0), attack_keys=True))
    np.testing.assert_array_equal(np.load(tmp_path / "out/out.keys.npy"), KEYS * 0)
    assert not (tmp_path / "out/out.plaintexts.npy").exists()  # the earlier export's


@pytest.mark.parametrize("name", ["set.npy", "set.npz"])
def test_the_same_traces_cannot_profile_and_attack(tmp_path, name):
    np.save(tmp_path / "set.npy", TRACES)
    np.savez(tmp_path / "set.npz", traces=TRACES, plaintexts=PLAINTEXTS)
    source = {"type": "ingest", "path": name, "key": KEY}
    stages = evaluation(
        {**source, "range": [0, 201]}, {**source, "path": f"./{name}", "range": [200, 300]}, WINDOWS
    )
    assert "same traces" in refusal(tmp_path, stages)


def test_counts_that_disagree_are_refused_with_both_numbers(tmp_path):
    source = ingest(tmp_path, "set", TRACES, plaintexts=PLAINTEXTS[:299])
    assert "300 traces, but set.plaintexts.npy has 299" in refusal(tmp_path, export(source))
    assert run(tmp_path, export({**source, "uneven": True})).stage("source")["left_out"] == {
        "incomplete rows": 1
    }
    source = ingest(tmp_path, "other", TRACES, range=[10, 301])
    assert "ends at 301, but there are 300" in refusal(tmp_path, export(source))


def test_a_missing_file_in_a_numbered_run_is_noticed(tmp_path):
    (tmp_path / "plaintexts.txt").write_text("\n".join(hex_rows(PLAINTEXTS[:12])))
    for missing in (0, 5):
        files = {f"t{i}.npy": writers.npy(TRACES[i]) for i in range(12) if i != missing}
        source = {"path": writers.store(tmp_path / f"lacks{missing}", files), "plaintexts": "plaintexts.txt"}
        assert "11 traces, but plaintexts.txt has 12" in refusal(tmp_path, export(source))


def test_fields_that_could_be_another_sets_are_not_taken(tmp_path):
    for name, array in {"a_traces": TRACES, "b_traces": TRACES, "b_pt": PLAINTEXTS, "keys": KEYS}.items():
        np.save(tmp_path / name, array)
    assert inspect(tmp_path / "a_traces.npy")["fields"] == {}
    assert list(inspect(tmp_path / "b_traces.npy")["fields"]) == ["plaintexts"]
    assert "different sets" in sidestream("inspect", tmp_path, status=2).stderr
    np.savez(tmp_path / "set.npz", traces=TRACES, round_key=KEYS, textin=PLAINTEXTS)
    assert inspect(tmp_path / "set.npz")["key"] == "unknown"
    np.testing.assert_array_equal(read_back(tmp_path, {"path": "set.npz", "keys": "round_key"})["keys"], KEYS)


def test_disabled_and_repeated_segments_are_counted_and_not_read(tmp_path):
    segments = [{"traces": TRACES[i : i + n], "textin": PLAINTEXTS[i : i + n]} for i, n in [(0, 10), (10, 7)]]
    path = writers.store(
        tmp_path / "p.zip", writers.chipwhisperer(segments, [(0, True), (1, False), (0, True)])
    )
    entry = run(tmp_path, export({"path": path})).stage("source")
    assert entry["left_out"] == {"spare rows": 1, "disabled segments": 7, "repeated segments": 10}
    assert (entry["present"], entry["traces_out"]) == (28, 10)


def saved(save):
    def content(folder):
        with open(folder / "whole", "w+b") as file:
            save(file)
        return (folder / "whole").read_bytes()

    return content


def save_hdf5(file):
    with h5py.File(file, "w") as out:
        out["traces"] = TRACES


def damaged_npz(folder):
    content = bytearray(saved(lambda file: np.savez_compressed(file, traces=TRACES))(folder))
    content[9000] ^= 1
    return content


BAD_FILES = {
    "42000 bytes of data (300 rows), and 41990": lambda folder: writers.npy(TRACES)[:-10],
    "promises 300 traces, and the file holds 299": lambda folder: writers.trs(TRACES, PLAINTEXTS)[:-1],
    "promises 0 traces, and the file holds 300": lambda folder: writers.trs(TRACES, PLAINTEXTS, count=0),
    "truncated: the descriptor": lambda folder: writers.lecroy(TRACES)[:-1],
    "truncated: a variable": lambda folder: saved(lambda f: scipy.io.savemat(f, {"a": TRACES}))(folder)[:-9],
    "truncated file": lambda folder: saved(save_hdf5)(folder)[:-9],
    "damaged or truncated": lambda folder: saved(lambda f: np.savez(f, TRACES))(folder)[:-30],
    "compressed data are damaged": damaged_npz,
    "pickled": lambda folder: writers.npy(np.array([[1], [1, 2]], object)),
    "Python pickle": lambda folder: pickle.dumps(TRACES),
    "complex": lambda folder: writers.npy(TRACES * 1j),
    "XML": lambda folder: b"<?xml version='1.0'?><Trans/>",
    "empty": lambda folder: b"",
    "'raw'": lambda folder: TRACES.tobytes(),
    "square": saved(lambda f: scipy.io.savemat(f, {"a": TRACES[:70]})),
    "name one with 'dataset'. It holds A (300 x 70 int16), B": saved(
        lambda f: np.savez(f, A=TRACES, B=TRACES)
    ),
    "holds 256": saved(lambda f: np.savez(f, traces=TRACES, pt=PLAINTEXTS + np.int64(1))),
    "line 3: 2 cells": lambda folder: b"5,2,3\n4,5,6\n7,8\n1,2,3\n",
    "line 2: column 2: '5x' is not": lambda folder: b"5,2,3\n4,5x,6\n7,8,9\n",
    "line 2: column 2 is empty": lambda folder: b"5,2,3\n4,,6\n7,8,9\n",
    "line 1: column 1: '#N/A' is not": lambda folder: b"#N/A,2,3\n4,5,6\n7,8,9\n",
    "line 2: column 2: 'n/a' is not": lambda folder: b"Time,Ampl\n0,n/a\n1,5\n2,6\n",
    "line 4: column 1: 'Total' is not": lambda folder: b"Time,Ampl\n0,4\n1,5\nTotal,9\n",
    "numbered 2 and comes after 10": lambda folder: b"s1,s10,s2\n4,5,6\n7,8,9\n",
    "no arrays": saved(lambda f: scipy.io.savemat(f, {})),
    "codec 'zstd'": lambda folder: writers.store(
        folder / "z.zip", writers.zarr({"traces": TRACES}, codecs=[{"name": "zstd"}])
    ).read_bytes(),
}


@pytest.mark.parametrize("words", BAD_FILES)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, words):
    (tmp_path / "set.npy").write_bytes(BAD_FILES[words](tmp_path))
    message = sidestream("inspect", tmp_path / "set.npy", status=2).stderr
    assert words in message and "set.npy" in message


def test_a_file_under_another_formats_name_says_what_it_is(tmp_path):
    (tmp_path / "set.npy").write_bytes(writers.trs(TRACES, PLAINTEXTS))
    assert "set.npy is in the trs format" in sidestream("inspect", tmp_path / "set.npy").stdout


def test_inspect_sees_clipping(tmp_path):
    np.save(tmp_path / "whole.npy", TRACES)
    np.save(tmp_path / "cut.npy", TRACES.clip(None, 40))
    assert inspect(tmp_path / "whole.npy")["values"]["clipped_samples"] == 0
    assert inspect(tmp_path / "cut.npy")["values"]["clipped_samples"] == (TRACES >= 40).sum()


def lines(rows, between, end="\n"):
    return "".join(between.join(row) + end for row in rows)


HEX = hex_rows(PLAINTEXTS)
TEXTS = {
    "windows": ("\ufeff" + "\r\n".join(HEX).upper()).encode(),
    "utf-16": "\r\n".join(HEX).encode("utf-16"),
    "old mac": "\r".join(HEX).encode(),
    "sheet": (
        "Run 7, café;;\r\n;;\r\nNo;Plaintext;\r\n"
        + "".join(f'{i};"{x}";\r\n;;\r\n' for i, x in enumerate(HEX))
    ).encode("cp1252"),
    "prefixed": lines(([f"0x{b:x}" for b in row] for row in PLAINTEXTS), ", ").encode(),
    "padded with blanks": lines(([f"{b:2X}" for b in row] for row in PLAINTEXTS), " ", " \n").encode(),
    "colons": lines(([f"{b:02x}" for b in row] for row in PLAINTEXTS), ":").encode(),
    "words": lines(([x[i : i + 8] for i in range(0, 32, 8)] for x in HEX), " ").encode(),
    "decimal": lines((map(str, row) for row in PLAINTEXTS), "\t").encode(),
    "savetxt": lines(([f"{b:.18e}" for b in row] for row in PLAINTEXTS), " ").encode(),
    "raw": PLAINTEXTS.tobytes(),
}


@pytest.mark.parametrize("name", TEXTS)
def test_plaintexts_as_people_save_them(tmp_path, name):
    (tmp_path / "texts").write_bytes(TEXTS[name])
    back = read_back(tmp_path, ingest(tmp_path, "set", TRACES, plaintexts="texts"))
    np.testing.assert_array_equal(back["plaintexts"], PLAINTEXTS)


@pytest.mark.parametrize(
    ("row", "text", "words"),
    [
        (0, HEX[0][:-1] + "g", "line 1: column 1: character 32"),
        (4, HEX[4][1:], "line 5: column 1: an odd number"),
        (4, HEX[4][2:], "line 5: column 1: 15 bytes"),
        (299, "1.23457E+31", "line 300: column 1: a spreadsheet"),
    ],
)
def test_damaged_hex_is_refused_by_its_line(tmp_path, row, text, words):
    (tmp_path / "texts").write_text("\n".join([*HEX[:row], text, *HEX[row + 1 :]]))
    np.save(tmp_path / "set.npy", TRACES)
    assert (
        words
        in sidestream("inspect", tmp_path / "set.npy", "--plaintexts", tmp_path / "texts", status=2).stderr
    )


def test_a_spreadsheets_csv_reads_as_a_clean_one(tmp_path):
    values = TRACES / 7
    rows = lines(([repr(float(x)).replace(".", ",") for x in row] for row in values), ";", ";\r\n")
    (tmp_path / "set.csv").write_text("\ufeffsep=;\r\nCapture 12;;\r\n" + rows + ";;;\r\n")
    np.testing.assert_array_equal(read_back(tmp_path, {"path": "set.csv"})["npy"], values)


def test_a_changed_field_file_is_not_resumed_from(tmp_path):
    np.save(tmp_path / "traces.npy", TRACES)
    for plaintexts in (PLAINTEXTS, PLAINTEXTS[::-1]):
        np.save(tmp_path / "textin.npy", plaintexts)
        run(tmp_path, export({"path": "traces.npy"}))
        np.testing.assert_array_equal(np.load(tmp_path / "out/out.plaintexts.npy"), plaintexts)


def test_key_load_needs_no_plaintexts(tmp_path):
    keys = np.random.default_rng(2).integers(0, 256, (300, 2048), dtype=np.uint8)
    source = ingest(tmp_path, "set", TRACES, keys=keys)
    run(tmp_path, export(source, "profiling"), cipher="key-load")
    np.testing.assert_array_equal(np.load(tmp_path / "out/out.keys.npy"), keys)


def likelihood_stages(folder, likelihoods, **options):
    source = ingest(
        folder, "victim", likelihoods, plaintexts=PLAINTEXTS[: len(likelihoods)], key=KEY, **options
    )
    source["likelihoods"] = source.pop("path")
    return {
        "victim": source,
        "attack": {"type": "attacker", "inputs": ["victim"]},
        "rank": {"type": "ranker", "inputs": ["attack"]},
    }


LIKELIHOODS = np.random.default_rng(3).normal(-6, 1, (20, 16, 256))


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray])
def test_likelihoods_are_added_by_key_guess(tmp_path, layout):
    scores = run(tmp_path, likelihood_stages(tmp_path, layout(LIKELIHOODS))).scores()
    want = np.take_along_axis(LIKELIHOODS, SBOX[PLAINTEXTS[:20, :, None] ^ np.arange(256)], 2).sum(0)
    np.testing.assert_allclose(scores - scores[:, :1], want - want[:, :1], atol=1e-3)


def test_likelihoods_of_one_sbox_and_an_underflow(tmp_path):
    likelihoods = LIKELIHOODS[:, 2].copy()
    likelihoods[4, SBOX[PLAINTEXTS[4, 2] ^ key_bytes()[2]]] = -np.inf
    assert "list them in 'sboxes'" in refusal(tmp_path, likelihood_stages(tmp_path, likelihoods))
    result = run(tmp_path, likelihood_stages(tmp_path, likelihoods, sboxes=[2]))
    assert result.final()["subkeys"] == [2]
    assert "floored likelihoods" in result.stage("victim")["sources"]["victim"]["tallies"]


@pytest.mark.parametrize(("value", "words"), [(np.nan, "NaN"), (np.inf, "+inf"), (1 / 256, "probabilities")])
def test_what_is_no_likelihood_is_refused(tmp_path, value, words):
    likelihoods = LIKELIHOODS.copy()
    likelihoods[7, 3] = value
    message = refusal(tmp_path, likelihood_stages(tmp_path, likelihoods))
    assert "trace 7, S-box 3" in message and words in message


def test_export_replaces_nothing_but_its_own_files(tmp_path):
    source = ingest(tmp_path, "set", TRACES)
    np.save(tmp_path / "precious.npy", TRACES[:5])
    assert "not an earlier export" in refusal(tmp_path, export(source, path="precious.npy"))
    assert "being read" in refusal(tmp_path, export(source, path=source["path"]))
    assert len(np.load(tmp_path / "precious.npy")) == 5


def test_export_of_windows_from_two_sources(tmp_path):
    source = ingest(tmp_path, "set", TRACES, plaintexts=PLAINTEXTS, key=KEY)
    stages = evaluation({**source, "range": [0, 250]}, {**source, "range": [250, 300]}, WINDOWS)
    run(tmp_path, {**stages, "save": {"type": "export", "inputs": ["pool"], "path": "cut.npy"}})
    columns = (2 + 4 * np.arange(16)[:, None] + np.arange(3)).ravel()
    np.testing.assert_array_equal(np.load(tmp_path / "cut.victim.npy"), TRACES[250:, columns])
    assert list(inspect(tmp_path / "cut.clone.npy")["fields"]) == ["plaintexts", "keys"]


@pytest.mark.parametrize("kind", ["npy", "trs", "ets"])
def test_an_interrupted_export_looks_absent_and_resumes(tmp_path, kind):
    stages = export({"type": "simulator", "traces": 2000}, path=f"out/set.{kind}")
    path, partial = write_pipeline(tmp_path, stages), tmp_path / f"out/.set.{kind}.traces"
    command = [BINARY, "run", path, "--out", tmp_path / "pipeline.run"]
    environment = {**os.environ, "SIDESTREAM_COMMIT_SECONDS": "0"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (partial.exists() and partial.stat().st_size > 7e6):
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
    if process.returncode:
        assert not (tmp_path / f"out/set.{kind}").exists() or inspect(tmp_path / "out")["traces"] == 2000
    assert run(tmp_path, stages).stage("save")["traces_in"] == 2000
    resumed = read_back(tmp_path, {"path": f"out/set.{kind}"})
    whole = read_back(tmp_path, {"type": "simulator", "traces": 2000, "role": "attack"})
    np.testing.assert_array_equal(resumed["npy"], whole["npy"])
    np.testing.assert_array_equal(resumed["plaintexts"], whole["plaintexts"])


def write_ascad(path, samples, masks, mask_at, fixed_profiling_key):
    """A small file in the layout of ANSSI's extracted databases: byte 2 leaks, under a Boolean mask."""
    random = np.random.default_rng(4)
    members = [("plaintext", "u1", 16), ("key", "u1", 16), ("masks", "u1", masks), ("desync", "u4", (1,))]
    with h5py.File(path, "w") as file:
        for group, count in [("Profiling_traces", 3000), ("Attack_traces", 200)]:
            metadata = np.zeros(count, members)
            for name in ("plaintext", "key", "masks"):
                metadata[name] = random.integers(0, 256, metadata[name].shape)
            if fixed_profiling_key or group == "Attack_traces":
                metadata["key"] = key_bytes()
            value = SBOX[metadata["plaintext"][:, 2] ^ metadata["key"][:, 2]]
            traces = random.normal(0, 4, (count, samples))
            traces[:, 150] += 8 * WEIGHT[metadata["masks"][:, mask_at]]
            traces[:, 520] += 8 * WEIGHT[value ^ metadata["masks"][:, mask_at]]
            file[f"{group}/traces"] = traces.astype(np.int8)
            file[f"{group}/labels"], file[f"{group}/metadata"] = value.astype(np.int64), metadata


def test_ascad_group_is_chosen_by_role(tmp_path):
    write_ascad(tmp_path / "ASCAD.h5", 700, 16, 0, fixed_profiling_key=False)
    profiling, attack = inspect(tmp_path / "ASCAD.h5"), inspect(tmp_path / "ASCAD.h5", "--attack")
    assert (profiling["format"], profiling["traces"], profiling["key"]) == ("ascad", 3000, "varying")
    assert (attack["traces"], attack["key"], attack["fields"]["masks"]["bytes"]) == (200, "fixed", 16)
    places = {"labels": "labels", "masks": {"name": "masks", "bytes": [3, 5]}}
    back = read_back(tmp_path, {"path": "ASCAD.h5", **places})
    with h5py.File(tmp_path / "ASCAD.h5") as file:
        np.testing.assert_array_equal(back["labels"][:, 0], file["Profiling_traces/labels"])
        np.testing.assert_array_equal(back["masks"], file["Profiling_traces/metadata"]["masks"][:, 3:5])


def test_checksums_notice_a_change_that_keeps_size_and_time(tmp_path):
    source = ingest(tmp_path, "set", np.tile(TRACES, (10, 1)), plaintexts=np.tile(PLAINTEXTS, (10, 1)))
    files = run(tmp_path, export(source)).stage("source")["files"]
    assert [set(file) - {"path", "bytes"} for file in files] == [{"sampled_checksum"}, {"checksum"}]
    stages, before = export({**source, "full_checksums": True}), os.stat(source["path"])
    first = run(tmp_path, stages).stage("source")["files"][0]["checksum"]
    np.load(source["path"], "r+")[100, 0] = 999
    os.utime(source["path"], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(tmp_path, stages).stage("source")["files"][0]["checksum"] != first
    assert np.load(tmp_path / "out/out.npy")[100, 0] == 999


@pytest.mark.parametrize(
    ("example", "file", "layout", "changes"),
    [
        ("ascad-fixed-key", "ASCAD.h5", (700, 16, 0, True), ["--set", "profile.mlp.epochs=1"]),
        ("ascad-variable-key", "ascad-variable.h5", (1400, 18, 2, False), []),
    ],
)
def test_ascad_examples_on_files_of_their_layout(tmp_path, example, file, layout, changes):
    write_ascad(tmp_path / file, *layout)
    pipeline = shutil.copy(ROOT / "examples" / f"{example}.yaml", tmp_path)
    result = json.loads(sidestream("run", pipeline, "--out", tmp_path / "run", "--json", *changes).stdout)
    final = result["stages"]["rank"]["attacks"]["victim"]["final"]
    assert (final["subkeys"], final["profiling_traces"], final["attack_traces"]) == ([2], 3000, 200)
    assert changes or final["log2_rank"] == 0  # one epoch learns nothing of a masked value


def test_traces_are_not_turned_to_fit_a_list_that_is_too_long(tmp_path):
    source = ingest(tmp_path, "set", TRACES.T, plaintexts=PLAINTEXTS)
    assert "traces_in: columns" in refusal(tmp_path, export(source))
    np.testing.assert_array_equal(read_back(tmp_path, {**source, "traces_in": "columns"})["npy"], TRACES)


def test_headings_are_told_from_units_and_from_data(tmp_path):
    rows = lines(([*map(str, trace), text] for trace, text in zip(TRACES, HEX, strict=True)), ",")
    (tmp_path / "set.csv").write_text(lines([[*map(str, range(70)), "plaintext"], ["mV"] * 70], ",") + rows)
    back = read_back(tmp_path, {"path": "set.csv"})
    np.testing.assert_array_equal(back["npy"], TRACES)
    np.testing.assert_array_equal(back["plaintexts"], PLAINTEXTS)
    (tmp_path / "set.csv").write_text("Trace A,Trace B\n" + lines((map(str, x) for x in TRACES[:, :2]), ","))
    assert inspect(tmp_path / "set.csv")["samples"] == 2


def test_an_ets_file_whose_writer_was_killed(tmp_path):
    script = """import os, sys, h5py
file = h5py.File(sys.argv[1], "w", libver="latest")
traces = file.create_dataset("traces", data=[[1, 2, 3]] * 5, maxshape=(None, 3))
file.swmr_mode = True
file.flush()
os._exit(0)"""
    subprocess.run([sys.executable, "-c", script, tmp_path / "set.ets"], check=True)
    assert inspect(tmp_path / "set.ets")["values"]["max"] == 3


def test_a_key_given_as_keys_is_refused_and_not_shown(tmp_path):
    said = refusal(tmp_path, {**simulated(), "victim": {"type": "ingest", "path": "a.npy", "keys": KEY}})
    assert "write 'key'" in said and KEY not in said


def test_a_model_s_outputs_beside_the_traces_are_not_their_ciphertexts(tmp_path):
    np.save(tmp_path / "traces.npy", TRACES)
    np.save(tmp_path / "outputs.npy", LIKELIHOODS)
    assert "ciphertexts" not in inspect(tmp_path / "traces.npy")["fields"]
