"""Live subscriptions. A slow subscriber loses deltas, never events, and never holds up a turn."""

from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Self, TypeAlias

from ports import events
from ports.feed import Delta
from ports.journal import Journal
from ports.records import Record
from ports.values import Value

Item: TypeAlias = Record | Delta
Deliver: TypeAlias = Callable[[Sequence[Item]], Awaitable[None]]

_BUFFER_BYTES = 1 << 20
_ITEM_OVERHEAD = 200
_QUIET = 0.5  # seconds
_END_OF_DELTAS = {
    kind.type for kind in (events.ModelReplied, events.ModelFailed, events.TurnResumed, events.TurnEnded)
}


class Stored(Value, frozen=True):
    """Stands for a record that another process has appended."""

    session_id: str
    seq: int


class Subscription:
    """Live items come from a bounded buffer. Whatever events that misses are read from the journal.

    It hears deltas from the moment that it is entered.
    """

    def __init__(
        self,
        feed: "LiveFeed",
        journal: Journal,
        session_id: str,
        presence: AbstractContextManager[None],
        *,
        deltas: bool,
    ) -> None:
        self.session_id, self._presence = session_id, presence
        self._feed, self._journal, self._deltas = feed, journal, deltas
        self._cursor = 0
        self._buffer: list[Item | Stored] = []
        self._buffered_bytes = 0
        self._finishing = self._has_hole = False
        # Another process's deltas may come after the journal has shown how their reply or call ended.
        self._ended_at = 0
        self._ended_calls: deque[str] = deque(maxlen=64)
        self._registrations = ExitStack()

    def __enter__(self) -> Self:
        self._bell = self._registrations.enter_context(self._journal.watch(self.session_id))
        self._registrations.enter_context(self._feed.feeding(self))
        self._registrations.enter_context(self._presence)
        return self

    def __exit__(self, *_: object) -> None:
        self._registrations.close()

    def offer(self, item: Item | Stored) -> None:
        if isinstance(item, Delta) and not self._deltas:
            return
        if self._buffered_bytes > _BUFFER_BYTES:
            self._take_buffer()
            self._has_hole = True
        if not isinstance(item, Delta):
            self._has_hole = False
        elif self._has_hole and item.kind != "output":
            return  # so that a reply can only lose its end, which its event then supplies
        self._buffer.append(item)
        self._buffered_bytes += _ITEM_OVERHEAD
        if not isinstance(item, Stored):
            self._buffered_bytes += len(item.text if isinstance(item, Delta) else item.data)
        self._bell.ring()

    def break_off(self) -> None:
        """Some deltas were lost, so the rest of their reply is dropped."""
        self._has_hole = True

    def finish(self) -> None:
        """Make `pump` return once it has delivered what is stored now."""
        self._finishing = True
        self._bell.ring()

    async def pump(self, after: int, deliver: Deliver) -> None:
        """Deliver every event after that seq, once and in order, with deltas in their places."""
        self._cursor = after
        while True:
            finishing = self._finishing
            await self._catch_up(deliver)
            if finishing:
                return
            await self._bell.wait()
            # While items keep coming, they tell of all that the journal has.
            while self._buffer and not self._finishing:
                await self._flush(deliver)
                await self._bell.wait(_QUIET)

    async def _catch_up(self, deliver: Deliver) -> None:
        while True:
            await self._flush(deliver)
            page = await self._journal.read(self.session_id, self._cursor)
            if self._buffer:
                continue  # its deltas may belong before events of this page
            if not page:
                return
            await self._deliver_page(page, deliver)

    async def _flush(self, deliver: Deliver) -> None:
        ready: list[Item] = []
        for item in self._take_buffer():
            before = item.after if isinstance(item, Delta) else item.seq - isinstance(item, Record)
            if before > self._cursor:
                await deliver(ready)
                ready = []
                await self._fill_gap(before, deliver)
            if isinstance(item, Delta):
                if item.after >= self._ended_at and not (item.call_id and item.call_id in self._ended_calls):
                    ready.append(item)
            elif isinstance(item, Record) and item.seq == self._cursor + 1:
                ready.append(item)
                self._cursor = item.seq
        await deliver(ready)

    async def _fill_gap(self, last: int, deliver: Deliver) -> None:
        while self._cursor < last:
            page = await self._journal.read(self.session_id, self._cursor, min(last - self._cursor, 1000))
            if not page:
                return
            await self._deliver_page(page, deliver)

    async def _deliver_page(self, page: Sequence[Record], deliver: Deliver) -> None:
        self._cursor = page[-1].seq
        for record in page:
            if record.type in _END_OF_DELTAS:
                self._ended_at = record.seq
        self._ended_calls.extend(
            record.event.result.call_id
            for record in page[-64:]
            if record.seq > self._ended_at and isinstance(record.event, events.ToolFinished)
        )
        await deliver(page)

    def _take_buffer(self) -> list[Item | Stored]:
        items, self._buffer, self._buffered_bytes = self._buffer, [], 0
        return items


class LiveFeed:
    def __init__(self) -> None:
        self._subscriptions: dict[str, set[Subscription]] = {}
        self.on_follow: Callable[[str], None] = lambda session_id: None

    @property
    def followed(self) -> tuple[str, ...]:
        return tuple(self._subscriptions)

    def break_off(self) -> None:
        for subscriptions in self._subscriptions.values():
            for subscription in subscriptions:
                subscription.break_off()

    def publish(self, session_id: str, item: Item | Stored) -> None:
        for subscription in self._subscriptions.get(session_id, ()):
            subscription.offer(item)

    @contextmanager
    def feeding(self, subscription: Subscription) -> Iterator[None]:
        subscriptions = self._subscriptions.setdefault(subscription.session_id, set())
        subscriptions.add(subscription)
        self.on_follow(subscription.session_id)
        try:
            yield
        finally:
            subscriptions.remove(subscription)
            if not subscriptions:
                del self._subscriptions[subscription.session_id]
