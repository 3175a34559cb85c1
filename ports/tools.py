"""The tool port. A tool first says what a call would do, and acts only once the gate agrees."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from ports.errors import AgentdError
from ports.messages import Image
from ports.sandbox import Sandbox, Workspace
from ports.values import JsonObject, Value


class ToolSpec(Value, frozen=True):
    name: str
    description: str
    parameters: JsonObject  # JSON Schema


class Action(Value, frozen=True, omit_defaults=True):
    """What a call would do. Paths are absolute, with symlinks resolved."""

    tool: str
    read_only: bool = False  # may overlap with other reads, and run again after a crash
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    command: str | None = None


class ToolOutput(Value, frozen=True):
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()


class ToolError(AgentdError):
    """The call failed in a way that the model can correct. The message is its result."""


@dataclass(frozen=True, slots=True)
class ToolContext:
    workspace: Workspace
    env: Mapping[str, str]
    sandbox: Sandbox
    # For tools that walk a tree: may the file or directory at this resolved path be shown?
    # Safe to call from a worker thread.
    may_read: Callable[[str], bool]
    # Output so far, for live subscribers and for the result if the call is interrupted.
    # Call it on the event loop.
    on_output: Callable[[str], None]


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    async def plan(self, arguments: JsonObject, workspace: Workspace) -> Action:
        """Validate the arguments and describe the call, with no side effect. Raises ToolError."""

    async def run(self, arguments: JsonObject, action: Action, context: ToolContext) -> ToolOutput:
        """Act on the paths in `action`, which are the ones that the gate checked. Raises ToolError."""
