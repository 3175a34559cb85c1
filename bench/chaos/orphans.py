"""Finding the processes of one lane's commands, by a number that only their command lines hold."""

import os
import secrets
import signal
from contextlib import suppress
from pathlib import Path

from bench.waiting import holds_within

_DYING_SECONDS = 5


class Marked:
    def __init__(self) -> None:
        # As an argument of `sleep`, it outlasts a run and needs no wrapper to carry it.
        self.marker = f"3600.{secrets.randbelow(10**18):018}"

    def alive(self) -> set[int]:
        return {int(name) for name in os.listdir("/proc") if name.isdigit() and self._is_marked(int(name))}

    def is_detached(self, pid: int) -> bool:
        return _command_line(pid) == f"sleep\0{self.marker}\0".encode()

    def survivors(self, among: set[int] | None = None) -> list[str]:
        """Describes those that are still there after time to die, and kills them, so each counts once."""

        def left() -> set[int]:
            return self.alive() if among is None else set(filter(self._is_marked, among))

        # A launcher shows no marker until it becomes its command, so a second look could catch one that has
        # had no time to die. If that one does stay, the next check finds it.
        if holds_within(lambda: not left(), _DYING_SECONDS):
            return []
        found = {pid: _command_line(pid).replace(b"\0", b" ").decode(errors="replace") for pid in left()}
        self.kill(set(found))
        return [f"process {pid} ({command[:200].strip()})" for pid, command in found.items()]

    def kill(self, pids: set[int]) -> None:
        for pid in pids:
            with suppress(ProcessLookupError):
                handle = os.pidfd_open(pid)  # so that the number cannot pass to a stranger after the check
                try:
                    if self._is_marked(pid):
                        signal.pidfd_send_signal(handle, signal.SIGKILL)
                finally:
                    os.close(handle)

    def _is_marked(self, pid: int) -> bool:
        return self.marker.encode() in _command_line(pid)


def _command_line(pid: int) -> bytes:
    """Empty for a zombie."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""
