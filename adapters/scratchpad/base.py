"""What the scratchpad's tools have in common."""

from abc import abstractmethod

from adapters.common.arguments import ArgumentsT
from adapters.common.tool import READS, CoreTool
from adapters.scratchpad.store import tool_errors
from ports.sandbox import Workspace
from ports.scratchpad import Scratchpad
from ports.tools import Action, ToolContext, ToolError, ToolOutput


class ScratchpadTool(CoreTool[ArgumentsT]):
    """To the gate each is a read: it touches nothing but the scratchpad, and is harmless to repeat."""

    def __init__(self, name: str, description: str, arguments: type[ArgumentsT]) -> None:
        super().__init__(name, description, arguments, READS)

    def describe(self, arguments: ArgumentsT, workspace: Workspace) -> Action:
        return Action(self.spec.name, read_only=True)

    async def perform(self, arguments: ArgumentsT, action: Action, context: ToolContext) -> ToolOutput:
        if context.scratchpad is None:
            raise ToolError("There is no scratchpad here.")
        with tool_errors():
            return await self.use(context.scratchpad, arguments, context)

    @abstractmethod
    async def use(self, pad: Scratchpad, arguments: ArgumentsT, context: ToolContext) -> ToolOutput: ...
