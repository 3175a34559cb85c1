"""A thread that serves one connection. It takes all the work that has gathered, and answers it together.

anyio's worker threads would do, but a step crosses this once, and theirs cost a tenth of the whole step.
"""

import asyncio
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Generic, TypeAlias, TypeVar

import anyio

from ports.errors import StorageError

T = TypeVar("T")

_Entry: TypeAlias = "tuple[T, asyncio.Future[None]]"


class Lane(Generic[T]):
    def __init__(self, name: str, serve: Callable[[Sequence[T]], None]) -> None:
        """`serve` leaves each item's outcome in the item. The queue holds one entry for each waiting task."""
        self._serve, self._loop = serve, asyncio.get_running_loop()
        self._queue: queue.SimpleQueue[_Entry[T] | None] = queue.SimpleQueue()
        self._is_open = True
        self._thread = threading.Thread(target=self._work, name=name, daemon=True)
        self._thread.start()

    async def through(self, item: T) -> None:
        """A cancel waits for it, since the thread cannot be stopped."""
        if not self._is_open:
            raise StorageError("the journal has been closed")
        served = self._loop.create_future()
        self._queue.put((item, served))
        with anyio.CancelScope(shield=True):
            await served

    def close(self) -> Callable[[], None]:
        """Returns a function that blocks until what was asked before has been served."""
        self._is_open = False
        self._queue.put(None)
        return self._thread.join

    def _work(self) -> None:
        is_open = True
        while is_open:
            taken = [self._queue.get()]
            while not self._queue.empty():
                taken.append(self._queue.get())
            is_open, fault = taken[-1] is not None, None
            if entries := [entry for entry in taken if entry]:
                try:
                    self._serve([item for item, _ in entries])
                except Exception as error:
                    fault = error
                self._loop.call_soon_threadsafe(_release, [served for _, served in entries], fault)
            del taken, entries  # or they would stay in memory for as long as the lane is idle


def _release(futures: "Sequence[asyncio.Future[None]]", fault: Exception | None) -> None:
    for served in futures:
        if not served.done():
            served.set_exception(fault) if fault else served.set_result(None)
