"""Letting one task through for each round of the event loop.

A round takes as long as all the work that is ready. With more turns than the core can serve, this keeps the
backlog here, so that rounds stay short and a cancel, which needs a dozen of them, is still prompt.
"""

import asyncio
from collections import deque


class Turnstile:
    def __init__(self) -> None:
        self._line: deque[asyncio.Future[None]] = deque()  # one for each waiting task
        self._is_open = True

    async def passed(self) -> None:
        loop = asyncio.get_running_loop()
        if self._is_open:
            self._is_open = False
            loop.call_soon(self._turn)
        else:
            self._line.append(place := loop.create_future())
            await place

    def _turn(self) -> None:
        while self._line:
            if not (place := self._line.popleft()).done():  # or it was cancelled
                place.set_result(None)
                place.get_loop().call_soon(self._turn)
                return
        self._is_open = True
