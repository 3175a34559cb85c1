"""The toolbox port, for a set of tools that is known at start-up."""

from collections.abc import Sequence

from ports.tools import Tool
from ports.turns import TurnSettings


class FixedToolbox:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = tools

    async def tools_for(self, settings: TurnSettings) -> Sequence[Tool]:
        return self._tools if settings.use_tools else ()
