"""The `call_agent` tool, and the file that says whom an agent may call."""

import re
from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from adapters.common.agent_files import ALLOWED_AGENTS_FILES, own_file
from adapters.common.text_files import read_text
from adapters.common.tool import CoreTool
from ports.agent_place import Place
from ports.agents import OPERATOR_PREFIX, Agent, Agents
from ports.errors import UsageError
from ports.family import Task
from ports.sandbox import Workspace
from ports.tools import Action, Manifest, ToolContext, ToolError, ToolOutput, ToolRefusal
from ports.turns import TurnSettings
from ports.values import Value

_MOST_BYTES = 16 << 10
_DESCRIPTION = "Ask another agent, and wait for its answer. It remembers earlier calls."
_BY = "allowed_agents"
_COMMENT = re.compile(r"(^|\s)#.*")


def allowed_agents(agent: Agent, warnings: list[str]) -> list[str]:
    """Blocks. A file that cannot be read allows nobody."""
    for name in ALLOWED_AGENTS_FILES:
        try:
            text = read_text(own_file(agent.place, name, trusted=agent.trusted), _MOST_BYTES)
        except FileNotFoundError:
            continue
        except UsageError as error:
            warnings.append(f"{agent.place.name} can call no agent: {error}")
            return []
        return sorted({_COMMENT.sub("", line).strip() for line in text.split("\n")} - {""})
    return []


class CallArguments(Value, frozen=True):
    agent: str
    prompt: Annotated[str, Meta(description="It does not see your conversation")]


class CallAgent(CoreTool[CallArguments]):
    def __init__(self, agents: Agents, caller: Place, settings: TurnSettings, allowed: Sequence[str]) -> None:
        self._agents, self._caller, self._settings, self._allowed = agents, caller, settings, allowed
        description = f"{_DESCRIPTION} Agents: {', '.join(allowed)}."
        # Unlisted, a call is still denied, and so shows in the result.
        super().__init__("call_agent", description, CallArguments, Manifest(listed=bool(allowed)))

    def describe(self, arguments: CallArguments, workspace: Workspace) -> Action:
        name, chain, granted = arguments.agent, self._settings.chain, self._settings.capabilities
        if name not in self._allowed:
            raise ToolRefusal(
                _BY, f"{name!r} is not listed in {self._caller.name}'s {ALLOWED_AGENTS_FILES[0]}"
            )
        if granted and not granted.grants_child(name):
            raise ToolRefusal("capabilities", f"this turn was not granted the child agent {name}")
        if name in chain:
            raise ToolRefusal("call_chain", f"the call would be a cycle: {' > '.join((*chain, name))}")
        if not arguments.prompt.strip():
            raise ToolError("'prompt' is empty.")
        # The peer gets its caller's mode, so it only reads if that does.
        return Action(self.spec.name, read_only=not workspace.writable, approval="allow", repeatable=True)

    async def perform(self, arguments: CallArguments, action: Action, context: ToolContext) -> ToolOutput:
        assert context.start_children is not None
        peer = await self._find(arguments.agent)
        if peer.name in self._settings.chain:  # it was named through a symlink
            raise ToolError(f"The call would be a cycle: {arguments.agent} is {peer.name}.")
        prompt = f"From the agent {self._caller.name}:\n{arguments.prompt}"
        await context.start_children([Task(prompt, peer.name, read_only=action.read_only, peer=peer)])
        return ToolOutput("Started.")

    async def _find(self, name: str) -> Place:
        """Only beside the caller, or a checkout's agent could put the operator's, and their keys, to work."""
        root = self._caller.root
        try:
            peer = await self._agents.find(
                name if root else OPERATOR_PREFIX + name, root or self._caller.folder
            )
        except UsageError as error:
            raise ToolError(str(error)) from None
        if peer is None or peer.root != root:
            where = f"in the workspace {root}" if root else "among the operator's"
            raise ToolError(f"There is no agent {name!r} {where}.")
        return peer
