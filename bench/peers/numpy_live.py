"""A live attack in pyzmq and NumPy: each trace is a message, and whatever has come is appended to a file,
synced, acknowledged and added to the sums that the scores come from. It would not survive a restart.

As a script it is the listener: FOLDER ADDRESS DTYPE SAMPLES [SECRET_KEY]. The folder has its profiling set.
"""

import os
import struct
import sys
from pathlib import Path
from typing import Any

import numpy as np
import zmq
from numpy.typing import NDArray

from bench.peers import scalib_rank
from bench.peers.numpy_templates import Attack, Sums, cut_windows

BATCH_BYTES, QUEUE_BYTES, SOCKET_BYTES = 8 << 20, 32 << 20, 4 << 20
RANK, FINISH = b"r", b"f"


def open_socket(row_bytes: int, address: str) -> zmq.Socket[bytes]:
    socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.DEALER)
    socket.hwm = QUEUE_BYTES // row_bytes
    if address.startswith("ipc"):
        socket.sndbuf = SOCKET_BYTES
    return socket


class Client:
    def __init__(self, address: str, row_bytes: int, server_key: bytes | None) -> None:
        self.socket, self.pushed, self.stored = open_socket(row_bytes, address), 0, 0
        self.socket.rcvhwm = 0
        if server_key:
            self.socket.curve_publickey, self.socket.curve_secretkey = zmq.curve_keypair()
            self.socket.curve_serverkey = server_key
        self.socket.connect(address)

    def push(self, trace: NDArray[Any], plaintext: bytes) -> None:
        self.socket.send(b"".join((plaintext, trace.data)))
        self.pushed += 1

    def flush(self) -> None:
        while self.stored < self.pushed:
            (self.stored,) = struct.unpack("q", self.socket.recv())

    def ask(self, question: bytes) -> bytes:
        self.flush()
        self.socket.send(question)
        return self.socket.recv()


def listen(folder: Path, address: str, row: np.dtype[np.void], secret_key: str | None) -> None:
    clone, sums = np.load(folder / "clone.npz"), Sums()
    sums.add(cut_windows(clone["traces"]), clone["plaintexts"] ^ clone["keys"])
    attack, key = Attack(sums), (folder / "key").read_bytes()
    socket = open_socket(row.itemsize, address)
    if secret_key:
        socket.curve_secretkey, socket.curve_server = secret_key.encode(), True
    socket.bind(address)
    batch, spool = (
        np.empty(BATCH_BYTES // row.itemsize, row),
        os.open(folder / "spool", os.O_WRONLY | os.O_CREAT | os.O_TRUNC),
    )
    slots, stored = [line.data for line in batch.view(np.uint8).reshape(len(batch), -1)], 0
    while True:
        if socket.recv_into(slots[0]) == 1:
            if slots[0][:1] == FINISH:
                socket.send(attack.scores().tobytes())
            else:
                socket.send(struct.pack("d", scalib_rank.rank(attack.scores(), key, 0.1, "hist")[1]))
            continue
        count = 1
        try:
            while count < len(slots):
                socket.recv_into(slots[count], flags=zmq.DONTWAIT)
                count += 1
        except zmq.Again:
            pass
        os.write(spool, batch[:count].data)
        os.fdatasync(spool)
        stored += count
        socket.send(struct.pack("q", stored))
        attack.add(cut_windows(batch["samples"][:count]), batch["plaintext"][:count])


if __name__ == "__main__":
    layout = np.dtype([("plaintext", "u1", 16), ("samples", sys.argv[3], int(sys.argv[4]))])
    listen(Path(sys.argv[1]), sys.argv[2], layout, sys.argv[5] if len(sys.argv) > 5 else None)
