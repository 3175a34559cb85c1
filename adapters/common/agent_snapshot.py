"""The names that define agents, as they were before a command, and putting them back. This blocks.

A sandbox can freeze neither an absent file nor a symlink, so these are compared afterwards.
"""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath

from adapters.common.agent_files import DEFINING_FILES, SET_ASIDE, STATE_NAMES, agent_folders
from adapters.common.paths import is_within
from ports.policy import Watch

_ABSENT, _CLOSED, _LINK = "", "closed", "link to "


@dataclass(slots=True)
class Snapshot:
    writable: list[str] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)  # what was at each
    agents: dict[str, list[str]] = field(default_factory=dict)  # those under each top
    sources: dict[str, str] = field(default_factory=dict)  # where each key file led; empty if nowhere
    stamps: dict[str, str] = field(default_factory=dict)  # of the key files that no sandbox protects

    def inherit(self, older: "Snapshot") -> None:
        """What a command that is still running has planted is no part of how things were."""
        for ours, theirs in (self.names, older.names), (self.sources, older.sources):
            ours.update({path: theirs[path] for path in ours.keys() & theirs.keys()})
        self.stamps.update({path: older.stamps[path] for path in self.stamps.keys() & older.stamps.keys()})
        for top in self.agents.keys() & older.agents.keys():
            planted = {one for one in self.agents[top] if older.may_write(one)} - {*older.agents[top]}
            self.agents[top] = [one for one in self.agents[top] if one not in planted]

    def accept(self, folder: str, others: list[str]) -> None:
        """A person vouches for an agent, and for those paths beside it, as they are now."""
        for found, look in (self.names, _state), (self.sources, source_of), (self.stamps, _stamp):
            found.update({path: look(path) for path in found if is_within(path, folder) or path in others})
        for top, known in self.agents.items():
            known += [entry for entry in agent_folders(top) if os.path.realpath(entry) == folder]

    def may_write(self, path: str) -> bool:
        return any(is_within(path, top) for top in self.writable)

    def changes(self) -> list[str]:
        """The shallowest first. A regular file that was edited, replaced or removed is not among them."""
        found = [
            self._culprit(path, os.path.dirname(path))
            for path, before in self.names.items()
            if (now := _state(path)) != before and (now != _ABSENT or _restorable(path, before))
        ]
        return sorted({*found, *self._new_agents()})

    def rewritten(self) -> list[str]:
        return [path for path, before in self.stamps.items() if _stamp(path) not in (before, _ABSENT)]

    def undo(self, path: str) -> str | None:
        """The name under which what was there is kept, if anything was. Raises OSError."""
        parent, name = os.path.split(path)
        before, aside = self.names.get(path, _ABSENT), None
        self._reopen(parent)
        if path in self.names and _state(path) == before:  # it was only out of sight
            return None
        directory = os.open(parent, os.O_RDONLY | os.O_DIRECTORY)
        try:
            if os.readlink(f"/proc/self/fd/{directory}") != parent:
                raise OSError("its directory has been replaced")
            with suppress(FileNotFoundError):
                kept = f"{name[:200]}{SET_ASIDE}{secrets.token_hex(3)}"
                os.rename(name, kept, src_dir_fd=directory, dst_dir_fd=directory)
                aside = kept
            if before.startswith(_LINK):
                os.symlink(before.removeprefix(_LINK), name, dir_fd=directory)
        finally:
            os.close(directory)
        return aside

    def reopen_tops(self) -> None:
        """An agent can be found by its name in a directory that cannot be listed."""
        for top in self.agents:
            if not os.access(top, os.R_OK | os.X_OK):
                with suppress(OSError):
                    self._reopen(top)

    def _new_agents(self) -> Iterator[str]:
        for top, known in self.agents.items():
            for entry in {*agent_folders(top)}.difference(known):
                folder = os.path.realpath(entry)
                for name in DEFINING_FILES:
                    if os.path.lexists(path := f"{folder}/{name}"):
                        yield from filter(self.may_write, [self._culprit(path, entry)])

    def _culprit(self, path: str, way: str) -> str:
        """The first symlink on the way to a path that a command could have made, or else the path."""
        steps = map(str, (*reversed(PurePath(way).parents), way))
        return next((step for step in steps if self.may_write(step) and os.path.islink(step)), path)

    def _reopen(self, directory: str) -> None:
        """A command could keep what it planted by taking permissions away."""
        for step in map(str, (*reversed(PurePath(directory).parents), directory)):
            needed = stat.S_IRWXU if step == directory else stat.S_IXUSR
            if self.may_write(step) and stat.S_ISDIR(mode := os.lstat(step).st_mode) and ~mode & needed:
                os.chmod(step, stat.S_IMODE(mode) | needed)


def take(watch: Watch) -> Snapshot:
    return Snapshot(
        list(watch.writable),
        {path: _state(path) for path in watch.names},
        {top: agent_folders(top) for top in watch.tops},
        {path: source_of(path) for path in watch.keys},
        {path: _stamp(path) for path in watch.keys if watch.bare},
    )


def source_of(path: str) -> str:
    return os.path.realpath(path) if os.path.isfile(path) else _ABSENT


def _restorable(path: str, before: str) -> bool:
    return before.startswith(_LINK) and os.path.isdir(os.path.dirname(path))


def _state(path: str) -> str:
    name = os.path.basename(path)
    try:
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            return _LINK + os.readlink(path)
        if name in STATE_NAMES:  # the daemon makes these itself
            return _ABSENT
        if not stat.S_ISDIR(mode):
            return "file"
        # A Python environment, or the sandbox's own stand-in.
        harmless = name == ".env" or (name in ("tools", "skills") and not os.listdir(path))
        return _ABSENT if harmless else "directory"
    except PermissionError:
        return _CLOSED
    except OSError:
        return _ABSENT


def _stamp(path: str) -> str:
    try:
        found = os.stat(path)
    except OSError:
        return _ABSENT
    return f"{found.st_ino} {found.st_size} {found.st_ctime_ns}" if stat.S_ISREG(found.st_mode) else _ABSENT
