"""Running a plug-in's command in the sandbox, under the turn's path rules."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from anyio import to_thread
from msgspec.structs import replace

from adapters.common.paths import is_within
from adapters.common.safe_path import Places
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
        self, sandbox: Sandbox, rules: Rules, settings: TurnSettings, words: Sequence[str] = ()
    ) -> tuple[Workspace, Mapping[str, str]]:
        """Where it runs, and its variables. `words` are a command to vet. Raises AgentdError."""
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
            "PATH": await to_thread.run_sync(self._search_path, changeable, words),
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

    def _search_path(self, changeable: Sequence[str], words: Sequence[str]) -> str:
        """Raises AgentdError if an agent could put its own code in the place of the plug-in's."""
        places, whole = Places(changeable), os.pathsep.join(os.get_exec_path())
        for path in (word for word in words if os.path.isabs(word) and os.path.isfile(word)):
            if not any(is_within(path, top) for top in self.own) and places.known_writable(path, self.own):
                raise ToolError(f"an agent could replace {path}, so the operator must keep it elsewhere")
        if words:
            places.check_program(words[0], whole)
        return places.search_path(whole)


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
