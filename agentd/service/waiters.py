"""Who is owed a turn's result, so that a daemon that stops can hand it over first."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from ports.bell import Bell
from ports.journal import Journal


class Waiters:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._turns: Counter[str] = Counter()
        self._served = Bell()

    @contextmanager
    def owed(self, turn_id: str) -> Iterator[None]:
        self._turns[turn_id] += 1
        try:
            yield
        finally:
            self._turns[turn_id] -= 1
            if not self._turns[turn_id]:
                del self._turns[turn_id]
            self._served.ring()

    async def until_served(self) -> None:
        """Return once nobody waits for a turn that has its result."""
        for turn_id in list(self._turns):
            turn = await self._journal.turn(turn_id)
            while turn and turn.result and turn_id in self._turns:
                await self._served.wait()
