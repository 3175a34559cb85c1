"""The policy port: whether an action may run, needs approval, or is refused."""

from collections.abc import Collection
from typing import Literal, Protocol, TypeAlias

from ports.bounds import Bounds
from ports.modes import Mode
from ports.sandbox import Profile, Workspace
from ports.tools import Action, Manifest
from ports.values import Value

Outcome: TypeAlias = Literal[
    "allowed",
    "ask",  # the only outcome that is not final
    "denied",  # by a rule, a hook or the judge; the turn goes on
    "rejected",  # by a person; the turn stops after the batch
    "blocked",  # nobody could decide; the turn goes on, and ends as blocked
    "unanswered",  # a question that got no answer; the turn goes on
    "invalid",  # not a usable call; the model can correct it
]


class Verdict(Value, frozen=True):
    outcome: Outcome
    by: str  # the rule, mode, hook, judge or person
    reason: str = ""
    # For "ask": each rule that an approval would waive and each thing that it would open, whatever the mode.
    opens: tuple[str, ...] = ()


class Watch(Value, frozen=True):
    """What defines agents and cannot be frozen, so is compared after a command. Paths need not exist."""

    writable: tuple[str, ...] = ()  # nothing elsewhere is the command's doing
    names: tuple[str, ...] = ()  # none may be planted, or replaced if it is a symlink
    tops: tuple[str, ...] = ()  # directories in which no agent may appear
    keys: tuple[str, ...] = ()  # runtime.json and .env files
    bare: bool = False  # the sandbox cannot keep a command from editing those


class WatchedWorkspace(Workspace, frozen=True):
    """The sandbox undoes what a command does to its `watch`, and says so in the command's output."""

    watch: Watch = Watch()


class Rules(Protocol):
    """The policy as it applies to one turn."""

    @property
    def workspace(self) -> Workspace: ...

    async def decide(self, action: Action, manifest: Manifest) -> Verdict:
        """Answers allowed, ask, denied or blocked. The reason for asking names all that it would grant."""

    async def confine(self, action: Action, opened: Collection[str] = ()) -> Workspace:
        """Where a command or a program runs. `opened` is what its approval opened: nothing more is."""

    async def confine_hook(self, profile: Profile, *, masked: bool = True) -> Workspace:
        """Where a hook with that profile runs. If `masked`, path rules bind it as they do commands."""

    def may_read(self, path: str) -> bool:
        """Whether a resolved path may be shown in passing, as by a search. Does no I/O."""


class Policy(Protocol):
    async def rules_for(self, cwd: str, mode: Mode, bounds: Bounds) -> Rules:
        """Raises UsageError if `cwd` cannot be a workspace in that mode, or a rule is not valid."""
