"""Running a plug-in's command in the sandbox, under the turn's path rules."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from anyio import to_thread
from msgspec.structs import replace

from adapters.common.paths import is_within
from ports.policy import Rules
from ports.sandbox import Profile, Sandbox, Workspace
from ports.tools import ToolError
from ports.turns import TurnSettings


@dataclass(frozen=True, slots=True)
class Confinement:
    profile: Profile
    own: Sequence[str]  # real paths to show it, though they are private. No agent can change them
    private: Sequence[Path]  # agentd's own files
    read_only: bool = False

    async def prepare(
        self, sandbox: Sandbox, rules: Rules, settings: TurnSettings
    ) -> tuple[Workspace, Mapping[str, str]]:
        """Where it runs, and its variables. Raises AgentdError."""
        status, profile = await sandbox.status(), self.profile
        if problem := status.problem_in(settings.mode):
            raise ToolError(problem)
        if granted := settings.capabilities:
            profile = replace(profile, env=tuple(name for name in profile.env if name in granted.secrets))
        workspace = await rules.confine_hook(profile)
        profile = workspace.profile
        changeable = (workspace.root, *profile.writable, *rules.workspace.profile.writable)
        workspace = replace(
            workspace,
            writable=workspace.writable and not self.read_only,
            hidden=tuple(path for path in workspace.hidden if path not in self.own),
            profile=replace(profile, readable=(*profile.readable, *self.own)),
        )
        if status.kind == "landlock":
            await to_thread.run_sync(self._refuse_to_expose, workspace)
        return workspace, {
            "PATH": await to_thread.run_sync(_search_path, changeable),
            "NO_COLOR": "1",
            "PYTHONDONTWRITEBYTECODE": "1",  # with no sandbox, a cache would change a trusted bundle
            "PYTHONUNBUFFERED": "1",
        }

    def _refuse_to_expose(self, workspace: Workspace) -> None:
        """A command that could write the journal or the config could approve itself."""
        writable = (*([workspace.root] if workspace.writable else ()), *workspace.profile.writable)
        for path in map(os.path.realpath, self.private):
            if top := next((top for top in writable if is_within(path, top)), None):
                raise ToolError(
                    f"Landlock cannot protect {path} inside the writable {top}. "
                    "Move it elsewhere, or use bubblewrap."
                )


def _search_path(changeable: Iterable[str]) -> str:
    """The daemon's own, less the places where an agent could put a program in the place of the plug-in's."""
    tops = [top for top in changeable if top not in ("/", os.path.realpath(Path.home()))]  # never writable

    def is_safe(entry: str) -> bool:
        steps = (os.path.realpath(step) for step in (Path(entry), *Path(entry).parents))
        return os.path.isabs(entry) and not any(is_within(step, top) for step in steps for top in tops)

    return os.pathsep.join(filter(is_safe, os.get_exec_path())) or os.defpath


class Collected:
    """The start of a stream."""

    def __init__(self, most_bytes: int) -> None:
        self._kept, self._most, self.lost = bytearray(), most_bytes, 0

    def feed(self, chunk: bytes) -> None:
        room = self._most - len(self._kept)
        self._kept += chunk[:room]
        self.lost += max(0, len(chunk) - room)

    @property
    def text(self) -> str:
        text = self._kept.decode(errors="replace").removeprefix("\ufeff").rstrip()
        return f"{text}\n[{self.lost:,} more bytes were cut.]" if self.lost else text
