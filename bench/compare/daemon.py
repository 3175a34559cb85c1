"""A real `agentd serve`, with a home of its own."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agentd.client import Client, NoDaemon

from .plans import Incomplete
from .processes import ended

AGENTD = str(Path(sys.executable).with_name("agentd"))
_PLACES = {"AGENTD_CONFIG": "config.toml", "AGENTD_HOME": "state", "AGENTD_SOCKET": "socket", "HOME": "home"}


def environment(folder: Path) -> dict[str, str]:
    return {"PATH": os.environ["PATH"], **{name: str(folder / place) for name, place in _PLACES.items()}}


@contextmanager
def launched(folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen([AGENTD, "serve"], env=environment(folder), cwd=folder, stderr=log)
    with ended(process):
        yield process


def once_answering(folder: Path, process: subprocess.Popen[bytes]) -> Client:
    client, deadline = Client(environment(folder)["AGENTD_SOCKET"], reconnect=0), time.monotonic() + 120
    while True:
        with suppress(NoDaemon):
            client.sessions(limit=1)
            return client
        if process.poll() is not None or time.monotonic() > deadline:
            raise Incomplete(f"the daemon did not start: {(folder / 'log').read_text()[-1000:]}")
        time.sleep(0.002)


@contextmanager
def daemon(folder: Path, config: str) -> Iterator[tuple[Client, int]]:
    (folder / "config.toml").write_text(config)
    with launched(folder) as process:
        yield once_answering(folder, process), process.pid
