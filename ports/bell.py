"""How the journal tells one waiter that something has changed."""

import asyncio
import math


class Bell:
    """A ring is remembered until somebody waits, so none is missed between a check and a wait.

    It is rung for every delta, so it uses bare futures and keeps one timer from wait to wait.
    """

    def __init__(self) -> None:
        self._rung = False
        self._deadlines: dict[asyncio.Future[None], float] = {}  # by waiter
        self._timer: asyncio.TimerHandle | None = None

    def ring(self) -> None:
        self._rung = True
        for waiter in self._deadlines:
            if not waiter.done():
                waiter.set_result(None)

    async def wait(self, timeout: float = math.inf) -> None:
        if self._rung:
            await asyncio.sleep(0)
        else:
            loop = asyncio.get_running_loop()
            waiter = loop.create_future()
            deadline = self._deadlines[waiter] = loop.time() + timeout
            self._look_again_by(deadline)
            try:
                await waiter
            finally:
                del self._deadlines[waiter]
        self._rung = False

    def _look_again_by(self, deadline: float) -> None:
        if deadline < (self._timer.when() if self._timer else math.inf):
            if self._timer:
                self._timer.cancel()
            self._timer = asyncio.get_running_loop().call_at(deadline, self._expire, deadline)

    def _expire(self, now: float) -> None:
        self._timer = None
        for waiter, deadline in self._deadlines.items():
            if deadline > now:
                self._look_again_by(deadline)
            elif not waiter.done():
                waiter.set_result(None)
