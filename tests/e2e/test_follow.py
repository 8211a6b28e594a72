"""Trace files that appear in a folder while the run goes on."""

import io
import resource
import time

import numpy as np
from live_support import VICTIM, capture
from support import KEY, sidestream, wait_until


def follower(path, **options):
    return {"type": "ingest", "path": path, "follow": True, "settle": 0.1, **options}


def await_traces(lab, count):
    wait_until(lambda: lab.status("victim").get("traces") == count)


def await_activity(lab, words):
    wait_until(lambda: words in lab.status("victim").get("activity", ""))


def test_files_are_taken_once_in_order_and_only_when_whole(lab):
    def content(number):
        traces, plaintexts, keys = VICTIM[5 * number : 5 * number + 5]
        np.savez(file := io.BytesIO(), traces=traces, plaintexts=plaintexts, keys=keys)
        return file.getvalue()

    folder = lab.folder / "captures"
    stages = lab.stages(follower(folder))
    lab.start(stages)
    await_activity(lab, "waiting for files")
    folder.mkdir()
    (folder / "2.npz").write_bytes(content(2)[:-100])
    for number in (0, 1, *range(3, 11)):
        (folder / f"{number}.npz").write_bytes(content(number))
    await_traces(lab, 10)
    await_activity(lab, "2.npz")

    lab.process.kill()
    lab.process.wait()
    (folder / "0.npz").unlink()
    lab.start(stages)
    (folder / "2.npz").write_bytes(content(2))
    await_traces(lab, 55)
    (folder / "11.npz").write_bytes(content(11))
    (folder / "12.npz").write_bytes(content(0)[:50])
    sidestream("stop", lab.out)
    live = lab.wait()
    assert any(
        "left out at the stop: 1" in note and "12.npz" in note for note in live.stage("victim")["notes"]
    )
    lab.assert_same_as_files(live)


def test_a_file_that_parses_is_left_while_it_is_open_for_writing(lab):
    np.save(lab.folder / "in_0.npy", VICTIM.plaintexts[:30])
    np.save(lab.folder / "in_1.npy", VICTIM.plaintexts[30:])
    np.save(lab.folder / "wave_0.npy", VICTIM.traces[:30])
    mapped = np.lib.format.open_memmap(lab.folder / "wave_1.npy", "w+", np.int16, (30, 48))
    options = {"plaintexts": lab.folder / "in_*.npy", "key": KEY, "stop": {"traces": 60}}
    lab.start(lab.stages(follower(lab.folder / "wave_*.npy", **options)))
    await_traces(lab, 30)
    time.sleep(0.5)
    await_activity(lab, "wave_1.npy is still being written")
    mapped[:] = VICTIM.traces[30:]
    del mapped
    lab.assert_same_as_files(lab.wait())


def test_a_large_file_is_finished_after_a_crash_in_its_middle(lab):
    victim, folder = capture(20_000, seed=6, key=KEY, noise=800), lab.folder / "captures"
    folder.mkdir()
    stages = lab.stages(follower(folder, stop={"traces": 20_000}))
    lab.start(stages)
    pid = wait_until(lambda: lab.status("victim").get("pids"))[0]
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    np.savez(folder / "all.npz", **vars(victim))
    assert "cannot write the spool" in lab.wait(1).stderr
    (spool,) = lab.out.glob("state/victim.stage/spool-*")
    assert spool.stat().st_size > 500_000
    lab.start(stages)
    lab.assert_same_as_files(lab.wait(), victim)


def test_one_trace_a_file_with_a_growing_list_of_plaintexts(lab):
    folder = lab.folder / "captures"
    folder.mkdir()
    lab.start(lab.stages(follower(folder, key=KEY, stop={"traces": 60})))
    with open(folder / "plaintexts.txt", "w", buffering=1) as plaintexts:
        for i in range(60):
            plaintexts.write(VICTIM.plaintexts[i].tobytes().hex() + "\n")
            np.save(folder / f"trace{i}.npy", VICTIM.traces[i])
            if i in (0, 20):
                await_traces(lab, i + 1)
        lab.assert_same_as_files(lab.wait())


def test_traces_of_deleted_files_stay_when_the_stop_is_raised(lab):
    folder = lab.folder / "captures"
    folder.mkdir()
    for name, rows in {"0.npz": slice(20), "1.npz": slice(20, 60)}.items():
        np.savez(folder / name, **dict(zip(vars(VICTIM), VICTIM[rows], strict=True)))
    lab.start(lab.stages(follower(folder, stop={"traces": 25})))
    assert lab.wait().final()["attack_traces"] == 25
    (folder / "0.npz").unlink()
    lab.start(lab.stages(follower(folder, stop={"traces": 60})))
    lab.assert_same_as_files(lab.wait())
