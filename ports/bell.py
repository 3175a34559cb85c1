"""How the journal tells one waiter that something has changed."""

import asyncio
import math


class Bell:
    """A ring is remembered until somebody waits, so none is missed between a check and a wait.

    It is rung for every delta, so it uses a bare future: anyio's event and scope cost five times as much.
    """

    def __init__(self) -> None:
        self._rung = False
        self._waiters: list[asyncio.Future[None]] = []

    def ring(self) -> None:
        self._rung = True
        for waiter in self._waiters:
            _wake(waiter)

    async def wait(self, timeout: float = math.inf) -> None:
        if self._rung:
            await asyncio.sleep(0)
        else:
            loop = asyncio.get_running_loop()
            self._waiters.append(waiter := loop.create_future())
            timer = None if timeout == math.inf else loop.call_later(timeout, _wake, waiter)
            try:
                await waiter
            finally:
                self._waiters.remove(waiter)
                if timer:
                    timer.cancel()
        self._rung = False


def _wake(waiter: "asyncio.Future[None]") -> None:
    if not waiter.done():
        waiter.set_result(None)
