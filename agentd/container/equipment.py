"""The tools that depend on the config or on the turn."""

from collections.abc import Sequence

from msgspec import Struct

from adapters.media.converter import ChildMedia
from adapters.media.frames import frame_tools
from adapters.scratchpad.tools import scratchpad_tools
from adapters.tools.core import core_tools
from adapters.tools.run_command import RunCommand
from adapters.web.fetch import WebFetch
from agentd.container.a2a import TOOL_NAMES as PEER_TOOLS
from agentd.container.schedules import TOOL_NAMES as SCHEDULE_TOOLS
from agentd.container.vendors import Vendors, stand_in_names
from agentd.settings import Settings
from ports.media import Media
from ports.scene import Scene
from ports.tools import Tool

# Rules and hooks may name them, though only some turns have them.
_OCCASIONAL_TOOLS = ("agent", "call_agent", "latest_frame", "load_skill", "memory", "run_command")


def feature_tools(settings: Settings, media: Media) -> list[Tool]:
    return [*scratchpad_tools(media), WebFetch(settings.web, media), *frame_tools(media, settings.vision)]


def built_in_tool_names(settings: Settings) -> list[str]:
    fixed = (*core_tools(), *feature_tools(settings, ChildMedia()))
    return [
        *(tool.spec.name for tool in fixed),
        *_OCCASIONAL_TOOLS,
        *PEER_TOOLS,
        *SCHEDULE_TOOLS,
        *stand_in_names(),
    ]


class TurnTools(Struct, frozen=True):
    settings: Settings
    vendors: Vendors
    core: Sequence[Tool]

    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        tools = list(self.vendors.tools(scene, self.core))
        if scene.agent and scene.agent.commands:
            tools.append(RunCommand(scene.agent, self.settings.limits.command_timeout))
        return tools
