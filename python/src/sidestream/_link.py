"""Calls to a listener, each repeated until it is answered. One thread uses a link."""

import itertools
import json
import math
import os
import socket
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import zmq
from google.protobuf.message import Message

from .live_pb2 import Acquisition
from .transport_pb2 import Envelope

PROTOCOL = 1
BAD_INPUT = 2
PROBE_SECONDS = 0.2


class Refused(Exception):
    """The pipeline will not take this client or its traces. The message says why."""


@dataclass
class Call:
    method: str
    message: bytes
    body: bytes | memoryview
    due: float = 0  # when to ask what became of it
    after: "Call | None" = None  # it was sent while this one was unanswered, and may have overtaken it
    answered: bool = False


def _use_keys(dealer: zmq.Socket[bytes], path: Path) -> None:
    try:
        keys = json.loads(path.read_bytes())
        (server,) = keys["peers"]
        dealer.curve_serverkey = server.encode()
        dealer.curve_publickey = keys["public"].encode()
        dealer.curve_secretkey = keys["secret"].encode()
    except (ValueError, KeyError, TypeError, AttributeError, zmq.ZMQError):
        raise ValueError(f"{path} is not a client's key file; make one with `sidestream keys`") from None


class Link:
    def __init__(self, address: str, keys: Path | None) -> None:
        remote = address.startswith("tcp://")
        if remote != (keys is not None):
            raise ValueError("keys= goes with a tcp:// address, and only there; see `sidestream keys`")
        self.trouble = "no answer"
        self.heard = time.monotonic()
        self._calls: dict[int, Call] = {}
        self._ids = itertools.count(1)
        self._dealer: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
        for option, value in {
            zmq.LINGER: 100,
            zmq.RECONNECT_IVL: 10,
            zmq.RECONNECT_IVL_MAX: 100,
            zmq.CONNECT_TIMEOUT: 2000,
            zmq.TCP_MAXRT: 15000,
            zmq.MAXMSGSIZE: 1 << 20,
            zmq.IPV6: "[" in address,
        }.items():
            self._dealer.set(option, value)
        if not remote:  # TCP sizes its own
            self._dealer.set(zmq.SNDBUF, 4 << 20)
        if keys:
            _use_keys(self._dealer, keys)
        self._denials: zmq.Socket[bytes] = self._dealer.get_monitor_socket(zmq.EVENT_HANDSHAKE_FAILED_AUTH)
        self._dealer.connect(
            address if remote else "ipc://" + os.path.abspath(address.removeprefix("ipc://"))
        )
        self._bell, self._bell_pull = socket.socketpair()
        self._poller = zmq.Poller()
        for source in (self._dealer, self._denials, self._bell.fileno()):
            self._poller.register(source, zmq.POLLIN)

    def close(self) -> None:
        self._dealer.disable_monitor()
        for end in (self._denials, self._dealer, self._bell, self._bell_pull):
            end.close()

    def wake(self) -> None:
        """Ends the wait in `answers`. Any thread may call this."""
        with suppress(OSError):  # already closed
            self._bell_pull.send(b"!")

    def busy(self, method: str) -> bool:
        return any(call.method == method for call in self._calls.values())

    def call(
        self, method: str, request: Message, body: bytes | memoryview = b"", after: Call | None = None
    ) -> Call:
        call = Call(method, request.SerializeToString(), body, after=after)
        self._start(call)
        return call

    def answers(self) -> Iterator[Acquisition]:
        """Waits a moment, and gives whatever answers came."""
        ready = dict(self._poller.poll(int(1000 * PROBE_SECONDS)))
        if self._denials in ready:
            raise Refused("the listener does not admit this client's key")
        if self._bell.fileno() in ready:
            self._bell.recv(4096)
        if self._dealer in ready:
            yield from self._receive(Envelope.FromString(self._dealer.recv()))
        for number, call in list(self._calls.items()):
            if call.due == math.inf and call.after and call.after.answered:
                self._start(self._calls.pop(number))
            elif time.monotonic() >= call.due:
                self._send(call, Envelope(protocol=PROTOCOL, kind=Envelope.PROBE, id=number))

    def _start(self, call: Call) -> None:
        number = next(self._ids)  # a new one each time, so that answers to earlier probes are stale
        self._calls[number] = call
        if call.after and call.after.answered:
            call.after = None
        envelope = Envelope(protocol=PROTOCOL, id=number, method=call.method, message=call.message)
        self._send(call, envelope, call.body)

    def _send(self, call: Call, envelope: Envelope, body: bytes | memoryview = b"") -> None:
        call.due = time.monotonic() + PROBE_SECONDS
        frames = [envelope.SerializeToString(), body] if body else [envelope.SerializeToString()]
        with suppress(zmq.Again):  # a later probe finds that it was lost
            self._dealer.send_multipart(frames, zmq.DONTWAIT, copy=False)

    def _receive(self, envelope: Envelope) -> Iterator[Acquisition]:
        self.heard = time.monotonic()
        if envelope.id not in self._calls or envelope.kind == Envelope.WORKING:
            return
        call = self._calls[envelope.id]
        if envelope.error_kind == BAD_INPUT:
            if not call.after:
                raise Refused(envelope.error)
            call.due = math.inf  # it is made again in its turn, and only that refusal counts
        elif envelope.error_kind:  # a full disk, say: the next probe has the call made again
            self.trouble = envelope.error
        elif envelope.kind == Envelope.UNKNOWN:
            self._start(self._calls.pop(envelope.id))
        else:
            del self._calls[envelope.id]
            call.answered, call.after = True, None
            yield Acquisition.FromString(envelope.message)
