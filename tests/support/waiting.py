"""Waiting for a condition that has no event of its own."""

import inspect
import signal
import time
from pathlib import Path

import anyio

PATIENCE = 60


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


async def eventually(condition):
    with anyio.fail_after(PATIENCE):
        while True:
            value = condition()
            if value := await value if inspect.isawaitable(value) else value:
                return value
            await anyio.sleep(0.005)


def written(path):
    """The file's line, once it is whole."""
    text = path.read_text() if path.exists() else ""
    return text.strip() if text.endswith("\n") else None


def freeze(process):
    """Returns once all of its threads have stopped."""
    process.send_signal(signal.SIGSTOP)
    threads = Path(f"/proc/{process.pid}/task")
    until(lambda: all(_state(thread.name) in ("T", None) for thread in threads.iterdir()))


def is_running(pid):
    return _state(pid) not in ("Z", None)


def _state(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None
