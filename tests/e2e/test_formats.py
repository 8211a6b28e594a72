"""Files that other libraries write read back equal, and those libraries read what `export` writes."""

import json
import zipfile

import estraces
import h5py
import numpy as np
import pytest
import scipy.io
import trsfile
import writers
from support import DATA, KEY, SBOX, WEIGHT, evaluation, ingest, key_bytes, needs_data, run, sidestream
from trsfile.parametermap import TraceParameterMap, TraceSetParameterMap
from trsfile.traceparameter import ByteArrayParameter

RANDOM = np.random.default_rng(5)
PLAINTEXTS = RANDOM.integers(0, 256, (300, 16), dtype=np.uint8)
KEYS = np.tile(key_bytes(), (300, 1))
TRACES = RANDOM.normal(0, 16, (300, 70)).round().astype(np.int16)
TRACES[:, 3:67:4] += 3 * WEIGHT[SBOX[PLAINTEXTS ^ KEYS]]
WINDOWS = {"start": 2, "stride": 4, "length": 3}
ALL = {"traces": TRACES, "plaintext": PLAINTEXTS, "key": KEYS}


def hex_rows(array):
    return [row.tobytes().hex() for row in array]


def read_back(folder, source, **export):
    """The traces and fields that a source gives, by way of .npy files."""
    out = folder / "back" / "out.npy"
    stages = {
        "source": {"type": "ingest", "role": "profiling", **source},
        "save": {"type": "export", "inputs": ["source"], "path": out, **export},
    }
    run(folder, stages, "--fresh", name="back")
    return {path.name.split(".")[1]: np.load(path) for path in out.parent.iterdir()}


def inspect(path, *flags):
    return json.loads(sidestream("inspect", path, "--json", *flags).stdout)


def beside(folder, path, **options):
    """For a format with no fields of its own."""
    (folder / "plaintexts.txt").write_text("\n".join(hex_rows(PLAINTEXTS)))
    return {"path": path, "plaintexts": folder / "plaintexts.txt", "key": KEY, **options}


def in_npy(folder):
    np.save(folder / "traces.npy", np.asfortranarray(TRACES.astype(">i2")))
    np.save(folder / "textins.npy", PLAINTEXTS.astype(np.int64))
    np.save(folder / "key.npy", key_bytes())
    return folder


def in_records(folder):
    records = np.zeros(300, [("plaintext", "S32"), ("flag", "?"), ("trace", "i2", 70), ("key", "u1", 16)])
    records["plaintext"], records["trace"], records["key"] = hex_rows(PLAINTEXTS), TRACES, KEYS
    np.save(folder / "set.npy", records)
    return folder / "set.npy"


def in_npz(folder, save=np.savez):
    save(folder / "set.npz", **{**ALL, "plaintext": np.array(hex_rows(PLAINTEXTS))})
    return folder / "set.npz"


def in_trs2(folder):
    headers = {
        trsfile.Header.TRACE_SET_PARAMETERS: TraceSetParameterMap(KEY=ByteArrayParameter(bytes.fromhex(KEY)))
    }
    with trsfile.trs_open(folder / "set.trs", "w", headers=headers) as file:
        for samples, text in zip(TRACES, PLAINTEXTS, strict=True):
            parameters = TraceParameterMap(INPUT=ByteArrayParameter(text.tobytes()))
            file.append(trsfile.Trace(trsfile.SampleCoding.SHORT, samples, parameters))
    return folder / "set.trs"


def in_trs1(folder):
    unknown_and_empty_tags = b"\x7e\x82\x2c\x01" + bytes(300) + b"\x46\x00"
    key_at_16 = b"\x6e\x01\x10\x6d\x04\x10\0\0\0\x70\x01\x10"
    (folder / "set").write_bytes(
        writers.trs(TRACES, np.hstack([PLAINTEXTS, KEYS]), unknown_and_empty_tags + key_at_16)
    )
    return folder / "set"


def in_ets(folder):
    writer = estraces.ETSWriter(str(folder / "set.ets"))
    writer.add_trace_header_set(estraces.read_ths_from_ram(TRACES, plaintext=PLAINTEXTS, key=KEYS))
    writer.close()
    return folder / "set.ets"


def in_hdf5(folder, **storage):
    with h5py.File(folder / "set.h5", "w") as file:
        file.create_dataset("run/power", data=TRACES, **storage)
        file.create_dataset("run/field", data=TRACES[::-1])
        file["run/pt"] = hex_rows(PLAINTEXTS)
        file["run"].attrs["key"] = KEY
    return {"path": folder / "set.h5", "dataset": "power"}


def in_matlab(folder, arrays=ALL, **options):
    scipy.io.savemat(folder / "set.mat", arrays, **options)
    return folder / "set.mat"


def in_matlab73(folder, **storage):
    characters = np.array([list(map(ord, row)) for row in hex_rows(PLAINTEXTS)], np.uint16)
    with h5py.File(folder / "set.mat", "w", userblock_size=512) as file:
        for name, array, kind in [
            ("data", TRACES, "int16"),
            ("pt", characters, "char"),
            ("key", KEYS * 1.0, "double"),
        ]:
            file.create_dataset(name, data=array.T, **storage).attrs["MATLAB_class"] = np.bytes_(kind)
    with open(folder / "set.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return folder / "set.mat"


def in_project(path, compression=zipfile.ZIP_STORED):
    parts = np.array_split(np.arange(300), 12)
    segments = [{"traces": TRACES[i], "textin": PLAINTEXTS[i], "keylist": KEYS[i]} for i in parts]
    return writers.store(path, writers.chipwhisperer(segments), compression)


def in_zarr(path):
    return writers.store(path, writers.zarr({"traces": TRACES, "plaintexts": PLAINTEXTS, "keys": KEYS}, 64))


def in_lecroy(folder):
    files = {f"C1Trace{i}.trc": writers.lecroy(TRACES[i : i + 1], "<>"[i % 2]) for i in range(300)}
    return beside(folder, writers.store(folder / "scope", files))


def in_sequence(folder):
    (folder / "C1.trc").write_bytes(writers.lecroy(TRACES))
    return beside(folder, folder / "C1.trc")


def in_raw(folder):
    (folder / "set.bin").write_bytes(
        b"abc" + np.hstack([PLAINTEXTS, TRACES.astype(">i2").view(np.uint8)]).tobytes()
    )
    layout = {"dtype": "int16", "samples": 70, "big_endian": True, "header": 3, "before": 16}
    return {"path": folder / "set.bin", "raw": layout, "plaintexts": {"bytes": [0, 16]}, "key": KEY}


def in_csv(folder):
    heading = ["", "plaintext", *(f"key{i}" for i in range(16)), *range(70)]
    rows = [[i, text, *key_bytes(), *TRACES[i]] for i, text in enumerate(hex_rows(PLAINTEXTS))]
    (folder / "set.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in [heading, *rows]))
    return folder / "set.csv"


def in_scope_exports(folder):
    for i, trace in enumerate(TRACES):
        rows = "".join(f"{2e-9 * at:.3e},{value}\r\n" for at, value in enumerate(trace))
        (folder / f"tek{i + 1}.csv").write_text(f"Model,X\r\nRecord Length,70\r\n\r\nTIME,CH1\r\n{rows}")
    return beside(folder, folder / "tek*.csv")


def in_batches(folder):
    for i, rows in enumerate(np.array_split(np.arange(300), 11)):
        for name, array in ALL.items():
            np.save(folder / f"{name}_{i}.npy", array[rows])
    return folder


FORMATS = {
    "npy": in_npy,
    "npy records": in_records,
    "npz": in_npz,
    "npz deflated": lambda folder: in_npz(folder, np.savez_compressed),
    "trs 1": in_trs1,
    "trs 2": in_trs2,
    "ets": in_ets,
    "hdf5": in_hdf5,
    "hdf5 shuffled": lambda folder: in_hdf5(folder, chunks=(64, 17), compression="gzip", shuffle=True),
    "hdf5 summed": lambda folder: in_hdf5(folder, chunks=(7, 33), fletcher32=True),
    "matlab 4": lambda folder: in_matlab(folder, format="4"),
    "matlab 5": in_matlab,
    "matlab 5 in columns": lambda folder: in_matlab(
        folder, {k: v.T for k, v in ALL.items()}, do_compression=True
    ),
    "matlab 5 struct": lambda folder: in_matlab(
        folder, {"s": {**ALL, "plaintext": np.array(hex_rows(PLAINTEXTS), object), "key": KEY}}
    ),
    "matlab 7.3": in_matlab73,
    "matlab 7.3 deflated": lambda folder: in_matlab73(folder, compression="gzip", chunks=(9, 40)),
    "chipwhisperer": lambda folder: in_project(folder / "project") / "p.cwp",
    "chipwhisperer zipped": lambda folder: in_project(folder / "p.zip", zipfile.ZIP_DEFLATED),
    "zarr": lambda folder: in_zarr(folder / "project"),
    "zarr zipped": lambda folder: in_zarr(folder / "p.zip"),
    "lecroy": in_lecroy,
    "lecroy sequence": in_sequence,
    "raw": in_raw,
    "csv": in_csv,
    "scope exports": in_scope_exports,
    "batches": in_batches,
}


def attack(folder, source):
    clone, victim = ({"type": "ingest", **source, "range": rows} for rows in ([0, 250], [250, 300]))
    return run(folder, evaluation(clone, victim, WINDOWS))


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reference")
    return attack(folder, ingest(folder, "set", TRACES, plaintexts=PLAINTEXTS, key=KEY))


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_traces_and_the_same_rank(tmp_path, reference, name):
    (tmp_path / "files").mkdir()
    source = FORMATS[name](tmp_path / "files")
    source = source if isinstance(source, dict) else {"path": source}
    back = read_back(tmp_path, source)
    np.testing.assert_array_equal(back["npy"], TRACES)
    np.testing.assert_array_equal(back["plaintexts"], PLAINTEXTS)
    np.testing.assert_array_equal(back["keys"], KEYS)
    result = attack(tmp_path, source)
    assert 20 < reference.final()["log2_rank"] < 120
    np.testing.assert_allclose(result.scores(), reference.scores(), atol=1e-3)
    assert result.final()["log2_rank"] == pytest.approx(reference.final()["log2_rank"], abs=0.01)


@pytest.mark.parametrize(
    "dtype", ["i1", "u1", "<u2", ">i4", "<u4", ">i8", "<u8", "<f2", ">f2", ">f4", "<f8", "?"]
)
def test_npy_of_every_numeric_type(tmp_path, dtype):
    traces = (TRACES / 7 if "f" in dtype else TRACES).astype(dtype)
    back = read_back(tmp_path, ingest(tmp_path, "set", traces), samples=[5, 64])
    np.testing.assert_array_equal(back["npy"], traces[:, 5:64])


def test_more_files_than_stay_open(tmp_path):
    traces = np.vstack([TRACES, TRACES + 1])
    for i, trace in enumerate(traces):
        with h5py.File(tmp_path / f"t{i}.h5", "w") as file:
            file["trace"], file["plaintext"] = trace, PLAINTEXTS[i % 300]
    back = read_back(tmp_path, {"path": tmp_path / "t*.h5"})
    np.testing.assert_array_equal(back["npy"], traces)
    np.testing.assert_array_equal(back["plaintexts"], np.vstack([PLAINTEXTS] * 2))


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "float32", "float64"])
def test_other_libraries_read_what_is_exported(tmp_path, dtype):
    traces = TRACES.astype(dtype)
    traces[7] = 0
    kept = np.arange(300) != 7
    stages = {
        "source": {**ingest(tmp_path, "set", traces, plaintexts=PLAINTEXTS, key=KEY), "role": "profiling"}
    }
    for kind in ("trs", "ets"):
        stages[kind] = {"type": "export", "inputs": ["source"], "path": f"out.{kind}"}
    assert run(tmp_path, stages).stage("trs")["exports"]["source"]["traces"] == 299
    with trsfile.open(tmp_path / "out.trs") as file:
        np.testing.assert_array_equal([trace.samples for trace in file], traces[kept])
        np.testing.assert_array_equal([trace.parameters["INPUT"].value for trace in file], PLAINTEXTS[kept])
        assert bytes(file[298].parameters["KEY"].value).hex() == KEY
    exported = estraces.read_ths_from_ets_file(str(tmp_path / "out.ets"))
    np.testing.assert_array_equal(exported.samples[:], traces[kept])
    np.testing.assert_array_equal(exported.plaintext, PLAINTEXTS[kept])
    for kind in ("trs", "ets"):
        np.testing.assert_array_equal(read_back(tmp_path, {"path": f"out.{kind}"})["npy"], traces[kept])
    run(tmp_path, stages, "--fresh")  # its own files may be replaced


PUBLISHED = [
    ("stm32-em", "matlab4", 300, 5000, "float32", "179e481628aed2a6abf7158809cf4f3c", 0),
    ("cw-two-keys/premade", "npy", 100, 5000, "float64", None, 0),
    ("cw-two-keys/exercise-1/traces.npy", "npy", 100, 5000, "float64", None, 0),
    ("cw-projects/Tutorial_B5.cwp", "chipwhisperer", 50, 5000, "float64", KEY, 50),
    ("cw-projects/jittertime.cwp", "chipwhisperer", 50, 5000, "float64", KEY, 50),
    ("dpav2-last-round", "ets", 20000, 50, "int16", "0000000000000003243f6a8885a308d3", 1024),
    ("opentitan-cwzip", "chipwhisperer", 100, 1200, "uint16", "811e3731b0120a7842781e22b25cddf9", 100),
    ("trs-jlsca-simulated/aes128*", "trs", 500, 1920, "int8", None, 0),
    ("trs-jlsca-simulated/aes256*", "trs", 500, 2688, "int8", None, 0),
    ("trs-keysight/90x500xfloat.trs", "trs", 90, 500, "float32", None, 0),
    ("trs-keysight/example.trs", "trs2", 1, 528, "float32", None, 0),
]


@needs_data
@pytest.mark.parametrize(("path", "kind", "traces", "samples", "dtype", "key", "fitting"), PUBLISHED)
def test_published_sets_open_as_they_are(path, kind, traces, samples, dtype, key, fitting):
    found = inspect(DATA / path, "--show-key")
    assert (found["format"], found["traces"], found["samples"], found["dtype"]) == (
        kind,
        traces,
        samples,
        dtype,
    )
    assert found["fields"]["plaintexts"]["bytes"] == 16
    assert found["fields"].get("keys", {}).get("first") == key
    assert found.get("aes_check", {}).get("encrypted", 0) == fitting
    assert not key or key not in sidestream("inspect", DATA / path).stdout + json.dumps(inspect(DATA / path))


@needs_data
def test_published_values(tmp_path):
    assert inspect(DATA / "stm32-em")["values"]["clipped_samples"] == 5009
    old = read_back(tmp_path, {"path": DATA / "trs-keysight/90x500xfloat.trs"})
    assert old["npy"][0, :3] == pytest.approx([64.36563, 246.33212, 97.83284])
    assert hex_rows(old["plaintexts"])[0] == "43b94e34d3a221b27640c5ad87fbe5df"
    new = read_back(tmp_path, {"path": DATA / "trs-keysight/example.trs"})
    assert new["npy"][0, :3] == pytest.approx([3.861294, 1.1826736, 5.5792522])
    assert hex_rows(new["ciphertexts"]) == ["f6ffdf8a347c2503bb0a119be5e17ed5"]


@needs_data
def test_stm32_em_is_broken_with_ten_traces(tmp_path):
    files = {"type": "ingest", "path": DATA / "stm32-em"}
    victims = {f"victim{i or ''}": {**files, "range": [200 + 10 * i, 210 + 10 * i]} for i in range(10)}
    windows = {"start": 167, "stride": 208.33, "length": 80}
    stages = (
        evaluation({**files, "range": [0, 200]}, {}, windows, pool={"inputs": ["clone", *victims]}) | victims
    )
    result = run(tmp_path, stages)
    assert np.mean([result.final(name)["log2_rank"] for name in victims]) <= 6


def test_more_small_files_than_stay_in_memory(tmp_path):
    traces = RANDOM.integers(-999, 999, (480, 30_001), np.int16)
    files = {f"C1Trace{i}.trc": writers.lecroy(traces[i : i + 1]) for i in range(len(traces))}
    back = read_back(tmp_path, {"path": writers.store(tmp_path / "scope", files)})
    np.testing.assert_array_equal(back["npy"], traces)


@pytest.mark.parametrize("storage", [{}, {"shuffle": True}, {"compression": "gzip"}], ids=str)
def test_hdf5_chunks_after_a_user_block_with_some_never_written(tmp_path, storage):
    wanted = TRACES.copy()
    wanted[64:128, 32:] = 7
    with h5py.File(tmp_path / "set.h5", "w", userblock_size=1024) as file:
        traces = file.create_dataset(
            "traces", TRACES.shape, np.int16, chunks=(64, 32), fillvalue=7, **storage
        )
        traces[128:], traces[:64], traces[64:128, :32] = TRACES[128:], TRACES[:64], TRACES[64:128, :32]
    np.testing.assert_array_equal(read_back(tmp_path, {"path": tmp_path / "set.h5"})["npy"], wanted)


def test_an_hdf5_dataset_that_is_made_of_other_files(tmp_path):
    layout = h5py.VirtualLayout(TRACES.shape, np.int16)
    for first in 0, 150:
        with h5py.File(tmp_path / f"part{first}.h5", "w") as file:
            layout[first : first + 150] = h5py.VirtualSource(
                file.create_dataset("x", data=TRACES[first : first + 150])
            )
    with h5py.File(tmp_path / "set.h5", "w") as file:
        file.create_virtual_dataset("traces", layout)
    np.testing.assert_array_equal(read_back(tmp_path, {"path": tmp_path / "set.h5"})["npy"], TRACES)
