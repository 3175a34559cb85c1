"""One execution, read from the journal."""

from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec
from anyio import to_thread

from agentd.http import wire
from agentd.http.turns.checkpoints import checkpoint_of
from agentd.http.turns.payloads import event_of, summary_of
from agentd.http.turns.records import Entry, Records
from agentd.http.wire import Checkpoint, Event, Outcome, Progress
from agentd.service.feed import Item
from agentd.service.service import Service
from ports.errors import StorageError
from ports.events import TurnEnded, TurnStarted
from ports.journal import TurnInfo
from ports.messages import Message
from ports.turns import Result


def result_of(turn: TurnInfo) -> Result | None:
    """A parked turn has not ended: it runs on, until an operator decides or the deadline passes."""
    return None if turn.status == "parked" else turn.result


class TurnExecution:
    def __init__(self, entry: Entry, service: Service, records: Records) -> None:
        self.entry, self.fingerprint = entry, entry.fingerprint
        self._name, self._service, self._records = entry.name, service, records
        self._journal = service.ports.journal
        self._end: tuple[int, float] | None = None

    async def state(self) -> Progress | Outcome:
        turn = await self._service.turn(self._name)
        if (result := result_of(turn)) is None:
            return "ACCEPTED" if turn.status == "queued" and not await self._has_started() else "RUNNING"
        _, ended_at = await self._find_end()
        execution_id, at = self.entry.execution_id, datetime.fromtimestamp(ended_at, UTC)
        timed_out = result.status == "limit" and result.error and result.error.kind == "timeout"
        if timed_out or ended_at >= self.entry.deadline:
            return wire.failure(execution_id, "EXECUTION_TIMEOUT", at)
        if result.status == "completed":
            return wire.outcome_of(execution_id, msgspec.to_builtins(summary_of(result)), at)
        code = "EXECUTION_CANCELLED" if result.status == "cancelled" else "ADAPTER_FAILED"
        return wire.failure(execution_id, code, at)

    async def events(self, after: int) -> tuple[list[Event], int]:
        last, _ = await self._extent()
        if after >= last:
            return [], last
        records = await self._service.events(self._name, after, min(last - after, wire.PAGE_EVENTS))
        return await to_thread.run_sync(lambda: [event_of(record) for record in records]), last

    async def wait(self, after: int) -> None:
        with self._service.subscribe(self._name, deltas=False) as subscription:
            last, ended = await self._extent()
            if last > after or ended:
                return

            async def finish_at_any(items: Sequence[Item]) -> None:
                if items:
                    subscription.finish()

            await subscription.pump(last, finish_at_any)

    async def stop(self) -> None:
        await self._service.cancel(self._name)

    async def checkpoint(self) -> Checkpoint:
        history: Sequence[Message] = await self._service.history(self._name)
        # Until its turn starts, a session does not have the history that it brought.
        known = history or await self._records.inherited(self.entry)
        return await to_thread.run_sync(checkpoint_of, known)

    async def _has_started(self) -> bool:
        """A turn is queued again after it has waited, for its children or for a decision."""
        return any(record.type == TurnStarted.type for record in await self._journal.read(self._name, 1, 10))

    async def _extent(self) -> tuple[int, bool]:
        """Its last sequence, and whether it has ended. An operator's later turns are no part of it."""
        last = (await self._journal.session(self._name)).last_seq
        if self._end is None and result_of(await self._service.turn(self._name)) is None:
            return last, False
        return (await self._find_end())[0], True

    async def _find_end(self) -> tuple[int, float]:
        """Its seq and time. It is nearly always the session's last record."""
        if self._end is None:
            last = (await self._journal.session(self._name)).last_seq
            self._end = await self._end_after(last - 1) or await self._end_after(0)
        if self._end is None:
            raise StorageError(f"the journal has no end for the turn {self._name}")
        return self._end

    async def _end_after(self, seq: int) -> tuple[int, float] | None:
        while records := await self._journal.read(self._name, seq):
            for record in records:
                if record.type == TurnEnded.type and record.event.turn_id == self._name:
                    return record.seq, record.at
            seq = records[-1].seq
        return None


class RefusedExecution:
    """One that could not become a turn. Its one event says why."""

    def __init__(self, entry: Entry, records: Records) -> None:
        self.entry, self.fingerprint, self._records = entry, entry.fingerprint, records
        self._at = datetime.fromtimestamp(entry.created_at, UTC)

    async def state(self) -> Outcome:
        return wire.failure(self.entry.execution_id, "ADAPTER_FAILED", self._at)

    async def events(self, after: int) -> tuple[list[Event], int]:
        payload = msgspec.Raw(msgspec.json.encode({"reason": self.entry.refused}))
        return [Event(1, "turn.refused", payload, self._at)][after:], 1

    async def wait(self, after: int) -> None:
        pass

    async def stop(self) -> None:
        pass

    async def checkpoint(self) -> Checkpoint:
        return await to_thread.run_sync(checkpoint_of, await self._records.inherited(self.entry))
