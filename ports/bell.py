"""How the journal tells one waiter that something has changed."""

import math

import anyio


class Bell:
    """A ring is remembered until somebody waits, so none is missed between a check and a wait."""

    def __init__(self) -> None:
        self._rung = anyio.Event()

    def ring(self) -> None:
        self._rung.set()

    async def wait(self, timeout: float = math.inf) -> None:
        with anyio.move_on_after(timeout):
            await self._rung.wait()
            self._rung = anyio.Event()
