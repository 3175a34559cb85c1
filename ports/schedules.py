"""The `[schedules]` and `[heartbeat]` tables, refused firings, and a turn's port to its schedules."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Literal, Protocol, TypeAlias

from pydantic import BeforeValidator, PositiveFloat, PositiveInt

from ports.modes import Mode
from ports.tables import Table
from ports.values import Value

Overlap: TypeAlias = Literal["skip", "queue", "allow"]
Missed: TypeAlias = Literal["once", "skip"]

TOOL_NAME = "schedule"
REFUSALS = "schedule-refusal"  # the kind of a RefusedFiring on the shelf, under its schedule's key
HEARTBEAT_PROMPT = (
    "This is a periodic heartbeat, and nobody is waiting for an answer. If any of your standing duties "
    "or unfinished work needs attention now, see to it. Otherwise say in one line that all is well."
)
_FIRING = re.compile(r"schedule_(.+)_\d{8}T\d{6}Z_\w+")


def schedule_of(turn_id: str) -> str | None:
    """The name of the schedule whose firings have such ids."""
    return found[1] if (found := _FIRING.fullmatch(turn_id)) else None


def _as_text(value: object) -> object:
    """TOML has dates and numbers of its own."""
    if isinstance(value, date):
        return value.isoformat()
    return str(value) if type(value) in (int, float) else value


_Time = Annotated[str, BeforeValidator(_as_text)]


class ScheduleLimits(Table):
    max_steps: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    max_cost: PositiveFloat | None = None
    timeout: PositiveFloat | None = None


class ScheduleTable(Table):
    prompt: str
    cwd: str
    cron: str | None = None
    every: _Time | None = None
    at: _Time | None = None
    timezone: str = "UTC"
    overlap: Overlap = "skip"
    missed: Missed = "once"
    agent: str | None = None
    session: str | None = None
    model: str | None = None
    mode: Mode | None = None
    approver: Literal["prompt", "park", "judge", "block"] | None = None
    limits: ScheduleLimits = ScheduleLimits()


class HeartbeatTable(ScheduleTable):
    prompt: str = HEARTBEAT_PROMPT
    missed: Missed = "skip"


class When(Value, frozen=True, omit_defaults=True):
    """As it was written. One of the first three is set."""

    cron: str | None = None
    every: str | None = None
    at: str | None = None
    timezone: str = "UTC"


class RefusedFiring(Value, frozen=True):
    """It has no turn, and so no outcome. Notifications read this in its place."""

    schedule: str
    turn_id: str  # that it would have had
    at: float
    reason: str
    cwd: str
    agent: str | None
    session_id: str | None
    follows: str | None  # the schedule's last turn
    may_yet_start: bool  # at a retry, or at another front door


class OwnSchedule(Value, frozen=True):
    name: str
    state: str
    when: str
    prompt: str
    next_at: str | None
    last: str | None


class OwnSchedules(Protocol):
    """What one turn may see and do. Each method raises AgentdError."""

    def check(self, when: When, prompt: str) -> None:
        """Whether `create` would take these. It has no effect."""

    async def create(self, call_id: str, when: When, prompt: str) -> OwnSchedule: ...

    async def listing(self) -> Sequence[OwnSchedule]: ...

    async def delete(self, name: str) -> None: ...
