"""What a replay reports."""

from typing import Literal

from ports.policy import Verdict
from ports.values import JsonObject, Value


class Where(Value, frozen=True):
    """In the recording."""

    session_id: str
    turn_id: str
    step: int  # from 1
    seq: int
    tool: str | None = None
    arguments: JsonObject | None = None


class Divergence(Value, frozen=True):
    kind: Literal["verdict", "result", "status"]
    where: Where
    recorded: str
    replayed: str
    diff: str


class Replayed(Value, frozen=True):
    cwd: str
    turns: int  # that matched to their ends
    steps: int
    calls: int
    divergence: Divergence | None
    notes: list[str]  # on what was not run, or not in force


class Change(Value, frozen=True):
    where: Where
    mode: str
    recorded: Verdict
    now: Verdict


class Rechecked(Value, frozen=True):
    calls: int
    changes: list[Change]
    notes: list[str]


def described(verdict: Verdict) -> str:
    return f"{verdict.outcome} by {verdict.by}" + (f": {verdict.reason}" if verdict.reason else "")
