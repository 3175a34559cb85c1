"""Where a host keeps executions: in memory for a `Runtime`, and in the journal for agentd's own turns."""

from typing import Protocol

from agentd.http.wire import Checkpoint, Event, Outcome, Progress, Start


class Execution(Protocol):
    @property
    def fingerprint(self) -> str: ...

    async def state(self) -> Progress | Outcome:
        """Once this is an outcome, there are no new events."""

    async def events(self, after: int) -> tuple[list[Event], int]:
        """The next events, at most a page's number, and the last sequence so far."""

    async def wait(self, after: int) -> None:
        """Return once it may have an event after that one, or an outcome."""

    async def stop(self) -> None: ...

    async def checkpoint(self) -> Checkpoint: ...


class Executions(Protocol):
    """The host calls `make_room` and `begin` for one start at a time."""

    @property
    def name(self) -> str: ...

    async def find(self, execution_id: str) -> Execution | None: ...

    async def active(self) -> int: ...

    async def make_room(self, limit: int) -> bool:
        """Evict the earliest that are finished, until fewer than that many are kept. False if it cannot."""

    async def begin(self, start: Start, fingerprint: str) -> bool:
        """False if another host of the same executions has taken the id, or the room, meanwhile."""

    async def restore(self, execution_id: str, checkpoint: Checkpoint) -> None: ...
