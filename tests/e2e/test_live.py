"""Traces pushed by the Python client."""

import math
import os
import resource
import shutil
import signal
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from live_support import CLONE, VICTIM, capture
from sidestream import Client, Refused
from sidestream._link import Link
from support import KEY, ROOT, refusal, run, sidestream, wait_until


def client(lab, name="victim"):
    return Client(lab.sockets / name, timeout=30)


def test_interleaved_pushes_give_the_result_of_files(lab):
    with client(lab, "clone") as clone, client(lab) as victim:
        victim.push(*VICTIM[:10])  # before the pipeline has started, and before any profiling trace
        lab.start(lab.stages(lab.listener(), lab.listener("clone")))
        victim.flush()
        for i in range(10, 60):
            clone.push(*CLONE[40 * (i - 10) : 40 * (i - 9)])
            victim.push(VICTIM.traces[i].astype(">i2"), bytes(VICTIM.plaintexts[i]), KEY.upper())
        assert wait_until(lambda: victim.rank and victim.rank.attack_traces == 60)
        assert not victim.should_stop
        clone.finish()
        sidestream("stop", lab.out)
        assert victim.ended == "it was stopped"
        assert not victim.push(*VICTIM[0])
    live = lab.wait()
    assert live.stage("victim")["traces"] == 60
    lab.assert_same_as_files(live)


def test_kills_during_pushes_lose_and_repeat_nothing(lab):
    victim, chance = capture(6000, seed=3, key=KEY, noise=400), np.random.default_rng(4)
    stages = lab.stages(lab.listener(stop={"traces": 6000}))
    lab.start(stages)
    with client(lab) as link:
        for turn, first in enumerate(range(0, 6000, 1000)):
            pid = wait_until(lambda: lab.status("victim").get("pids"))[0]
            moment = first + chance.integers(1, 1000)
            for i in range(first, first + 1000):
                link.push(*victim[i])
                if i == moment and turn % 2:
                    lab.process.kill()
                    lab.process.wait()
                    lab.start(stages)
                elif i == moment:
                    os.kill(pid, signal.SIGKILL)
            link.flush()
            if link.stored < 6000:
                wait_until(lambda pid=pid: lab.status("victim").get("pids") not in (None, [pid]))
        assert link.stored == 6000
    lab.assert_same_as_files(lab.wait(), victim)


def test_pushes_wait_while_the_spool_cannot_grow(lab):
    victim = capture(20_000, seed=5, key=KEY, noise=800)
    lab.start(lab.stages(lab.listener()))
    pid = wait_until(lambda: lab.status("victim").get("pids"))[0]
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
    with client(lab) as link:
        link.push(*victim[:])
        wait_until(lambda: "cannot write the spool" in lab.status("victim").get("activity", ""))
        assert link.stored == 0
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        link.finish()
    lab.assert_same_as_files(lab.wait(), victim)


def test_a_count_ends_the_source_exactly_and_a_larger_one_reopens_it(lab):
    lab.start(lab.stages(lab.listener(stop={"traces": 25})))
    with client(lab) as link:
        link.push(*VICTIM[:])
        link.flush()
        assert (link.stored, link.should_stop) == (25, True)
    lab.assert_same_as_files(lab.wait(), rows=slice(25))

    lab.start(lab.stages(lab.listener(stop={"traces": 25}), rank={"bits": 0.3}))
    assert lab.wait().final()["attack_traces"] == 25

    lab.start(lab.stages(lab.listener(stop={"traces": 60})))
    with client(lab) as link:
        link.push(*VICTIM[25:])
    lab.assert_same_as_files(lab.wait())


def test_the_example_stops_when_the_rank_is_low(lab):
    for name in ("live.yaml", "live_capture.py"):
        shutil.copy(ROOT / "examples" / name, lab.sockets)
    lab.process = lab.spawn("run", lab.sockets / "live.yaml", "--out", lab.out)
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python" / "src")}
    said = subprocess.check_output(
        [sys.executable, lab.sockets / "live_capture.py"], env=environment, timeout=60
    )
    assert b"the rank is below the threshold" in said
    final = lab.wait().final()
    assert final["log2_rank"] < 30 and 20 < final["attack_traces"] < 3000


def test_a_rank_over_two_bytes_does_not_stop_the_attack_on_the_whole_key(lab):
    two_bytes = {"starts": [0, 3], "length": 3}
    lab.start(
        lab.stages(
            lab.listener(stop={"log2_rank_below": 20}),
            pool2={"type": "pooler", "inputs": ["clone", "victim"], "windows": two_bytes, "sboxes": [0, 1]},
            profile2={"type": "profiler", "inputs": ["pool2"]},
            attack2={"type": "attacker", "inputs": ["pool2", "profile2"]},
            rank2={"type": "ranker", "inputs": ["attack2"]},
        )
    )
    with client(lab) as victim:
        victim.push(*VICTIM[:3])
        victim.flush()
        assert wait_until(lambda: lab.status("rank2").get("attacks") and victim.rank)
        assert victim.rank.log2_rank > 64 and not victim.should_stop
        victim.finish()
    assert lab.wait().stage("rank2")["attacks"]["victim"]["final"]["log2_rank"] <= 16


def test_bad_pushes_are_refused_and_the_run_goes_on(lab):
    def refused(words, *arguments, **fields):
        with pytest.raises(Refused, match=words), client(lab) as link:
            link.push(*arguments, **fields)

    traces, plaintexts, keys = VICTIM[:30]
    lab.start(lab.stages(lab.listener()))
    refused("without plaintexts", traces)
    refused("keys .* have 15 bytes", traces, plaintexts, keys[:, :15])
    refused("must share one key", traces, plaintexts, plaintexts)
    refused("does not fit", traces, plaintexts, bytes(16), ciphertext=plaintexts)
    with client(lab) as link:
        link.push(traces, plaintexts, keys)
    refused("trace 30 has another key", traces, plaintexts, bytes(16))
    refused("47 int16 samples", traces[:, :47], plaintexts, keys)
    with client(lab) as link:
        link.push(*VICTIM[30:])
        link.finish()
    lab.assert_same_as_files(lab.wait())


def test_a_push_that_times_out_queues_all_or_nothing(lab, monkeypatch):
    monkeypatch.setattr("sidestream._client.QUEUE_BYTES", 1000)
    monkeypatch.setattr("sidestream._client.SENDING_BYTES", 500)
    monkeypatch.setattr("sidestream._traces.MESSAGE_BYTES", 500)
    with Client(lab.sockets / "victim", timeout=0.1) as link:
        link.push(*VICTIM[:50])
        with pytest.raises(TimeoutError):
            link.push(*VICTIM[50:])
        link.timeout = 30
        lab.start(lab.stages(lab.listener()))
        link.push(*VICTIM[50:])
        link.finish()
    lab.assert_same_as_files(lab.wait())


def test_pushes_that_overtake_each_other_are_stored_in_order(lab, monkeypatch):
    monkeypatch.setattr("sidestream._traces.MESSAGE_BYTES", 500)
    monkeypatch.setattr("sidestream._client.SENDING_BYTES", 1500)
    send, held = Link._send, []

    def send_first_push_late(link, call, envelope, body=b""):
        if body and call.after is None and not held:
            held.append(partial(send, link, call, envelope, body))
            call.due = math.inf
            return
        send(link, call, envelope, body)

    def receive_then_send(link, envelope, receive=Link._receive):
        yield from receive(link, envelope)
        if envelope.error_kind and len(held) == 1:
            held.append(held[0]())

    monkeypatch.setattr(Link, "_send", send_first_push_late)
    monkeypatch.setattr(Link, "_receive", receive_then_send)
    lab.start(lab.stages(lab.listener()))
    with client(lab) as link:
        link.push(*VICTIM[:])
        link.finish()
    assert len(held) == 2
    lab.assert_same_as_files(lab.wait())


def test_the_client_checks_its_arguments(lab):
    with pytest.raises(TimeoutError, match="no answer"), Client(lab.sockets / "nobody", timeout=0.1) as link:
        traces, plaintexts, _ = VICTIM[:4]
        link.push(traces, plaintexts)
        for words, arguments in {
            "4 traces need 4 rows of plaintext": (traces, plaintexts[0]),
            "from 0 to 255": (traces[0], [256] * 16),
            "the earlier ones have 48 int16 samples": (traces.astype(float), plaintexts),
            "one trace in each row": (traces[None], plaintexts),
        }.items():
            with pytest.raises(ValueError, match=words):
                link.push(*arguments)
    with pytest.raises(ValueError, match="keys="):
        Client("tcp://127.0.0.1:1")


def test_a_client_learns_that_fresh_discarded_its_traces(lab):
    stages = lab.stages(lab.listener())
    lab.start(stages)
    with pytest.raises(Refused, match="afresh"), client(lab) as link:
        link.push(*VICTIM[:10])
        link.flush()
        lab.process.terminate()
        assert lab.wait(128 + signal.SIGTERM).result["status"] == "interrupted"
        lab.start(stages, "--fresh")
        link.push(*VICTIM[10:])


def test_stored_traces_are_checked_against_a_changed_key_and_for_damage(lab):
    lab.start(lab.stages(lab.listener()))
    with client(lab) as link:
        link.push(*VICTIM[:])
        link.finish()
    lab.wait()
    lab.start(lab.stages(lab.listener(key="00" * 15 + "ff")))
    assert "'key' is not the key" in lab.wait(2).stderr
    with open(lab.out / "state" / "victim.stage" / "spool", "r+b") as spool:
        spool.seek(-60, os.SEEK_END)
        spool.write(b"rot")
    lab.start(lab.stages(lab.listener()))
    assert "trace 59 fails its checksum" in lab.wait(1).stderr


def test_a_listener_replaces_neither_a_file_nor_a_live_socket(lab):
    (lab.sockets / "notes").write_text("mine")
    assert "is not a socket" in refusal(lab.folder, lab.stages(lab.listener("notes")))
    assert (lab.sockets / "notes").read_text() == "mine"
    stages = lab.stages(lab.listener())
    lab.start(stages)
    with client(lab) as link:
        link.push(*VICTIM[:])
        link.flush()
        assert (lab.sockets / "victim").stat().st_mode & 0o077 == 0
        assert "another program listens there" in refusal(lab.folder, stages)
        link.finish()
    assert lab.wait().final()["attack_traces"] == 60


@pytest.mark.parametrize(
    "options, words",
    [
        ({"listen": "tcp://127.0.0.1:5555"}, "sidestream keys"),
        ({"listen": "localhost:5555"}, "for a port, write tcp://"),
        ({"listen": "a.sock", "range": [0, 5]}, "'range' is not for a live source"),
        ({"listen": "a.sock", "plaintexts": "p.npy"}, "whose clients push them"),
        ({"path": "a.npy", "stop": {"traces": 5}}, "'stop' goes with"),
    ],
)
def test_options_that_do_not_fit_are_named(lab, options, words):
    assert words in refusal(lab.folder, lab.stages({"type": "ingest", **options}))


def test_stop_interrupts_a_run_with_no_live_source(lab):
    lab.start(lab.stages(VICTIM.files(lab.folder, "victim"), {"type": "simulator", "traces": 10**9}))
    wait_until(lambda: lab.status("profile"))
    assert "resumes it" in sidestream("stop", lab.out).stderr
    assert lab.wait(128 + signal.SIGTERM).result["status"] == "interrupted"
    assert run(lab.folder, lab.stages(VICTIM.files(lab.folder, "victim")), name="live").final()
