"""Waiting for a condition that has no event of its own."""

import inspect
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


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
