"""Which model a turn asks for."""

from typing import Literal, TypeAlias

from ports.values import Value

Effort: TypeAlias = Literal["minimal", "low", "medium", "high", "xhigh", "max"]


class ModelChoice(Value, frozen=True):
    name: str  # provider/model
    effort: Effort | None = None
