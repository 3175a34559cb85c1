"""Which sessions have a client attached to approve, or had one a moment ago."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, KeysView
from contextlib import contextmanager
from itertools import takewhile

from ports.clock import Clock


class Attendance:
    def __init__(self, clock: Clock, grace: float) -> None:
        self._clock, self.grace = clock, grace
        self._clients: Counter[str] = Counter()
        self._opened = clock.now()  # whoever was attached to the last daemon needs time to come back
        self._last_seen: dict[str, float] = {}  # oldest first
        self.elsewhere: Container[str] = ()  # in a cluster: those with a client at another front door
        self.on_change: Callable[[str], None] = lambda session_id: None

    @property
    def attended(self) -> KeysView[str]:
        """In this process."""
        return self._clients.keys()

    @contextmanager
    def attached(self, session_id: str) -> Iterator[None]:
        self._clients[session_id] += 1
        self.on_change(session_id)
        try:
            yield
        finally:
            self._clients[session_id] -= 1
            if not self._clients[session_id]:
                del self._clients[session_id]
            self.expect(session_id)

    def wait_anew(self) -> None:
        """News of clients may have been missed, so each gets its grace again."""
        self._opened = self._clock.now()
        self._last_seen.clear()

    def expect(self, session_id: str) -> None:
        self.saw(session_id)
        self.on_change(session_id)

    def saw(self, session_id: str) -> None:
        self._last_seen.pop(session_id, None)
        self._last_seen[session_id] = self._clock.now()
        for stale in list(
            takewhile(lambda seen: not self._is_recent(self._last_seen[seen]), self._last_seen)
        ):
            del self._last_seen[stale]

    def is_attached(self, session_id: str) -> bool:
        return session_id in self._clients or session_id in self.elsewhere

    def is_expected(self, session_id: str) -> bool:
        return self.is_attached(session_id) or self._is_recent(self._last_seen.get(session_id, self._opened))

    def _is_recent(self, moment: float) -> bool:
        return self._clock.now() - moment < self.grace
