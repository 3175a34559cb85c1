"""The lineage port of a standalone process, which may itself be an agent's command.

A command that finds no socket falls back to the journal, and must be refused there as it would be here.
"""

import os
from contextlib import suppress
from pathlib import Path

from anyio import to_thread

from adapters.common.process_status import status_of
from ports.lineage import Lineage

_LONGEST_CHAIN = 1024


class MaybeNested:
    def __init__(self, lineage: Lineage, home: Path) -> None:
        self._lineage, self._home = lineage, home

    async def is_own(self, pid: int) -> bool:
        return await self._lineage.is_own(pid) or await to_thread.run_sync(self._runs_under_agentd)

    def _runs_under_agentd(self) -> bool:
        """A command has a session of its own, unlike a child that an embedding program starts."""
        lock, pid = os.path.realpath(self._home / "journal.lock"), os.getppid()
        with suppress(OSError, ValueError):
            for _ in range(_LONGEST_CHAIN):
                if os.getsid(pid) != os.getsid(0) and _has_open(pid, lock):
                    return True
                if not (pid := status_of(pid).parent):
                    break
        return False


def _has_open(pid: int, path: str) -> bool:
    with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:  # another user's is closed to us
        for descriptor in descriptors:
            with suppress(OSError):
                if os.readlink(descriptor) == path:
                    return True
    return False
