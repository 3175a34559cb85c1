"""What is stored of a schedule."""

import re
import secrets
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from agentd.schedules import timing
from agentd.service.requests import TurnRequest
from ports.errors import UsageError
from ports.schedules import Missed, Overlap, When
from ports.turns import TurnSettings
from ports.values import Value

Source: TypeAlias = Literal["config", "client", "agent"]

LONGEST_PROMPT = 16_000  # characters, so that a listing of all fits a line of the protocol
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class Definition(Value, frozen=True, omit_defaults=True):
    when: When
    request: TurnRequest
    overlap: Overlap = "skip"
    missed: Missed = "once"
    rights: TurnSettings | None = None  # of the turn that made it, if one did


class Firing(Value, frozen=True, omit_defaults=True):
    """Decided on, and stored before its turn is submitted."""

    due: int
    turn_id: str
    by_hand: bool = False


class Verdict(Value, frozen=True, omit_defaults=True):
    due: int
    outcome: Literal["started", "skipped", "missed", "refused"]
    reason: str = ""


class Schedule(Value, frozen=True, omit_defaults=True):
    name: str
    source: Source
    definition: Definition
    incarnation: str  # tells it from an earlier schedule of that name
    anchor: int  # when its timing was set
    reckoned_at: float  # every instant up to this one has been dealt with
    next_at: int | None
    owner: str = ""
    paused: bool = False
    pending: Firing | None = None
    last: Verdict | None = None
    last_turn: str | None = None
    # The rest is for a cluster.
    host: str | None = None  # of a client's schedule, if only that host has its directory
    doors: dict[str, str] = {}  # the hosts whose config has it, each with a digest of its table
    defined_by: str | None = None  # which of those
    declined: Firing | None = None  # the latest, if a door has refused it

    @property
    def key(self) -> str:
        """The config has names of its own, so that an edit of it never overwrites what a client added."""
        return f"config/{self.name}" if self.source == "config" else self.name

    @property
    def is_done(self) -> bool:
        return self.next_at is None and self.pending is None

    def after(self, moment: float) -> int | None:
        return timing.next_after(self.definition.when, moment, self.anchor)

    def firing_at(self, instant: int) -> Firing:
        stamp = datetime.fromtimestamp(instant, UTC).strftime("%Y%m%dT%H%M%SZ")
        return Firing(instant, f"schedule_{self.name}_{stamp}_{self.incarnation}")

    def firing_by_hand(self, now: float) -> Firing:
        return Firing(int(now), f"{self.firing_at(int(now)).turn_id}_{secrets.token_hex(3)}", by_hand=True)


def new_schedule(name: str, source: Source, definition: Definition, now: float, owner: str = "") -> Schedule:
    first = timing.next_after(definition.when, now, int(now))
    return Schedule(name, source, definition, secrets.token_hex(4), int(now), now, first, owner)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"{name[:80]!r} cannot be a schedule's name; use up to 64 letters, digits, dots, - and _, "
            "starting with a letter or digit"
        )


def check_prompt(prompt: str) -> None:
    if not prompt.strip():
        raise UsageError("the prompt is empty; say what the agent should do")
    if len(prompt) > LONGEST_PROMPT:
        raise UsageError(
            f"the prompt is over {LONGEST_PROMPT} characters; put the rest in a file for the agent"
        )
