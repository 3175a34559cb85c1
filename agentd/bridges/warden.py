"""A child that cancels a bridge's turns once the bridge is gone. Editors stop their agents with SIGKILL.

It reads `+ID` and `-ID` lines until its stdin ends. Standard library only.
"""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import IO

from agentd.client import RpcError
from agentd.client._connection import Connection
from agentd.client._exchange import Exchange

_LOOKS, _PAUSE = 40, 0.25  # for a turn whose start the daemon is still working on


class Warden:
    def __init__(self, pipe: IO[bytes] | None = None) -> None:
        self._pipe = pipe

    def watch(self, turn_id: str) -> None:
        self._tell(f"+{turn_id}\n")

    def release(self, turn_id: str) -> None:
        self._tell(f"-{turn_id}\n")

    def _tell(self, line: str) -> None:
        if self._pipe:
            with suppress(OSError):
                self._pipe.write(line.encode())


@contextmanager
def posted(reconnect: float) -> Iterator[Warden]:
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(reconnect)],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # out of reach of a signal to the bridge's group
    )
    assert child.stdin is not None
    try:
        yield Warden(child.stdin)
    finally:
        child.stdin.close()
        with suppress(subprocess.TimeoutExpired):  # it stays while it waits for a daemon to come back
            child.wait(0.5)


def _cancel(turn_id: str, reconnect: float) -> bool:
    """False if there is no such turn yet."""
    try:
        with closing(Connection(None)) as connection:
            connection.complete(Exchange("turn/cancel", {"turn_id": turn_id}, reconnect))
    except RpcError as refusal:
        return refusal.kind != "not_found"
    return True


def _keep_watch(reconnect: float) -> None:
    watched: set[str] = set()
    for line in sys.stdin:
        (watched.add if line[0] == "+" else watched.discard)(line[1:-1])
    for _ in range(_LOOKS):
        if not (watched := {turn_id for turn_id in watched if not _cancel(turn_id, reconnect)}):
            return
        time.sleep(_PAUSE)


if __name__ == "__main__":
    with suppress(ConnectionError):
        _keep_watch(float(sys.argv[1]))
