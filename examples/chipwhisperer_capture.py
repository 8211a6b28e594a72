"""A capture loop for a ChipWhisperer whose target runs the simpleserial-aes firmware.

NOT RUN ON HARDWARE. Use it with live.yaml, after setting the pooler's windows for your target.
"""

import os
from pathlib import Path

import chipwhisperer as cw
import sidestream

HERE = Path(__file__).parent

scope = cw.scope()
scope.default_setup()
target = cw.target(scope)


def capture(client: sidestream.Client, key: bytes) -> None:
    trace = cw.capture_trace(scope, target, bytearray(os.urandom(16)), bytearray(key), as_int=True)
    if trace is not None:  # None after a time-out
        client.push(trace.wave, trace.textin, trace.key, ciphertext=trace.textout)


with sidestream.Client(HERE / "clone.sock") as clone:
    for _ in range(5000):
        capture(clone, os.urandom(16))
    clone.finish()

with sidestream.Client(HERE / "victim.sock") as victim:
    key = os.urandom(16)
    while not victim.should_stop:
        capture(victim, key)
    print(victim.ended, victim.rank)

scope.dis()
target.dis()
