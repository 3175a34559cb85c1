"""Which of these tools a turn has."""

from collections.abc import Sequence
from pathlib import Path

from anyio import to_thread
from msgspec import Struct

from adapters.delegation.peers import CallAgent, allowed_agents
from adapters.delegation.presets import find_presets
from adapters.delegation.subagents import Subagents
from ports.agents import Agents
from ports.children import SubagentSettings
from ports.scene import Scene
from ports.tools import Tool


class Delegation(Struct, frozen=True):
    settings: SubagentSettings
    agents: Agents
    operator_folders: Sequence[Path]

    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        return await to_thread.run_sync(self._tools, scene)

    def _tools(self, scene: Scene) -> list[Tool]:
        turn, tools = scene.settings, list[Tool]()
        if (turn.parent.depth if turn.parent else 0) < self.settings.max_depth and turn.has_tool("agent"):
            presets = find_presets(scene.rules, self.operator_folders, scene.warnings)
            tools.append(Subagents(presets, self.settings.models, turn.capabilities))
        if agent := scene.agent:
            tools.append(CallAgent(self.agents, agent.place, turn, allowed_agents(agent, scene.warnings)))
        return tools
