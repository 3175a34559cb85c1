"""The toolbox port: which tools a turn has."""

from collections.abc import Sequence
from typing import Protocol

from ports.scene import Scene
from ports.tools import Tool


class Toolbox(Protocol):
    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        """Must not depend on the mode: modes are enforced at execution, so that the prefix is stable."""
