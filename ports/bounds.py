"""What the operator, and a repository, have laid down for a turn."""

from typing import Literal, Protocol, TypeAlias

from msgspec.structs import replace

from ports.agent_place import Place
from ports.modes import MODES, Mode
from ports.sandbox import Profile
from ports.values import Value

Point: TypeAlias = Literal[
    "pre_session",
    "pre_queue_drain",
    "post_queue_drain",
    "pre_stream",
    "post_stream",
    "pre_tool",
    "post_tool",
    "post_session",
]
ReminderTrigger: TypeAlias = Literal[
    "always",
    "once",
    "interval",
    "once_after",
    "turns_before_max",
    "on_failure",
    "on_repeated_failure",
    "on_mode_change",
    "on_truncation",
    "on_stalled_todos",
]
# What a turn may see of agents' memories, standing sessions and scratchpads.
AgentState: TypeAlias = Literal["all", "own_memory", "none"]


class RuleSpec(Value, frozen=True, omit_defaults=True):
    rule: str
    # Examples, as command lines or paths, that are checked when the rule is loaded.
    match: tuple[str, ...] = ()
    not_match: tuple[str, ...] = ()


class HookSpec(Value, frozen=True, omit_defaults=True):
    name: str
    point: Point
    command: str
    timeout: float = 30
    tools: tuple[str, ...] = ()  # at pre_tool and post_tool; empty means all
    modes: tuple[Mode, ...] = MODES
    guard: bool = True  # at pre_tool and post_session, whether its failure is a veto
    sandboxed: bool = True
    path_rules: bool = True  # what the policy hides or freezes for commands, it does for this hook
    sandbox: Profile = Profile()


class ReminderSpec(Value, frozen=True, omit_defaults=True):
    """What is None takes its trigger's default, or the value of the built-in reminder of that name."""

    name: str
    text: str | None = None
    trigger: ReminderTrigger | None = None
    point: Point | None = None
    interval: int | None = None
    threshold: int | None = None
    when: Literal["todos_empty", "todos_open"] | None = None
    guidance: dict[Mode, str] = {}  # for on_mode_change, by the new mode
    enabled: bool = True


class Layer(Value, frozen=True, omit_defaults=True):
    directory: str | None = None  # holds the .agentd that it is from, and anchors its paths. None: the config
    allow: tuple[RuleSpec, ...] = ()
    ask: tuple[RuleSpec, ...] = ()
    deny: tuple[RuleSpec, ...] = ()
    hooks: tuple[HookSpec, ...] = ()
    reminders: tuple[ReminderSpec, ...] = ()


class Origin(Value, frozen=True):
    """The checkout that a subagent's worktree stands for. Paths are resolved."""

    top: str
    worktree: str

    def moved(self, path: str) -> str:
        """Its counterpart in the worktree, if it is in the original."""
        return _rebased(self.original(path), self.top, self.worktree)

    def original(self, path: str) -> str:
        """Its counterpart in the original, if it is in the worktree."""
        return _rebased(path, self.worktree, self.top)


def _rebased(path: str, old: str, new: str) -> str:
    return new + path[len(old) :] if f"{path}/".startswith(f"{old}/") else path


class Bounds(Value, frozen=True, omit_defaults=True):
    """Journalled when a turn is accepted. Whoever resumes it may only be stricter."""

    layers: tuple[Layer, ...] = ()  # the config's first. Of an untrusted repository, only what tightens
    sandbox: str = "auto"  # the configured kind
    profile: Profile = Profile()
    notices: tuple[str, ...] = ()  # for the user: what was left out, and why
    agent: Place | None = None  # the folder that the turn runs as
    agent_state: AgentState = "all"
    origin: Origin | None = None  # if the turn works in a worktree. Its layers' directories are in there

    def original(self, path: str) -> str:
        return self.origin.original(path) if self.origin else path

    def relocated(self, origin: Origin | None) -> "Bounds":
        """The same for that worktree or, with None, for the original."""

        def place(directory: str) -> str:
            return origin.moved(self.original(directory)) if origin else self.original(directory)

        layers = (replace(one, directory=one.directory and place(one.directory)) for one in self.layers)
        return replace(self, layers=tuple(layers), origin=origin)


class BoundsSource(Protocol):
    async def bounds_for(self, cwd: str, earlier: Bounds | None = None) -> Bounds:
        """As they are now, and no looser than `earlier`. Raises UsageError."""
