"""What a turn is asked to do, and how it came out."""

import hashlib
from typing import Any, Literal, TypeAlias

from msgspec import UNSET, UnsetType

from ports.bounds import Bounds
from ports.capabilities import Capabilities
from ports.family import Parent, Role
from ports.model_choice import ModelChoice
from ports.modes import READING_MODES, Mode
from ports.tracing import Trace
from ports.usage import Usage
from ports.values import JsonObject, Value

Status: TypeAlias = Literal["completed", "failed", "stopped", "blocked", "limit", "parked", "cancelled"]
Chore: TypeAlias = Literal["add", "compact", "compact_if_due", "strip_signatures"]


class Limits(Value, frozen=True):
    max_steps: int
    max_reworks: int  # how often a finished answer may be sent back
    max_tokens: int | None = None
    max_cost: float | None = None
    timeout: float | None = None
    max_crashes: int = 5


class Retry(Value, frozen=True):
    """Bounds on one step's attempts at one model."""

    max_attempts: int
    initial_delay: float
    max_wait: float


class TurnSettings(Value, frozen=True):
    """Fixed when the turn is accepted, so that it resumes as it began. Only the mode can change."""

    cwd: str
    models: tuple[ModelChoice, ...]  # the first choice, then the fallbacks
    mode: Mode
    approver: str
    limits: Limits
    retry: Retry
    search_path: str  # PATH for commands
    bounds: Bounds = Bounds()
    granted: tuple[str, ...] = ()  # variables for commands; their values are never in an event
    use_tools: bool = True
    schema: JsonObject | None = None
    agent: str | None = None
    approval_expiry: float | None = None  # seconds
    attended: bool = False  # its client was attached to approve
    chore: Chore | None = None  # to do in place of answering
    compact_at: float | None = 0.8  # of the window. None: only after an overflow
    capabilities: Capabilities | None = None
    standing: bool = False  # in an agent's standing session, where one request says nothing of the next
    trace: Trace | None = None
    deadline: float | None = None  # Unix time. Unlike limits.timeout, it passes while the turn waits too
    parent: Parent | None = None
    roles: tuple[Role, ...] = ()  # its ancestors', and last its own
    pinned_to: str | None = None  # in a cluster: the one host that has its workspace

    @property
    def answerer(self) -> str:
        """The approver that the present mode uses."""
        return "judge" if self.mode == "auto-with-judge" else self.approver

    @property
    def chain(self) -> tuple[str, ...]:
        """The folder agents that called one another to get here, ending with this turn's own."""
        if self.parent:
            return self.parent.chain
        return (self.bounds.agent.name,) if self.bounds.agent else ()

    def mode_when_set_to(self, sessions_mode: Mode) -> Mode:
        """Its session's mode can only tighten a child, whose rights come from its parent."""
        if self.parent is None:
            return sessions_mode
        return "readonly" if sessions_mode in READING_MODES else self.mode

    def shares_disk_with(self, other: "TurnSettings") -> bool:
        return self.pinned_to is None or other.pinned_to in (None, self.pinned_to)

    def has_tool(self, name: str) -> bool:
        is_granted = self.capabilities is None or self.capabilities.grants_tool(name)
        return is_granted and all(role.has_tool(name) for role in self.roles)

    def trace_id(self, turn_id: str) -> str:
        """The same for a turn and all that it starts."""
        if known := self.parent or self.trace:
            return known.trace_id
        return f"a2a-{hashlib.sha256(turn_id.encode()).hexdigest()[:16]}"

    def call_chain(self, turn_id: str) -> JsonObject:
        """As commands get it in AGENT2AGENT. It informs, and authorises nothing."""
        revision = self.parent.revision if self.parent else None
        fields = {
            "caller_id": self.chain[-2] if len(self.chain) > 1 else None,
            "call_chain": list(self.chain),
            "trace_id": self.trace_id(turn_id),
            "metadata": {"workspace_revision": revision} if revision else None,
        }
        return {name: value for name, value in fields.items() if value}


class Denial(Value, frozen=True):
    tool: str
    arguments: JsonObject
    outcome: Literal["denied", "rejected", "blocked"]
    by: str
    reason: str


class Failure(Value, frozen=True):
    kind: str
    message: str


class Result(Value, frozen=True, tag="result"):
    session_id: str
    turn_id: str
    status: Status
    text: str
    steps: int
    usage: Usage
    denials: tuple[Denial, ...]
    error: Failure | None
    output: Any | UnsetType = UNSET  # the validated answer, when the turn has a schema
    joined: str | UnsetType = UNSET  # for a steer: the turn that took it in, whose outcome this is

    @property
    def answered(self) -> bool:
        return self.status in ("completed", "blocked")
