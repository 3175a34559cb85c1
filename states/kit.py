"""What a turn works with. It is gathered when the turn starts or resumes, and is not stored."""

import dataclasses
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ports.bundle import Ports
from ports.modes import Mode
from ports.policy import Rules
from ports.prompt import Section
from ports.scene import Scene
from ports.tools import Tool, ToolSpec
from ports.turns import TurnSettings


@dataclasses.dataclass(frozen=True, slots=True)
class Kit:
    ports: Ports  # that it was gathered from
    settings: TurnSettings  # the turn's, with whatever today's config adds to its bounds
    rules: Rules
    prompt: Sequence[Section]
    tools: Mapping[str, Tool]
    specs: tuple[ToolSpec, ...]
    env: Mapping[str, str]

    @property
    def system_prompt(self) -> str:
        return "\n\n".join(section.text for section in self.prompt)

    async def in_mode(self, mode: Mode) -> "Kit":
        settings = replace(self.settings, mode=mode)
        rules = await self.ports.policy.rules_for(settings.cwd, mode, settings.bounds)
        return dataclasses.replace(self, settings=settings, rules=rules)


async def gather_kit(ports: Ports, settings: TurnSettings, grants: Mapping[str, str]) -> Kit:
    settings = replace(settings, bounds=await ports.bounds.bounds_for(settings.cwd, settings.bounds))
    rules = await ports.policy.rules_for(settings.cwd, settings.mode, settings.bounds)
    scene = Scene("", "", settings, rules)
    tools = {tool.spec.name: tool for tool in await ports.toolbox.tools_for(scene)}
    return Kit(
        ports=ports,
        settings=settings,
        rules=rules,
        prompt=await ports.prompter.sections(scene),
        tools=tools,
        specs=tuple(tools[name].spec for name in sorted(tools)),
        env={"PATH": settings.search_path, **grants},
    )
