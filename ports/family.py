"""What ties a turn to the turn that started it. Journalled in its settings, so no command can change it."""

from fnmatch import fnmatchcase

from ports.agent_place import Place
from ports.modes import READING_MODES, Mode
from ports.values import Value


class Parent(Value, frozen=True, omit_defaults=True):
    session_id: str
    turn_id: str
    call_id: str
    root_session: str  # of the turn that a client started
    root_turn: str
    trace_id: str
    depth: int  # levels of subagents down to this one; 0 for a peer
    at: float  # when the child was asked for
    label: str
    background: bool = False  # the call did not wait for it
    read_only: bool = False
    worktree: bool = False  # it has one of its own
    peer: bool = False  # it is another folder agent, in that one's standing session
    chain: tuple[str, ...] = ()  # the folder agents on the way here, ending with the child's own
    revision: str | None = None  # the commit that the calling agent's folder was at
    intents: tuple[str, str] = ("", "")  # the user's first and latest words, for the judge

    def mode_under(self, parents_mode: Mode) -> Mode:
        return "readonly" if self.read_only or parents_mode in READING_MODES else parents_mode


class Role(Value, frozen=True, omit_defaults=True):
    """What a preset makes of a turn. It only ever takes tools away."""

    name: str = ""
    instructions: str = ""
    tools: tuple[str, ...] | None = None  # names, in which * stands for any text
    without: tuple[str, ...] = ()

    def has_tool(self, name: str) -> bool:
        listed = self.tools is None or any(fnmatchcase(name, pattern) for pattern in self.tools)
        return listed and not any(fnmatchcase(name, pattern) for pattern in self.without)


class Task(Value, frozen=True):
    """What a call asks a child to do."""

    prompt: str
    label: str
    read_only: bool = True
    background: bool = False
    worktree: bool = False
    model: str | None = None  # by default the parent's, or the peer's own
    role: Role = Role()
    peer: Place | None = None
