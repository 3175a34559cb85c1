"""The toolbox port, for a set of tools that is known at start-up."""

from collections.abc import Sequence

from ports.scene import Scene
from ports.tools import Tool


class FixedToolbox:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools

    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        return self._tools if scene.settings.use_tools else ()
