"""Which model a turn asks for."""

from typing import Literal, TypeAlias

from ports.values import Value

Effort: TypeAlias = Literal["minimal", "low", "medium", "high", "xhigh", "max"]


class ModelChoice(Value, frozen=True):
    name: str  # provider/model
    effort: Effort | None = None


def depends_on_workspace(name: str) -> bool:
    """Whether it is a script that each turn looks for from its own directory."""
    provider, _, path = name.partition("/")
    return provider == "script" and path[:1] not in ("", "/")
