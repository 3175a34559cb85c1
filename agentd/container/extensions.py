"""What a program that embeds agentd adds to the built-in adapters."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ports.bundle import Ports
from ports.clock import Clock
from ports.hooks import Hook
from ports.judge import Judge
from ports.model import Model
from ports.policy import Policy
from ports.reminders import Reminder
from ports.tools import Tool


@dataclass(frozen=True, slots=True)
class Extensions:
    tools: Sequence[Tool] = ()
    hooks: Sequence[Hook] = ()
    reminders: Sequence[Reminder] = ()
    judge: Judge | None = None
    clock: Clock | None = None
    rewire: Callable[[Ports], Ports] | None = None  # replace or wrap any port. Called again at a reload
    models: Mapping[str, Model] = field(default_factory=dict)  # by provider name
    policies: Sequence[Callable[[Policy], Policy]] = ()  # each wraps the one before
