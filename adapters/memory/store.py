"""The memory port, and the toolbox that holds its tool."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from anyio import to_thread

from adapters.memory.excerpt import excerpt
from adapters.memory.file import MemoryFile
from adapters.memory.places import agent_file, project_file
from adapters.memory.summaries import with_summary
from adapters.memory.sync import GitSync
from adapters.memory.tool import MemoryTool
from ports.agent_place import Place
from ports.errors import StorageError, UsageError
from ports.memory import MemorySettings
from ports.scene import Scene
from ports.tools import Tool
from ports.values import well_formed

_ONE_HOST = "This project's memory is on host {} only, and turns on others lack it; memory.remote shares it."


class FileMemory:
    def __init__(self, home: Path, settings: MemorySettings, host: str | None = None) -> None:
        """`host` is this one's name, in a cluster."""
        self._home, self._settings, self._host = home, settings, host
        remote = settings.remote
        self._git = GitSync(home, remote, settings.branch, settings.sync_timeout) if remote else None

    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        if not self._has_tool(scene):
            return ()
        return [MemoryTool(partial(self._text, scene), partial(self._change, scene))]

    async def recall(self, scene: Scene, room: int) -> str:
        if not (self._settings.enabled or scene.agent):
            return ""
        try:
            file = await self._file(scene)
            if scene.turn_id:  # to explain a turn changes nothing
                await self._sync(scene, file)
            text = await file.read()
        except StorageError as error:
            _warn(scene, f"Memory was left out: {error}")
            return ""
        return text and await to_thread.run_sync(partial(excerpt, text, room, has_tool=self._has_tool(scene)))

    async def add_summary(self, scene: Scene, summary: str, replacing: str | None) -> None:
        if not (self._settings.enabled or scene.agent):
            raise StorageError("memory.enabled is false, so only an agent folder has a MEMORY.md")
        await self._change(scene, lambda text: with_summary(text, well_formed(summary), replacing))

    async def read(self, place: Place, trusted: bool) -> str:
        try:
            return await (await to_thread.run_sync(agent_file, place, trusted, self._settings)).read()
        except StorageError as error:
            raise UsageError(str(error)) from None

    def _has_tool(self, scene: Scene) -> bool:
        return self._settings.enabled and scene.settings.use_tools

    async def _file(self, scene: Scene) -> MemoryFile:
        if not (agent := scene.agent):
            project = scene.settings.bounds.original(scene.settings.cwd)
            return await to_thread.run_sync(project_file, self._home, project, self._settings)
        return await to_thread.run_sync(
            agent_file, agent.place, agent.trusted, self._settings, scene.rules.may_read
        )

    async def _text(self, scene: Scene) -> str:
        return await (await self._file(scene)).read()

    async def _change(self, scene: Scene, edit: Callable[[str], str]) -> str | None:
        def change(text: str) -> str:
            if self._git:
                self._git.before_change(file)
            return edit(text)

        file = await self._file(scene)
        await file.change(change)
        if self._host and not (self._git or scene.agent or scene.settings.pinned_to):
            _warn(scene, warning := _ONE_HOST.format(self._host))
            return warning
        return await self._sync(scene, file)

    async def _sync(self, scene: Scene, file: MemoryFile) -> str | None:
        if warning := await self._git.sync(file) if self._git else None:
            _warn(scene, warning)
        return warning


def _warn(scene: Scene, warning: str) -> None:
    if warning not in scene.warnings:
        scene.warnings.append(warning)
