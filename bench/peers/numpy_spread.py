"""An evaluation in two Python processes, with pyzmq's CURVE between them: `device PORT SERVER_KEY PROFILING
ATTACK` simulates windows and sends them, and `analyse PORT SECRET_KEY` fits, attacks and prints the rank."""

import json
import sys

import numpy as np
import zmq

from bench.peers.numpy_templates import LENGTH, SBOX, Attack, Sums

BLOCK, NOISE = 512, 3
KEY = np.arange(16, dtype=np.uint8)
PULSE = np.array([1, 0.6, 0.3, 0.1], np.float32)
MOMENTS = {12: 1.0, 24: 0.7, 36: 0.5}  # sample, and strength


def device(socket: zmq.Socket[bytes], profiling: int, attack: int) -> None:
    random, shape = np.random.Generator(np.random.SFC64(1)), np.zeros(LENGTH, np.float32)
    for sample, strength in MOMENTS.items():
        shape[sample : sample + len(PULSE)] = strength * PULSE
    signals = np.outer(np.bitwise_count(SBOX), shape)
    for count, known in ((profiling, True), (attack, False)):
        for first in range(0, count, BLOCK):
            texts, keys = random.integers(256, size=(2, min(BLOCK, count - first), 16), dtype=np.uint8)
            windows = random.standard_normal((*texts.shape, LENGTH), np.float32)
            windows *= NOISE
            windows += signals.take(texts ^ (keys if known else KEY), axis=0)
            socket.send_multipart([windows.data, texts.data, keys.data][: 2 + known], copy=False)
    socket.send(b"")


def analyse(socket: zmq.Socket[bytes]) -> None:
    from bench.peers import scalib_rank  # which the device does without

    sums, attack = Sums(), None
    while len(frames := socket.recv_multipart(copy=False)) > 1:
        windows = np.frombuffer(frames[0].buffer, np.float32)
        texts, *keys = (np.frombuffer(frame.buffer, np.uint8).reshape(-1, 16) for frame in frames[1:])
        if keys:
            sums.add(windows, texts ^ keys[0])
        else:
            attack = attack or Attack(sums)
            attack.add(windows, texts)
    assert attack
    print(json.dumps({"log2_rank": scalib_rank.rank(attack.scores(), KEY.tobytes(), 0.1, "hist")[1]}))


def main(role: str, port: str, key: str, *counts: str) -> None:
    with zmq.Context() as context, context.socket(zmq.PAIR) as socket:
        socket.hwm = 8
        if role == "device":
            socket.curve_publickey, socket.curve_secretkey = zmq.curve_keypair()
            socket.curve_serverkey, socket.reconnect_ivl = key.encode(), 1
            socket.connect(f"tcp://127.0.0.1:{port}")
            device(socket, *map(int, counts))
        else:
            socket.curve_secretkey, socket.curve_server = key.encode(), True
            socket.bind(f"tcp://127.0.0.1:{port}")
            analyse(socket)


if __name__ == "__main__":
    main(*sys.argv[1:])
