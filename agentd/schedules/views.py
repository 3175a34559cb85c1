"""A schedule as a client sees it."""

from datetime import datetime
from typing import Literal, TypeAlias

from agentd.schedules import timing
from agentd.schedules.records import Schedule, Source
from agentd.service.requests import TurnRequest
from ports.journal import Journal, Progress
from ports.schedules import Missed, Overlap, When
from ports.turns import Failure
from ports.values import Value

State: TypeAlias = Literal["active", "queued", "paused", "done"]  # queued: a firing waits to start


class LastFiring(Value, frozen=True):
    due_at: datetime
    outcome: Literal["started", "skipped", "missed", "refused"]
    reason: str


class LastTurn(Value, frozen=True):
    turn_id: str
    session_id: str
    status: Progress
    error: Failure | None = None


class ScheduleInfo(Value, frozen=True):
    name: str
    source: Source
    owner: str  # the user or the turn that made it
    state: State
    when: When
    summary: str  # of `when`
    overlap: Overlap
    missed: Missed
    request: TurnRequest
    next_at: datetime | None  # like `due_at`, in the schedule's time zone
    last: LastFiring | None
    last_turn: LastTurn | None  # that it started, unless its session has been deleted
    hosts: tuple[str, ...] = ()  # in a cluster, if only the front doors of these fire it


async def info_of(schedule: Schedule, journal: Journal) -> ScheduleInfo:
    definition, last, next_at = schedule.definition, schedule.last, schedule.next_at
    when = definition.when
    turn = await journal.turn(schedule.last_turn) if schedule.last_turn else None
    error = turn.result.error if turn and turn.result else None
    return ScheduleInfo(
        schedule.name,
        schedule.source,
        schedule.owner,
        _state(schedule),
        when,
        timing.in_words(when),
        definition.overlap,
        definition.missed,
        definition.request,
        None if next_at is None or schedule.paused else timing.local(next_at, when),
        LastFiring(timing.local(last.due, when), last.outcome, last.reason) if last else None,
        LastTurn(turn.turn_id, turn.session_id, turn.status, error) if turn else None,
        (schedule.host,) if schedule.host else tuple(sorted(schedule.doors)),
    )


def _state(schedule: Schedule) -> State:
    if schedule.pending and (schedule.pending.by_hand or not schedule.paused):
        return "queued"
    return "done" if schedule.is_done else "paused" if schedule.paused else "active"
