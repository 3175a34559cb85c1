"""What the built-in tools have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic

import anyio

from adapters.common.arguments import ArgumentsT, Signature
from adapters.common.paths import display
from ports.sandbox import Workspace
from ports.tools import Action, Manifest, ToolContext, ToolError, ToolOutput, ToolSpec
from ports.values import JsonObject, well_formed

READS = Manifest(read_only=True, described=True)
ACTS = Manifest(described=True)


class CoreTool(ABC, Generic[ArgumentsT]):
    def __init__(self, name: str, description: str, arguments: type[ArgumentsT], manifest: Manifest) -> None:
        self.manifest = manifest
        self._signature = Signature(arguments)
        self.spec = ToolSpec(name, description, self._signature.schema())

    async def plan(self, arguments: JsonObject, workspace: Workspace) -> Action:
        parsed = self._signature.parse(arguments)
        if action := self.describe_at_once(parsed, workspace):
            return action
        with plain_errors("Cannot resolve the path"):
            return await anyio.to_thread.run_sync(self.describe, parsed, workspace)

    async def run(self, arguments: JsonObject, action: Action, context: ToolContext) -> ToolOutput:
        parsed = self._signature.parse(arguments)
        paths = action.writes or action.reads
        subject = display(paths[0], context.workspace.root) if paths else "The command could not start"
        with plain_errors(subject):
            return await self.perform(parsed, action, context)

    def describe_at_once(self, arguments: ArgumentsT, workspace: Workspace) -> Action | None:
        """As `describe`, if that can be done without blocking."""
        return None

    @abstractmethod
    def describe(self, arguments: ArgumentsT, workspace: Workspace) -> Action:
        """Called in a worker thread. May resolve paths, but must not look at what they hold."""

    @abstractmethod
    async def perform(self, arguments: ArgumentsT, action: Action, context: ToolContext) -> ToolOutput: ...


@contextmanager
def plain_errors(subject: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(well_formed(f"{subject}: {error.strerror or error}")) from error
