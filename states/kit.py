"""What a turn works with. It is gathered when the turn starts or resumes, and is not stored."""

from collections.abc import Mapping
from dataclasses import dataclass

from ports.bundle import Ports
from ports.policy import Rules
from ports.tools import Tool, ToolSpec
from states.projection import Turn


@dataclass(frozen=True, slots=True)
class Kit:
    rules: Rules
    system_prompt: str
    tools: Mapping[str, Tool]
    specs: tuple[ToolSpec, ...]
    env: Mapping[str, str]


async def gather_kit(ports: Ports, turn: Turn) -> Kit:
    settings = turn.settings
    rules = await ports.policy.rules_for(settings)
    tools = {tool.spec.name: tool for tool in await ports.toolbox.tools_for(settings)}
    grants = await ports.journal.grants(turn.id) if settings.granted else {}
    return Kit(
        rules=rules,
        system_prompt=await ports.prompter.system_prompt(rules),
        tools=tools,
        specs=tuple(tools[name].spec for name in sorted(tools)),
        env={"PATH": settings.search_path, **grants},
    )
