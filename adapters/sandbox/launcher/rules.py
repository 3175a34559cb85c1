"""Landlock rulesets."""

import os
import stat
import struct

from adapters.sandbox.launcher.kernel import NUMBERS, call
from adapters.sandbox.launcher.plan import HIDDEN, READ, WRITE, Plan

# The first version of Landlock that governs each thing.
ABI_REFER, ABI_TRUNCATE, ABI_TCP, ABI_IOCTL, ABI_SCOPES, ABI_UNIX = 2, 3, 4, 5, 6, 9
SHARED_MEMORY = "/dev/shm"

_EXECUTE, _WRITE_FILE, _READ_FILE, _LIST, _REMOVE_FILE = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 5
_MAKE_CHAR, _MAKE_FILE, _MAKE_BLOCK = 1 << 6, 1 << 8, 1 << 11
_REFER, _TRUNCATE, _IOCTL, _RESOLVE_UNIX = 1 << 13, 1 << 14, 1 << 15, 1 << 16
_SINCE = {
    1: _REFER - 1,
    ABI_REFER: _REFER,
    ABI_TRUNCATE: _TRUNCATE,
    ABI_IOCTL: _IOCTL,
    ABI_UNIX: _RESOLVE_UNIX,
}
_ON_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL
_READING = _EXECUTE | _READ_FILE | _LIST
_WRITING = ~(_MAKE_CHAR | _MAKE_BLOCK | _RESOLVE_UNIX)  # a command reaches its own sockets without a rule
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2
_BIND_AND_CONNECT = 3
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")


def kernel_abi() -> int:
    """0 without Landlock."""
    try:
        return call("landlock_create_ruleset", None, 0, 1) if NUMBERS else 0
    except OSError:
        return 0


class Ruleset:
    def __init__(self, abi: int, rights: int, scopes: int, tcp: int = 0) -> None:
        self._rights = rights & sum(added for version, added in _SINCE.items() if version <= abi)
        attributes = struct.pack("=QQQ", self._rights, tcp, scopes if abi >= ABI_SCOPES else 0)
        self.file = call("landlock_create_ruleset", attributes, len(attributes), 0)

    def grant(self, path: str, rights: int, unless: set[tuple[int, int]] | None = None) -> None:
        try:
            file = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:  # what cannot be reached needs no rule
            return
        try:
            found = os.fstat(file)
            rights &= self._rights if stat.S_ISDIR(found.st_mode) else self._rights & _ON_FILES
            if rights and not stat.S_ISLNK(found.st_mode) and _identity(found) not in (unless or ()):
                call("landlock_add_rule", self.file, 1, struct.pack("=Qi", rights, file), 0)
        finally:
            os.close(file)

    def enforce(self) -> None:
        call("landlock_restrict_self", self.file, 0)
        os.close(self.file)


def own_sockets_only(abi: int) -> Ruleset:
    """Refuses the unix sockets that others made, and nothing else."""
    ruleset = Ruleset(abi, _RESOLVE_UNIX | _REFER if abi >= ABI_UNIX else 0, _SCOPE_ABSTRACT_SOCKETS)
    ruleset.grant("/", _REFER)  # any ruleset on files would otherwise forbid moving them
    return ruleset


def whole_sandbox(plan: Plan) -> Ruleset:
    tcp = _BIND_AND_CONNECT if plan.loopback else 0  # on no port, so that only the broker can
    ruleset = Ruleset(plan.abi, ~0, _SCOPE_ABSTRACT_SOCKETS | _SCOPE_SIGNALS, tcp)
    for device in _DEVICES:
        ruleset.grant(f"/dev/{device}", _ON_FILES)
    if os.isatty(plan.stdout):  # the command's own, which it may reopen as /dev/stdout
        ruleset.grant(os.ttyname(plan.stdout), _ON_FILES)
    # POSIX semaphores, and so Python's multiprocessing, can live nowhere else.
    ruleset.grant(SHARED_MEMORY, _READ_FILE | _WRITE_FILE | _TRUNCATE | _MAKE_FILE | _REMOVE_FILE)
    if plan.paths[plan.root] != HIDDEN:
        ruleset.grant(plan.root, _LIST)
    for path, access in plan.paths.items():
        if access == WRITE:
            ruleset.grant(path, _WRITING)
    _grant_reading(ruleset, plan.paths)
    return ruleset


def _grant_reading(ruleset: Ruleset, paths: dict[str, str]) -> None:
    """A right covers a whole tree, so a directory that holds something hidden is granted entry by entry."""
    hidden = [path for path, access in paths.items() if access == HIDDEN]
    split = _ancestors(hidden)
    unlistable = _ancestors([path for path in hidden if os.path.isdir(path)])
    # A rule holds for an inode by any name, so one on a bind mount or a hard link would undo the hiding.
    aliases = {_identity(os.stat(path)) for path in (*split, *hidden) if os.path.exists(path)}
    waiting = [path for path, access in paths.items() if access == READ]
    while waiting:
        path = waiting.pop()
        if path not in split:
            ruleset.grant(path, _READING, unless=aliases)
            continue
        if path not in unlistable:
            ruleset.grant(path, _LIST)
        try:
            entries = [os.path.join(path, name) for name in os.listdir(path)]
        except OSError:
            entries = [known for known in split if os.path.dirname(known) == path != known]
        waiting += [entry for entry in entries if entry not in paths]


def _ancestors(paths: list[str]) -> set[str]:
    found = set()
    for path in paths:
        while (path := os.path.dirname(path)) not in found:
            found.add(path)
    return found


def _identity(found: os.stat_result) -> tuple[int, int]:
    return found.st_dev, found.st_ino
