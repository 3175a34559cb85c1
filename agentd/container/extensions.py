"""What a program that embeds agentd adds to the built-in adapters."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ports.bundle import Ports
from ports.clock import Clock
from ports.hooks import Hook
from ports.judge import Judge
from ports.model import Model
from ports.plugins import PolicyCheck
from ports.reminders import Reminder
from ports.tools import Tool


@dataclass(frozen=True, slots=True, kw_only=True)
class Extensions:
    tools: Sequence[Tool] = ()
    hooks: Sequence[Hook] = ()
    reminders: Sequence[Reminder] = ()
    judge: Judge | None = None
    clock: Clock | None = None
    models: Mapping[str, Model] = field(default_factory=dict)  # by provider name
    policies: Mapping[str, PolicyCheck] = field(default_factory=dict)  # by the name that verdicts give
    rewire: Callable[[Ports], Ports] | None = None  # internal: replaces any port. Called again at a reload
