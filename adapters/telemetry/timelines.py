"""Turns stored events into spans, apart from the tasks that run turns."""

import math
from collections.abc import Callable
from contextlib import suppress

import anyio
import structlog

from adapters.telemetry.span import Span
from adapters.telemetry.timeline import FOLDED_TYPES, Timeline
from ports import events
from ports.errors import AgentdError, NotFound
from ports.journal import Journal
from ports.records import Record

log = structlog.get_logger()

_QUEUED_RECORDS = 8192
_KEPT_TIMELINES = 4096
_LEAVES = (events.TurnEnded, events.TurnParked, events.TurnWaiting, events.TurnSuspended)


class Timelines:
    """Only running turns are kept. Any other is read again, since another process may have moved it on."""

    def __init__(self, journal: Journal, on_span: Callable[[Span], None]) -> None:
        self.content = False
        self.dropped = 0
        self._journal, self._on_span = journal, on_span
        self._send, self._receive = anyio.create_memory_object_stream[tuple[str, Record]](_QUEUED_RECORDS)
        self._running: dict[str, Timeline] = {}

    def observe(self, session_id: str, record: Record) -> None:
        if record.type not in FOLDED_TYPES or record.type == events.TurnAccepted.type:
            return
        try:
            self._send.send_nowait((session_id, record))
        except (anyio.WouldBlock, anyio.ClosedResourceError, anyio.BrokenResourceError):
            self.dropped += 1
            self.forget(record.event.turn_id)

    def forget(self, turn_id: str) -> None:
        self._running.pop(turn_id, None)

    def close(self) -> None:
        self._send.close()

    async def run(self) -> None:
        """Returns once it is closed, and has caught up."""
        with self._receive:
            async for session_id, record in self._receive:
                try:
                    with suppress(NotFound):  # the session was deleted meanwhile
                        await self._enter(session_id, record)
                except Exception as error:  # telemetry must not take the service with it
                    bug = None if isinstance(error, AgentdError) else error
                    log.warning("a span was lost", session_id=session_id, error=str(error), exc_info=bug)

    async def _enter(self, session_id: str, record: Record) -> None:
        event = record.event
        kept = self._running.pop(event.turn_id, None)
        if kept is None or isinstance(event, events.TurnResumed):
            timeline = await self._read(session_id, record)
        else:
            timeline = kept
        if timeline is None:
            return
        for span in timeline.enter(record):
            self._on_span(span)
        if not isinstance(event, _LEAVES) and (kept or not isinstance(event, events.ApprovalDecided)):
            self._running[event.turn_id] = timeline
            if len(self._running) > _KEPT_TIMELINES:
                del self._running[next(iter(self._running))]

    async def _read(self, session_id: str, latest: Record) -> Timeline | None:
        """The turn as it was just before that record."""
        turn_id, timeline = latest.event.turn_id, None
        turn = await self._journal.turn(turn_id)
        after = turn.after if turn else math.inf
        while after < latest.seq - 1 and (page := await self._journal.read(session_id, int(after))):
            for record in page:
                if record.seq >= latest.seq or record.type not in FOLDED_TYPES:
                    continue
                if (event := record.event).turn_id != turn_id:
                    continue
                if isinstance(event, events.TurnAccepted):
                    timeline = Timeline(session_id, event, record.at, content=self.content)
                    if latest.type == events.TurnStarted.type:  # all in between belongs to other turns
                        return timeline
                elif timeline:
                    timeline.enter(record)
            after = page[-1].seq
        return timeline
