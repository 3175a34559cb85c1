"""What a workspace's lists mean for one path. No I/O."""

from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import lru_cache

from adapters.common.paths import is_within
from ports.sandbox import Workspace

PROTECTED_NAMES = (".git", ".agentd")
_KERNEL = ("/proc/", "/sys/", "/dev/")
_SYSTEM = ("/usr/", "/bin/", "/sbin/", "/lib/", "/lib32/", "/lib64/", "/nix/", "/gnu/")


class Access(IntEnum):
    NONE = 0
    READ = 1
    WRITE = 2


def access(workspace: Workspace, path: str) -> Access:
    """The deepest listed path decides. What lies under none of them can be read."""
    listed = _listed(workspace)
    while path:
        if path in listed:
            return listed[path]
        path = path.rpartition("/")[0]
    return listed.get("/", Access.READ)


@lru_cache(maxsize=256)
def _listed(workspace: Workspace) -> dict[str, Access]:
    profile, root = workspace.profile, (workspace.root,)
    # The strictest comes last, so that it wins at equal depth.
    return {
        **dict.fromkeys(root + profile.writable, Access.WRITE),
        **dict.fromkeys(() if workspace.writable else root, Access.READ),
        **dict.fromkeys(workspace.read_only + profile.readable, Access.READ),
        **dict.fromkeys(workspace.hidden, Access.NONE),
    }


def covering(path: str, tops: Iterable[str]) -> str | None:
    return next((top for top in tops if is_within(path, top)), None)


def without(paths: Iterable[str], unwanted: Callable[[str], object]) -> tuple[str, ...]:
    """Also without repeats."""
    return tuple(path for path in dict.fromkeys(paths) if not unwanted(path))


def protected_name(path: str) -> str | None:
    """In any case of letters, as some file systems ignore it."""
    return next((name for name in path.lower().split("/") if name in PROTECTED_NAMES), None)


def in_kernel(path: str) -> bool:
    return (path + "/").startswith(_KERNEL) and not is_within(path, "/dev/shm")


def too_wide_to_hide(target: str) -> bool:
    """Whether hiding the target of a symlink would take away what every command needs."""
    return target.count("/") == 1 or target.startswith(_SYSTEM) or in_kernel(target)
