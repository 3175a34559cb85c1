"""Closing an embedded service while the program's other tasks still use it."""

import subprocess
import sys

from tests.support.waiting import PATIENCE

# In a process of its own, since a failure would be a crash of the interpreter.
PROGRAM = """
import contextlib, sys
import anyio
from agentd.api import Settings, StorageError
from agentd.container import open_service

async def keep_asking(service, asking):
    with contextlib.suppress(StorageError):
        while True:
            await service.status()
            asking.set()

async def main():
    for _ in range(60):
        async with anyio.create_task_group() as tasks:
            async with open_service(Settings(sandbox={"kind": "off"}), home=sys.argv[1]) as service:
                asking = anyio.Event()
                for _ in range(3):
                    tasks.start_soon(keep_asking, service, asking)
                await asking.wait()

anyio.run(main)
"""


def test_a_request_that_outlasts_the_service_gets_an_error(tmp_path):
    ended = subprocess.run([sys.executable, "-c", PROGRAM, tmp_path], capture_output=True, timeout=PATIENCE)
    assert (ended.returncode, ended.stderr) == (0, b"")
