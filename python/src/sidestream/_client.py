"""The capture script's side: a queue of traces, and a thread that delivers it."""

import atexit
import logging
import math
import os
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Any

from numpy.typing import ArrayLike, NDArray

from . import _traces
from ._link import Call, Link
from ._traces import Block, Field
from .live_pb2 import Acquisition, Watch

QUEUE_BYTES = 32 << 20
SENDING_BYTES = 12 << 20  # besides, so that one push travels while another is written
QUIET_SECONDS = 5.0

_log = logging.getLogger("sidestream")


@dataclass(frozen=True)
class Rank:
    """The known key's rank so far, which lies between 2**log2_low and 2**log2_high."""

    log2_rank: float
    log2_low: float
    log2_high: float
    profiling_traces: int
    attack_traces: int


def _size(blocks: Iterable[Block]) -> int:
    return sum(block.size for block in blocks)


class Client:
    """Pushes traces to the `ingest` stage that listens on `address`: a socket's path, or tcp://HOST:PORT
    with `keys`, a file from `sidestream keys`.

    The pipeline may start later, and restart at any time: each trace is stored once, in order. A call that
    has waited `timeout` seconds for it raises TimeoutError; the queued traces are kept.
    """

    def __init__(
        self,
        address: str | os.PathLike[str],
        keys: str | os.PathLike[str] | None = None,
        timeout: float = 600,
    ) -> None:
        self.address = os.fspath(address)
        self.timeout = timeout
        self._link = Link(self.address, None if keys is None else Path(keys))
        self._id = secrets.randbits(64)
        self._lock = threading.Lock()  # guards all that follows
        self._changed = threading.Condition(self._lock)
        self._shape: _traces.Shape | None = None
        self._queue: deque[Block] = deque()
        self._sending: deque[tuple[Call, Block]] = deque()
        self._spare: list[Block] = []
        self._pushed = self._sent = 0
        self._state = Acquisition()
        self._error: Exception | None = None
        self._finishing = self._closed = False
        self._thread = threading.Thread(target=self._deliver, name="sidestream", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    def push(
        self,
        traces: ArrayLike,
        plaintext: Field = None,
        key: Field = None,
        *,
        ciphertext: Field = None,
        label: Field = None,
        mask: Field = None,
        group: Field = None,
    ) -> bool:
        """Queues a copy of one trace, or of one in each row, and waits only if the queue is full.

        The other arguments are bytes, hex or arrays, with one row for each trace; one key may stand for a
        whole batch. Returns whether the pipeline wants more. If it raises TimeoutError, nothing was queued.
        """
        array, values = _traces.as_samples(traces), (plaintext, ciphertext, key, label, mask, group)
        if array.ndim == 2:
            return self._push_batch(array, values)
        shape, fields = _traces.check_one(array, values)
        with self._lock:
            if shape != self._shape or self._closed:
                self._accept(shape)
            if block := self._block_with_room(shape):
                block.add_one(array, fields)
            self._pushed += 1
            return block is not None

    def flush(self) -> None:
        """Waits until every pushed trace is on the pipeline's disk, or the source has ended."""
        with self._changed:
            self._wait(lambda: self._state.stored >= self._pushed)

    def finish(self) -> None:
        """Flushes, then ends this source for all its clients, so that the run can complete."""
        self.flush()
        with self._changed:
            self._finishing = True
            self._link.wake()
            self._wait(lambda: False)

    def close(self) -> None:
        """Flushes and disconnects. The source stays open to other clients."""
        if self._closed:
            return
        try:
            self.flush()
        finally:
            self._disconnect()

    @property
    def stored(self) -> int:
        """How many of this client's traces are known to be on the pipeline's disk."""
        return self._state.stored

    @property
    def ended(self) -> str:
        """Why the source takes no more traces; empty while it does."""
        return self._state.ended

    @property
    def should_stop(self) -> bool:
        """Whether the source has ended. Raises Refused if the pipeline turned this client away."""
        if self._error:
            raise self._error
        return bool(self.ended)

    @property
    def rank(self) -> Rank | None:
        """The newest rank that the pipeline has sent, if any. Never waits."""
        state = self._state
        if not state.HasField("rank"):
            return None
        rank = state.rank
        return Rank(rank.log2_rank, rank.log2_low, rank.log2_high, rank.profiling_traces, rank.attack_traces)

    def __enter__(self) -> "Client":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None:
            self.close()
            return
        # Save what can be saved, without hiding the script's error or holding up Ctrl-C for long.
        with self._changed:
            self._changed.wait_for(
                lambda: self._state.stored >= self._pushed or self.ended or self._error, QUIET_SECONDS
            )
        self._disconnect()

    def _disconnect(self) -> None:
        atexit.unregister(self.close)
        self._closed = True
        self._link.wake()
        self._thread.join()
        if (missing := self._pushed - self.stored) > 0:
            reason = self.ended or self._error or self._link.trouble
            _log.warning("%s: the last %d traces were not acknowledged: %s", self.address, missing, reason)

    def _push_batch(self, traces: NDArray[Any], values: Sequence[Field]) -> bool:
        shape, tables = _traces.check_batch(traces, values)
        with self._lock:
            self._accept(shape)
            self._wait(self._has_room)
            first, patient = 0, True
            while first < len(traces):
                try:
                    block = self._block_with_room(shape, patient)
                except TimeoutError:
                    if not first:
                        raise
                    patient = False  # the rest goes in too, or a second try would repeat the start
                    continue
                count = block.add_some(traces, tables, first) if block else len(traces) - first
                self._pushed += count
                first += count
            return not self._state.ended

    # From here to _wait, the lock is held.

    def _has_room(self) -> bool:
        return _size(self._queue) < QUEUE_BYTES

    def _may_send(self) -> bool:
        return _size(block for _, block in self._sending) < SENDING_BYTES

    def _accept(self, shape: _traces.Shape) -> None:
        if self._closed:
            raise ValueError("the client is closed")
        if self._shape and shape != self._shape and self._pushed:
            these, earlier = map(_traces.describe, (shape, self._shape))
            raise ValueError(f"these traces have {these}; the earlier ones have {earlier}")
        self._shape = shape

    def _block_with_room(self, shape: _traces.Shape, patient: bool = True) -> Block | None:
        """The last of the queue, or a new one after it. None once the source has ended."""
        queue = self._queue
        if queue and queue[-1].traces < queue[-1].room and not (self._error or self._state.ended):
            return queue[-1]
        if patient:
            self._wait(self._has_room)
        if self._state.ended:
            return None
        if self._may_send() and (queue or not self._sending):
            self._link.wake()
        queue.append(self._spare.pop() if self._spare else Block(shape))
        return queue[-1]

    def _wait(self, ready: Callable[[], bool]) -> None:
        """The time limit starts again whenever traces are acknowledged."""
        stored, deadline = -1, math.inf
        while not (self._error or self._state.ended or ready()):
            if stored != self._state.stored:
                stored, deadline = self._state.stored, time.monotonic() + self.timeout
            if time.monotonic() >= deadline:
                raise TimeoutError(f"{self.address}: {self._link.trouble}; gave up after {self.timeout:g} s")
            self._changed.wait(min(deadline - time.monotonic(), 1))
        if self._error:
            raise self._error

    # The rest runs on the delivering thread.

    def _deliver(self) -> None:
        warned = 0.0
        try:
            while not self._closed and not self._state.ended:
                self._make_calls()
                for answer in self._link.answers():
                    self._take(answer)
                if self._link.heard != warned and time.monotonic() > self._link.heard + QUIET_SECONDS:
                    warned = self._link.heard
                    _log.warning("%s does not answer; waiting for the pipeline", self.address)
            self._link.call("watch", Watch(client=self._id, leaving=True))
        except Exception as error:  # the script's thread raises it
            with self._changed:
                self._error = error
                self._changed.notify_all()
        finally:
            self._link.close()

    def _make_calls(self) -> None:
        with self._changed:
            self._send_blocks()
        if not self._link.busy("watch"):
            self._link.call("watch", Watch(client=self._id, seen=self._state.version))
        if self._finishing and not self._link.busy("finish"):
            self._link.call("finish", Watch(client=self._id))

    def _send_blocks(self) -> None:
        # ZeroMQ reads a block in place, so it is spare only once its own push has been answered.
        while self._sending and self._sending[0][0].answered:
            _, block = self._sending.popleft()
            block.clear()
            if _size(self._spare) < QUEUE_BYTES:
                self._spare.append(block)
        # Traces that are queued while a push is on its way go together, and share one sync of the disk.
        while self._queue and self._may_send():
            block, before = self._queue[0], self._sending[-1][0] if self._sending else None
            if block.traces < (block.room if before else 1):
                break
            push, samples = self._queue.popleft().message()
            push.client, push.first = self._id, self._sent
            self._sent += push.traces
            self._sending.append((self._link.call("push", push, samples, before), block))
            self._changed.notify_all()

    def _take(self, answer: Acquisition) -> None:
        with self._changed:
            answer.stored = max(answer.stored, self._state.stored)  # answers may overtake each other
            self._state = answer
            if answer.ended or not self._queue:
                self._changed.notify_all()
