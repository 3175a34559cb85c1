"""The tool port. A tool first says what a call would do, and acts only once the gate agrees."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias, runtime_checkable

from ports.errors import AgentdError
from ports.messages import Image
from ports.modes import MODES, Mode
from ports.sandbox import Sandbox, Workspace
from ports.values import JsonObject, Value

Approval: TypeAlias = Literal["allow", "ask"]
Kind: TypeAlias = Literal["call", "question", "plan"]
Extra: TypeAlias = Literal["git_write", "network"]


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


class Action(Value, frozen=True, omit_defaults=True):
    """What a call would do. Paths are absolute, with symlinks resolved."""

    tool: str
    read_only: bool = False  # may overlap with other reads, and run again after a crash
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    command: str | None = None
    wants: tuple[Extra, ...] = ()  # of the sandbox, for this command
    approval: Approval | None = None  # beats the manifest's
    kind: Kind = "call"  # a question or a plan waits for a person, in any mode


class Preview(Value, frozen=True):
    """What a person is shown of a change, and what must still hold when it is made."""

    diff: str | None
    basis: str


class ToolOutput(Value, frozen=True):
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    keep: JsonObject | None = None  # the tool's state in this session from now on, as reminders see it


class ToolError(AgentdError):
    """The call failed in a way that the model can correct. The message is its result."""


@dataclass(frozen=True, slots=True)
class ToolContext:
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
