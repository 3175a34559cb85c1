"""Where processes run, and what they have used. Every contender is read from outside, in the same way."""

import os
import re
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_CORES = sorted(os.sched_getaffinity(0))


def leave_the_measured_core() -> None:
    os.sched_setaffinity(0, _CORES[:-1] or _CORES)


@contextmanager
def on_the_measured_core() -> Iterator[None]:
    """Processes that start meanwhile stay there, with their threads and children."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, _CORES[-1:])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@contextmanager
def ended(process: subprocess.Popen[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    with process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()


@contextmanager
def killed_after(process: subprocess.Popen[bytes], seconds: float) -> Iterator[None]:
    """A wait with a timeout polls, and its sleeps would count as the process's wall time."""
    timer = threading.Timer(seconds, process.kill)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def own_cpu_seconds(pid: int) -> float:
    """User and system time of all its threads."""
    return time.clock_gettime((~pid << 3) | 2)  # the clock that clock_getcpuclockid(3) gives


def cpu_seconds(pid: int) -> float:
    """With that of the children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return own_cpu_seconds(pid) + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def cpu_once_idle(pid: int) -> float:
    """So that work put off until after the answer counts too."""
    spent = cpu_seconds(pid)
    for _ in range(100):
        time.sleep(0.03)
        before, spent = spent, cpu_seconds(pid)
        if spent - before < 0.0005:
            break
    return spent


def resident_mb(pid: int, *, peak: bool = False) -> float:
    found = re.search(rf"Vm{'HWM' if peak else 'RSS'}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) * 1024 / 1e6
