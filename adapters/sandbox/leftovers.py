"""Reaping what the commands of a killed agentd left behind."""

import fcntl
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import anyio
import msgspec
from msgspec import Struct

from adapters.common.agent_watches import Watches
from adapters.common.process_status import start_of
from adapters.sandbox.marks import MARKS, kill_all, mark_of
from adapters.sandbox.placeholders import remove_abandoned
from adapters.sandbox.records import FOLDER, Leader, Origin, here, scratch_of
from adapters.sandbox.scratch import remove_scratch
from adapters.sandbox.watching import logged

_NAME = re.compile(r"[0-9a-f]{12}")
Line = TypeVar("Line", Origin, Leader)


class _Abandoned(Struct, frozen=True):
    path: Path
    origin: Origin
    leader: Leader | None  # None if the command never started, or did so before this boot


async def reap_leftovers(home: Path) -> int:
    """Returns how many processes it killed. The commands of a living agentd are left alone."""
    abandoned = await anyio.to_thread.run_sync(_find, home / FOLDER)
    killed, all_gone = await anyio.to_thread.run_sync(_kill, abandoned)
    for record in abandoned if all_gone else ():  # or the next start tries again
        await remove_scratch(scratch_of(record.path.name))
        await anyio.to_thread.run_sync(_forget, record)
    await anyio.to_thread.run_sync(_end_watches, home)
    return killed


def _end_watches(home: Path) -> None:
    """Those of the commands that have no record, and so no process."""
    watches = Watches(home)
    with suppress(OSError):  # no turn uses what differs from a watch that is left
        for name in watches.names():
            if not (home / FOLDER / name).exists():
                logged(watches.end(name))


def _find(folder: Path) -> list[_Abandoned]:
    try:
        names = list(filter(_NAME.fullmatch, os.listdir(folder)))
    except OSError:
        return []
    found = []
    for name in names:
        with suppress(OSError):  # its agentd lives, or has just removed it
            if record := _read(folder / name):
                found.append(record)
    return found


def _read(path: Path) -> _Abandoned | None:
    with open(path, "rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)  # shared, so that two starts both wait for the kill
        first, _, second = file.read().partition(b"\n")
        if (origin := _decode(first, Origin)) is None or origin.mark not in MARKS:
            path.unlink()
            return None
    boot, pid_namespace = here()
    if origin.boot != boot:
        return _Abandoned(path, origin, None)
    # It is for a start that can see those processes, and is not one of them.
    if origin.pid_namespace != pid_namespace or origin.mark == mark_of(os.getpid()):
        return None
    return _Abandoned(path, origin, _decode(second, Leader))


def _decode(line: bytes, kind: type[Line]) -> Line | None:
    try:
        return msgspec.convert(json.loads(line), kind)
    except (ValueError, msgspec.ValidationError):
        return None


def _kill(abandoned: list[_Abandoned]) -> tuple[int, bool]:
    started = {record.origin.mark: record.leader for record in abandoned if record.leader}
    # Without a boot id, a pid and a start time could be from an earlier boot.
    leaders = {leader.pid: leader.start for leader in started.values() if here()[0]}

    def is_leftover(pid: int) -> bool:
        return mark_of(pid) in started or (pid in leaders and start_of(pid) == leaders[pid])

    return kill_all(is_leftover) if started else (0, True)


def _forget(record: _Abandoned) -> None:
    remove_abandoned(record.origin.protected)
    with suppress(OSError):
        record.path.unlink()
