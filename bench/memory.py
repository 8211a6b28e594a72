"""Peak private memory, file cache aside: of other processes by watching them, and of a call in this one."""

import ctypes
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Peak:
    bytes: int = 0


def status_bytes(pid: int | str, *names: str) -> int:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith(names))


def family_bytes(pid: int) -> int:
    try:
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
        own = status_bytes(pid, "RssAnon", "RssShmem")
    except OSError:
        return 0  # it ended while being looked at
    return own + sum(family_bytes(int(child)) for children in lists for child in children.split())


@contextmanager
def watching(pids: Sequence[int], interval: float = 0.0005) -> Iterator[Peak]:
    """The peak of these processes and their descendants together. Looking often takes part of a core."""
    peak, done = Peak(), threading.Event()

    def watch() -> None:
        while True:
            peak.bytes = max(peak.bytes, sum(map(family_bytes, pids)))
            if done.wait(interval):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        done.set()
        watcher.join()


@contextmanager
def growth() -> Iterator[Peak]:
    """How far this process grows meanwhile, by the kernel's high-water mark, which costs no time.

    Files that it maps are left out only if they are still mapped at the end.
    """
    peak = Peak()
    ctypes.CDLL(None).malloc_trim(0)  # or freed pages would be used again unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the mark
    before = status_bytes("self", "RssAnon", "RssShmem")
    yield peak
    peak.bytes = max(0, status_bytes("self", "VmHWM") - status_bytes("self", "RssFile") - before)
