"""What a trace is made of."""

from datetime import UTC, datetime
from typing import Literal, TypeAlias

from msgspec import Struct

from ports.journal import Progress
from ports.usage import Usage
from ports.values import Value

NOTHING = Usage(cost_usd=0.0)  # what a turn has spent that called no model

CallOutcome: TypeAlias = Literal["pending", "running", "ok", "error", "denied", "rejected", "blocked"]


class TimeSplit(Value, frozen=True):
    """Seconds, which add up to the wall time."""

    model: float = 0
    tools: float = 0
    waiting: float = 0  # in the queue, for a person, for children, for a retry, or for a restart
    other: float = 0  # hooks, and the loop itself


class TraceCall(Struct):
    call_id: str
    tool: str
    arguments: str  # JSON, which may be cut short
    outcome: CallOutcome = "pending"
    seconds: float | None = None  # None if it never started
    children: tuple[str, ...] = ()  # the turns that it started
    result: str | None = None  # from detail 3


class TraceStep(Value, frozen=True):
    number: int
    at: datetime  # of the reply
    seconds: float  # that the model took
    model: str | None
    usage: Usage
    calls: list[TraceCall]
    text: str | None = None  # from detail 3
    reasoning: str | None = None  # at detail 4


class TraceNode(Struct, kw_only=True):
    """One turn. Its `total` is its `usage`, its children's totals and `omitted_usage`."""

    turn_id: str
    session_id: str
    trace_id: str = ""
    parent: str | None = None
    call_id: str | None = None  # the parent's call that started it
    children: list[str] = []
    depth: int = 0
    kind: Literal["turn", "subagent", "peer"] = "turn"
    label: str = ""
    agent: str | None = None
    model: str | None = None
    status: Progress | Literal["unknown"] = "unknown"
    error: str | None = None
    background: bool = False
    deleted: bool = False  # its session is gone, so this is only what its relatives recorded
    started_at: datetime | None = None  # when it was asked for
    ended_at: datetime | None = None
    seconds: float | None = None  # wall time, so far
    time: TimeSplit | None = None
    steps: int = 0
    usage: Usage = NOTHING
    total: Usage = NOTHING
    omitted_turns: int = 0  # descendants that there was no room for
    omitted_usage: Usage = NOTHING
    prompt: str | None = None  # these two from detail 1
    answer: str | None = None
    timeline: list[TraceStep] = []  # from detail 2
    omitted_steps: int = 0  # the last ones, which the timeline had no room for


class TraceTree(Value, frozen=True):
    nodes: list[TraceNode]  # depth first, and oldest first
    roots: list[str]
    focus: str | None  # the turn that was asked for
    total: Usage  # of the roots
    truncated: bool  # turns or steps were left out


def moment(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"
