"""The memory port: what an agent, or a project without one, knows from earlier sessions."""

from typing import Protocol

from ports.scene import Scene
from ports.tables import Table


class MemorySettings(Table):
    enabled: bool = True


class Memory(Protocol):
    async def recall(self, scene: Scene, room: int) -> str:
        """MEMORY.md, trimmed, in about `room` bytes at most. A fault is one of the scene's warnings."""

    async def add_summary(self, scene: Scene, summary: str, replacing: str | None) -> None:
        """Append it, or put it in place of the lines of that recalled text. Raises StorageError.

        Doing so twice changes nothing, since a crash may hide that it was done.
        """
