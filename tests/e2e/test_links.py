"""Who may use a TCP link, and what malformed messages do."""

import json
import re

import numpy as np
import pytest
from live_support import VICTIM, dealer, free_ports
from sidestream import Client, Refused, live_pb2, transport_pb2
from sidestream.live_pb2 import Push, Watch
from sidestream.transport_pb2 import Envelope
from support import ROOT, run, sidestream, write_pipeline


def call(method, message=b"", **changes):
    message = message if isinstance(message, bytes) else message.SerializeToString()
    return Envelope(
        **{"protocol": 1, "id": 1, "method": method, "message": message, **changes}
    ).SerializeToString()


def push(**changes):
    fields = {"plaintexts": bytes(16), "keys": bytes(VICTIM.keys[0])}
    return call(
        "push", Push(**{"client": 9, "traces": 1, "samples": 48, "dtype": "int16", **fields, **changes})
    )


def answer(end, *frames):
    end.send_multipart(frames)
    assert end.poll(20_000)
    return Envelope.FromString(end.recv())


def assert_ignored(ends, *messages):
    for end in ends:
        for frames in messages:
            end.send_multipart(frames)
    assert not ends[0].poll(500) and not any(end.poll(0) for end in ends)


def test_only_listed_clients_reach_a_listener(lab):
    keys, others, address = lab.folder / "keys", lab.folder / "others", f"tcp://127.0.0.1:{free_ports()}"
    for arguments in ([keys], [keys, "--client", "second"], [others]):
        sidestream("keys", *arguments)
    assert "never replaced" in sidestream("keys", keys, status=2).stderr
    assert all(path.stat().st_mode & 0o077 == 0 for path in [keys, *keys.iterdir()])
    lab.start(lab.stages({"type": "ingest", "listen": address, "listen_keys": keys / "listener.key"}))
    with Client(address, keys / "client.key", timeout=30) as link:
        link.push(*VICTIM[:30])

    strangers = [
        dealer(lab.stack, address),
        dealer(lab.stack, address, others / "client.key", keys / "listener.key"),
    ]
    assert_ignored(strangers, [push(), bytes(96)], [call("watch", Watch())], [call("finish", Watch())])
    forged = json.loads((others / "client.key").read_text())
    forged["peers"] = json.loads((keys / "client.key").read_text())["peers"]
    (others / "forged.key").write_text(json.dumps(forged))
    with (
        pytest.raises(Refused, match="does not admit"),
        Client(address, others / "forged.key", timeout=30) as link,
    ):
        link.push(*VICTIM[0])

    admitted = dealer(lab.stack, address, keys / "client.key", keys / "listener.key")
    assert "the methods are" in answer(admitted, call("key")).error
    with Client(address, keys / "second.key", timeout=30) as link:
        link.push(*VICTIM[30:])
        link.finish()
    lab.assert_same_as_files(lab.wait())


def test_malformed_and_oversized_messages_do_no_harm(lab):
    lab.start(lab.stages(lab.listener()))
    address, samples = f"ipc://{lab.sockets}/victim", bytes(96)
    end = dealer(lab.stack, address)
    for words, frames in {
        "take 96 bytes, but 95 came": [push(), samples[1:]],
        "but 0 came": [push()],
        "one trace or more": [push(traces=0)],
        "of 1 to": [push(traces=2**32 - 1, samples=2**32 - 1), samples],
        "dtype is": [push(dtype="object"), samples],
        "do not divide": [push(traces=3, samples=16), samples],
        "knows of only 0": [push(first=2**64 - 1), samples],
        "at most 4096 bytes": [push(masks=bytes(5000)), samples],
        "not a Push": [call("push", b"\xff\xff")],
    }.items():
        assert words in answer(end, *frames).error
    assert_ignored(
        [end],
        [b""],
        [np.random.default_rng(1).bytes(1000)],
        [call("finish", protocol=2)],
        [push(), samples, b"surplus"],
        [call("finish", bytes(9 << 20))],
        [push(traces=3, samples=12 << 20, plaintexts=bytes(48), keys=bytes(48)), bytes(72 << 20)],
    )
    with Client(lab.sockets / "victim", timeout=30) as link:
        link.push(*VICTIM[:])
        link.finish()
    live = lab.wait()
    assert live.stage("victim")["restarts"] == 0
    lab.assert_same_as_files(live)


def test_stages_over_tcp_give_the_same_result_and_admit_only_their_own_key(lab):
    stages = lab.stages(VICTIM.files(lab.folder, "victim"))
    stages["clone"]["replicas"] = 2
    names = [*stages, "clone.1"]
    sidestream("deploy", "slurm", write_pipeline(lab.folder, stages), "--out", lab.folder)
    sidestream("keys", lab.folder)
    key, port = lab.folder / "sidestream-secrets" / "cluster.key", free_ports(len(names))
    flags = ["--keys", key, "--port", port, *(f"--host={name}=127.0.0.1" for name in names)]
    cluster = ["--pipeline", key.with_name("pipeline.yaml"), *flags]
    members = [lab.spawn("stage", name, *cluster, "--state", lab.folder / "state") for name in names]
    sidestream("stage", "clone", *cluster, "--check")

    address = f"tcp://127.0.0.1:{port}"
    assert_ignored(
        [dealer(lab.stack, address), dealer(lab.stack, address, lab.folder / "client.key", key)],
        [call("status")],
        [call("quit")],
    )
    assert answer(dealer(lab.stack, address, key, key), call("status")).message

    lab.process = lab.spawn("collect", *cluster, "--out", lab.out)
    spread = lab.wait()
    assert [member.wait(20) for member in members] == [0] * len(names)
    alone = run(lab.folder, stages, name="alone")
    assert spread.final() == alone.final()
    assert np.array_equal(spread.scores(), alone.scores())

    lab.spawn("stage", "rank", *cluster, "--state", lab.folder / "state")
    stages["rank"]["bits"] = 0.5
    changed = write_pipeline(lab.folder, stages, "changed")
    assert (
        "another pipeline"
        in sidestream("collect", "--pipeline", changed, *flags, "--out", lab.out, status=1).stderr
    )


@pytest.mark.parametrize("module", [live_pb2, transport_pb2])
def test_the_clients_messages_are_current(module):
    """If not, run `make client-messages`."""
    text = (ROOT / "proto" / module.DESCRIPTOR.name.split("/")[1]).read_text()
    numbered = []
    for message in module.DESCRIPTOR.message_types_by_name.values():
        numbered += [*message.fields, *(value for enum in message.enum_types for value in enum.values)]
    assert sorted(re.findall(r"(\w+) = (\d+);", text)) == sorted((x.name, str(x.number)) for x in numbered)
