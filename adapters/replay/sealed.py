"""An agent's memory and scratchpad lie in its folder, which a replay must leave as it is."""

from ports.agent_place import Place
from ports.scene import Scene
from ports.scratchpad import Scratchpad, Scratchpads


class NoMemory:
    async def recall(self, scene: Scene, room: int) -> str:
        return ""

    async def add_summary(self, scene: Scene, summary: str, replacing: str | None) -> None:
        pass

    async def read(self, place: Place, trusted: bool) -> str:
        return ""


class SessionScratchpads:
    """Never an agent's."""

    def __init__(self, inner: Scratchpads) -> None:
        self._inner = inner

    def of(self, session_id: str, place: Place | None) -> Scratchpad:
        return self._inner.of(session_id, None)

    async def forget(self, session_id: str) -> None:
        await self._inner.forget(session_id)
