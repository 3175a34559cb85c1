"""The `ask_user` tool. The gate does the waiting, as for an approval, and this hands over the answer."""

from typing import Annotated

from msgspec import Meta

from adapters.common.tool import CoreTool
from ports.sandbox import Workspace
from ports.tools import Action, Manifest, ToolContext, ToolError, ToolOutput
from ports.values import Value

_MOST_OPTIONS = 9


class AskArguments(Value, frozen=True):
    question: Annotated[
        str, Meta(max_length=4000, description="One question, clear without the conversation")
    ]
    options: Annotated[list[str], Meta(description="Likely answers. The user may give another")] = []


class AskUser(CoreTool[AskArguments]):
    def __init__(self) -> None:
        super().__init__(
            "ask_user",
            "Ask the user for a decision that only they can make, where a wrong guess would be costly. "
            "Nobody may be there. Not for permission to make a call: just make it.",
            AskArguments,
            Manifest(read_only=True),
        )

    def describe(self, arguments: AskArguments, workspace: Workspace) -> Action:
        if not arguments.question.strip():
            raise ToolError("'question' is empty.")
        if len(arguments.options) > _MOST_OPTIONS:
            raise ToolError(f"Give at most {_MOST_OPTIONS} 'options'.")
        return Action(self.spec.name, kind="question")

    async def perform(self, arguments: AskArguments, action: Action, context: ToolContext) -> ToolOutput:
        return ToolOutput(f"The user answered: {context.answer}")
