"""A piece of work that has ended. Traces and metrics are both made from these."""

from dataclasses import dataclass, field
from typing import TypeAlias

from ports.tracing import Trace
from ports.usage import Usage

Attributes: TypeAlias = dict[str, str | float | tuple[str, ...] | None]


@dataclass(slots=True)
class Span:
    operation: str
    subject: str  # the agent, model or tool
    trace: Trace | None
    names: tuple[str, ...]  # that its id follows from
    parent: tuple[str, ...]  # likewise. Empty for a turn, whose parent is the caller's span
    start: float
    end: float
    attributes: Attributes
    usage: Usage | None = None
    error: str | None = None  # a kind, never a message
    marks: list[tuple[str, float]] = field(default_factory=list)
    # What may quote the user, the model or a tool. Filled only with `telemetry.content`.
    content: dict[str, str] = field(default_factory=dict)
    message: str | None = None

    @property
    def seconds(self) -> float:
        return max(self.end - self.start, 0)  # the clock may have been set back
