"""The tool port. A tool first says what a call would do, and acts only once the gate agrees."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Literal, Protocol, TypeAlias, runtime_checkable

from msgspec import Struct
from msgspec.structs import replace

from ports.errors import AgentdError
from ports.family import Task
from ports.media import DEFAULT_IMAGE_SIDE
from ports.messages import Image, ToolCall
from ports.modes import MODES, Mode
from ports.sandbox import Sandbox, Workspace
from ports.scratchpad import Scratchpad
from ports.values import JsonObject, Value

Approval: TypeAlias = Literal["allow", "ask"]
Kind: TypeAlias = Literal["call", "question", "plan"]
Extra: TypeAlias = Literal["git_write", "network"]

DEFAULT_ROOM = 60_000


class ToolSpec(Value, frozen=True):
    name: str
    description: str
    parameters: JsonObject  # JSON Schema


class Manifest(Value, frozen=True):
    """What holds for every call of a tool."""

    read_only: bool = False
    modes: tuple[Mode, ...] = MODES  # in any other, a call is refused
    approval: Approval | None = None  # where no rule applies and the mode is not auto; None: by its effects
    # Its Action says all that matters, so an approval for the session need not bind to the arguments.
    described: bool = False
    listed: bool = True  # if not, its spec is not sent: it stands in at the gate for a model's own tool
    # It finds or calls other tools, whose names its Actions carry. Those are what a client must have granted.
    stands_for_others: bool = False


class Action(Value, frozen=True, omit_defaults=True):
    """What a call would do. Paths are absolute, with symlinks resolved."""

    tool: str
    read_only: bool = False  # may overlap with other reads, and run again after a crash
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    command: str | None = None
    program: tuple[str, ...] = ()  # in place of a command: one of the agent's own by name, and its arguments
    env: tuple[str, ...] = ()  # the variables that the call itself sets for that program
    host: str | None = None  # that it would send a request to, from agentd's own process
    wants: tuple[Extra, ...] = ()  # of the sandbox, for this command
    approval: Approval | None = None  # beats the manifest's
    kind: Kind = "call"  # a question or a plan waits for a person, in any mode
    arguments: JsonObject | None = None  # of the call of `tool`, if the model's call only stands for that
    repeatable: bool = False  # it has no second effect, so it too may run again after a crash

    @property
    def starts_process(self) -> bool:
        return self.command is not None or bool(self.program)


def real_call(call: ToolCall, action: Action | None) -> ToolCall:
    """As hooks, the judge and people must see it."""
    if action is None or action.arguments is None:
        return call
    return replace(call, name=action.tool, arguments=action.arguments)


class Preview(Value, frozen=True):
    """What a person is shown of a change, and what must still hold when it is made."""

    diff: str | None
    basis: str


class ToolOutput(Value, frozen=True):
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    keep: JsonObject | None = None  # the tool's state in this session from now on, as reminders see it
    bounded: bool = False  # the tool has its own bound, so the text is never moved to the scratchpad


class ToolError(AgentdError):
    """The call failed in a way that the model can correct. The message is its result."""


class ToolRefusal(ToolError):
    """From `plan`: the call is denied, whatever the policy would say."""

    def __init__(self, by: str, reason: str) -> None:
        super().__init__(reason)
        self.by = by


class ToolContext(Struct, frozen=True):
    workspace: Workspace  # for a command, with all that the gate granted and hid
    env: Mapping[str, str]
    sandbox: Sandbox
    # For tools that walk a tree: may the file or directory at this resolved path be shown?
    # Safe to call from a worker thread.
    may_read: Callable[[str], bool]
    # Output so far, for live subscribers and for the result if the call is interrupted.
    # Call it on the event loop.
    on_output: Callable[[str], None]
    answer: str = ""  # what the person who allowed the call said
    session_id: str = ""
    turn_id: str = ""
    call_id: str = ""
    traceparent: str | None = None  # for a request that the call makes. Commands have it in `env`
    scratchpad: Scratchpad | None = None
    room: int = DEFAULT_ROOM  # bytes of a result; the loop moves a longer one to the scratchpad
    window: int | None = None  # the model's, in tokens
    image_side: int = DEFAULT_IMAGE_SIDE
    # Would the policy allow this other action unasked? For a call that meets one on its way, as a redirect.
    permits: Callable[[Action], Awaitable[bool]] | None = None
    # At most once. The loop then answers the call, with their outcomes or with word that they have started.
    start_children: Callable[[Sequence[Task]], Awaitable[None]] | None = None


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    @property
    def manifest(self) -> Manifest: ...

    async def plan(self, arguments: JsonObject, workspace: Workspace) -> Action:
        """Validate the arguments and describe the call, with no side effect. Raises ToolError."""

    async def run(self, arguments: JsonObject, action: Action, context: ToolContext) -> ToolOutput:
        """Act on the paths in `action`, which are the ones that the gate checked. Raises ToolError."""


@runtime_checkable
class Previewing(Protocol):
    """A tool that can show its change before it is approved."""

    async def preview(
        self, arguments: JsonObject, action: Action, workspace: Workspace, drafts: dict[str, bytes]
    ) -> Preview:
        """`drafts` holds files as the batch's earlier calls would leave them: add to it. Raises ToolError."""
