"""Whether stdout ends in a CI job's log. The runner's pipe and `$(...)` differ only in who reads them."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_OF_THE_STEP = (b"GITHUB_ACTIONS", b"GITHUB_OUTPUT", b"GITLAB_CI", b"CI_JOB_ID")
_LONGEST_PIPELINE = 16


def reaches_job_log() -> bool:
    """True in every doubt."""
    try:
        return _reaches_log(os.getpid(), set(_ancestors()), _LONGEST_PIPELINE)
    except OSError:
        return True


def _reaches_log(writer: int, ancestors: set[int], hops: int) -> bool:
    output = f"/proc/{writer}/fd/1"
    mode, name = os.stat(output).st_mode, os.readlink(output)
    if stat.S_ISREG(mode) or name == os.devnull:
        return False
    readers = set(_readers(name)) - {writer} if stat.S_ISFIFO(mode) and hops else set()
    for reader in readers:
        if reader in ancestors:  # the runner, or else the step's own script, as in `$(agentd run)`
            if not _is_of_this_step(reader):
                return True
        elif _reaches_log(reader, ancestors, hops - 1):  # any program may print what it reads
            return True
    return not readers  # the runner of a container is out of sight


def _readers(pipe: str) -> Iterator[int]:
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):  # gone, or another user's
            for number in os.listdir(f"/proc/{pid}/fd"):
                link = f"/proc/{pid}/fd/{number}"
                with suppress(OSError):
                    if os.readlink(link) == pipe and os.lstat(link).st_mode & stat.S_IRUSR:
                        yield int(pid)


def _ancestors() -> Iterator[int]:
    pid = os.getppid()
    while pid:
        yield pid
        pid = int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].split()[1])


def _is_of_this_step(pid: int) -> bool:
    theirs = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
    return all(b"%s=%s" % (name, os.environb[name]) in theirs for name in _OF_THE_STEP if name in os.environb)
