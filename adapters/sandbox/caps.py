"""The caps on a command's memory and processes.

They are watched, as no resource limit means the right thing: RLIMIT_AS and RLIMIT_DATA count what a
runtime merely reserves, one process at a time, and RLIMIT_NPROC counts a user's and spares root's.
"""

import os
import re

import anyio

from adapters.sandbox.launcher.family import family_of
from ports.sandbox import Profile

_INTERVAL_SECONDS = 0.1
_SPARE_TASKS = 2048  # for threads, and for whatever else the user starts meanwhile
_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.MULTILINE)


def has_caps(profile: Profile) -> bool:
    return profile.max_memory_mb is not None or profile.max_processes is not None


def fork_backstop(profile: Profile) -> int | None:
    """An RLIMIT_NPROC for a command that forks faster than it can be watched."""
    if profile.max_processes is None:
        return None
    try:
        with open("/proc/loadavg") as load:
            machines_tasks = int(load.read().split()[3].partition("/")[2])
    except OSError:
        return None
    return machines_tasks + profile.max_processes + _SPARE_TASKS


async def until_breach(leader: int, profile: Profile, own_processes: int) -> str:
    """Returns which cap was passed. `own_processes` are the sandbox's, counting the leader if it is one."""
    while True:
        await anyio.sleep(_INTERVAL_SECONDS)
        if breach := await anyio.to_thread.run_sync(_breach, leader, profile, own_processes):
            return breach


def _breach(leader: int, profile: Profile, own_processes: int) -> str | None:
    pids = [leader, *(member.pid for member in family_of(leader) if not member.is_zombie)]
    if (most := profile.max_processes) is not None and (count := len(pids) - own_processes) > most:
        return f"it had {count} processes, and `[sandbox] max_processes` is {most}"
    if (most := profile.max_memory_mb) is None:
        return None
    resident = {pid: _kilobytes(pid, "status", _RESIDENT) or _by_thread(pid) for pid in pids}
    if sum(resident.values()) <= most * 1024:
        return None
    # Slower, but it counts once the pages that forked processes share.
    used = sum(_kilobytes(pid, "smaps_rollup", _PROPORTIONAL) or resident[pid] for pid in pids)
    return (
        f"it used {used // 1024} MB, and `[sandbox] max_memory_mb` is {most}" if used > most * 1024 else None
    )


def _by_thread(pid: int) -> int:
    """A process whose first thread has ended shows its memory only through the others."""
    try:
        return _kilobytes(pid, f"task/{os.listdir(f'/proc/{pid}/task')[-1]}/status", _RESIDENT)
    except (OSError, IndexError):
        return 0


def _kilobytes(pid: int, name: str, lines: re.Pattern[bytes]) -> int:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return sum(map(int, lines.findall(file.read())))
    except OSError:
        return 0
