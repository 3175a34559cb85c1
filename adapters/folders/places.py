"""From a name or a path to a place."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from adapters.common.agent_files import agent_folders, is_agent_folder, own_file, workspace_root
from adapters.common.paths import is_within, shown
from adapters.common.trust_records import explained
from ports.agent_place import Place
from ports.agents import OPERATOR_PREFIX
from ports.errors import UsageError
from ports.values import well_formed

_CARRIED_OVER = ("MEMORY.md", "session.jsonl")


class Places:
    def __init__(self, operator_folders: Sequence[Path], home: Path) -> None:
        self._operator_folders, self._home = operator_folders, home

    def entry(self, name: str, cwd: str) -> str | None:
        """The path, which may be a symlink, of the agent that goes by that name."""
        tops = self._operator_tops() if name.startswith(OPERATOR_PREFIX) else self._tops(cwd)
        name = name.removeprefix(OPERATOR_PREFIX)
        if name in ("", ".", "..") or "/" in name:
            return None
        return next((path for top in tops if is_agent_folder(path := f"{top}/{name}")), None)

    def entries(self, cwd: str) -> list[str]:
        """One for each name, in name order."""
        paths = [path for top in reversed(self._tops(cwd)) for path in agent_folders(top)]
        return [path for _, path in sorted({os.path.basename(path): path for path in paths}.items())]

    def operators(self) -> list[str]:
        return [path for top in self._operator_tops() for path in agent_folders(top)]

    def operator_top(self, folder: str) -> str | None:
        """Which of the operator's folders holds that agent."""
        return next((os.path.dirname(p) for p in self.operators() if os.path.realpath(p) == folder), None)

    def is_operators(self, real: str, place: Place) -> bool:
        """The operator's folders and agentd's state may lie inside a workspace, but are no part of it."""
        tops = (*self._operator_tops(), os.path.realpath(self._home))
        return any(is_within(real, top) and not is_within(place.folder, top) for top in tops)

    def at(self, path: str) -> Place:
        """Depends on the real folder alone, since a model's name holds no more than that."""
        folder = os.path.realpath(path)
        if well_formed(folder) != folder:
            raise UsageError(f"the path {shown(folder)} is not UTF-8; rename it")
        root = None if self.operator_top(folder) else workspace_root(os.path.dirname(folder)) or folder
        place = Place(os.path.basename(folder), folder, root, folder)
        if os.access(folder, os.W_OK):
            return place
        return replace(place, state=os.path.realpath(self._home / "agents" / place.standing_session))

    def _tops(self, cwd: str) -> list[str]:
        root = workspace_root(cwd)
        return [*([root] if root else []), *self._operator_tops()]

    def _operator_tops(self) -> list[str]:
        return [os.path.realpath(folder) for folder in self._operator_folders]


def make_state(place: Place, *, trusted: bool) -> None:
    """A read-only folder's state starts as a copy of its memory and history."""
    state = Path(place.state)
    if state.exists():
        return
    with explained(f"cannot make {shown(place.state)}"):
        state.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=state.parent, ignore_cleanup_errors=True) as draft:
            for name in _CARRIED_OVER:
                if os.path.isfile(source := own_file(place, name, trusted=trusted)):
                    shutil.copyfile(source, os.path.join(draft, name))
            with suppress(OSError):  # another process was first
                os.rename(draft, state)
        state.stat()
