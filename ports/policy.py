"""The policy port: whether an action may run, needs approval, or is refused."""

from typing import Literal, Protocol, TypeAlias

from ports.sandbox import Workspace
from ports.tools import Action
from ports.turns import TurnSettings
from ports.values import Value

Outcome: TypeAlias = Literal[
    "allowed",
    "ask",  # the only outcome that is not final
    "denied",  # by a rule, a hook or the judge; the turn goes on
    "rejected",  # by a person; the turn stops after the batch
    "blocked",  # nobody could decide; the turn goes on, and ends as blocked
    "invalid",  # not a usable call; the model can correct it
]


class Verdict(Value, frozen=True):
    outcome: Outcome
    by: str  # the rule, mode, hook, judge or person
    reason: str = ""


class Rules(Protocol):
    """The policy as it applies to one turn."""

    @property
    def workspace(self) -> Workspace: ...

    async def decide(self, action: Action) -> Verdict:
        """Answers allowed, ask or denied."""

    def may_read(self, path: str) -> bool:
        """Whether a resolved path may be shown in passing, as by a search. Does no I/O."""


class Policy(Protocol):
    async def rules_for(self, settings: TurnSettings) -> Rules:
        """Raises UsageError if the settings cannot be honoured."""
