"""Waiting for processes on the event loop. asyncio would start a thread for each, before Python 3.12."""

import os
import subprocess

import anyio

from adapters.common.process_status import is_running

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
