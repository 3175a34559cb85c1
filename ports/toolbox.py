"""The toolbox port: which tools a turn has."""

from collections.abc import Sequence
from typing import Protocol

from ports.tools import Tool
from ports.turns import TurnSettings


class Toolbox(Protocol):
    async def tools_for(self, settings: TurnSettings) -> Sequence[Tool]:
        """Must not depend on the mode: modes are enforced at execution, so that the prefix is stable."""
