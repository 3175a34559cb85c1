"""Waiting for processes on the event loop. asyncio would start a thread for each, before Python 3.12."""

import os
import subprocess

import anyio

_LONGEST_PAUSE = 0.05


class Child(subprocess.Popen[bytes]):
    async def ended(self) -> None:
        while self.poll() is None:
            await until_ended(self.pid)


async def until_ended(pid: int) -> None:
    """It need not be our child, and is not reaped."""
    try:
        handle = os.pidfd_open(pid)
    except ProcessLookupError:
        return
    except (OSError, AttributeError):  # an older kernel, or a Python built for one
        pause = 0.001
        while is_running(pid):
            await anyio.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE)
        await anyio.sleep(0.001)  # a zombie's other threads may not have ended
        return
    try:
        await anyio.wait_readable(handle)
    finally:
        os.close(handle)


def is_running(pid: int) -> bool:
    try:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as status:
            return not status.read(4096).rpartition(b") ")[2].startswith(b"Z")
    except (ProcessLookupError, FileNotFoundError):
        return False
