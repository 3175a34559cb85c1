"""What /proc/PID/stat says. Reading it waits for no disk."""

from typing import NamedTuple


class ProcessStatus(NamedTuple):
    is_zombie: bool  # its first thread has ended, though others may go on
    parent: int
    threads: int
    start: int  # in clock ticks since the boot


def status_of(pid: int) -> ProcessStatus:
    """Raises OSError."""
    with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
        fields = file.read(4096).rpartition(b") ")[2].split()  # the program's name may hold anything
    if not fields:
        raise ProcessLookupError(pid)
    return ProcessStatus(fields[0] in b"ZX", int(fields[1]), int(fields[17]), int(fields[19]))


def is_running(pid: int) -> bool:
    try:
        return not status_of(pid).is_zombie
    except (ProcessLookupError, FileNotFoundError):
        return False


def start_of(pid: int) -> int | None:
    """None once all of its threads have ended."""
    try:
        status = status_of(pid)
    except OSError:
        return None
    return None if status.is_zombie and status.threads == 1 else status.start
