"""The toolbox port: the tools that every turn has, and those that depend on the turn."""

from collections.abc import Awaitable, Callable, Sequence

from ports.scene import Scene
from ports.tools import Tool


class CombinedToolbox:
    def __init__(self, fixed: Sequence[Tool], *sources: Callable[[Scene], Awaitable[Sequence[Tool]]]) -> None:
        self._fixed, self._sources = fixed, sources

    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        if not scene.settings.use_tools:
            return ()
        return [*[tool for source in self._sources for tool in await source(scene)], *self._fixed]
