"""What a turn works with. It is gathered when the turn starts or resumes, and is not stored."""

import dataclasses
import os
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from ports.bundle import Ports
from ports.modes import READING_MODES, Mode
from ports.policy import Rules
from ports.prompt import Section
from ports.scene import Scene
from ports.tools import Tool, ToolSpec
from ports.turns import TurnSettings
from states.sizes import BYTES_PER_TOKEN, tokens_in


@dataclasses.dataclass(frozen=True, slots=True)
class Kit:
    ports: Ports  # that it was gathered from
    scene: Scene
    prompt: Sequence[Section]
    tools: Mapping[str, Tool]
    specs: tuple[ToolSpec, ...]
    size: int  # of the prompt and the specs, in estimated tokens
    secrets: tuple[str, ...] = dataclasses.field(default=(), repr=False)  # values, to keep out of results

    @property
    def settings(self) -> TurnSettings:
        """The turn's, with whatever today's config adds to its bounds."""
        return self.scene.settings

    @property
    def rules(self) -> Rules:
        return self.scene.rules

    @property
    def system_prompt(self) -> str:
        return "\n\n".join(section.text for section in self.prompt)

    async def in_mode(self, mode: Mode) -> "Kit":
        settings = replace(self.settings, mode=mode)
        rules = await self.ports.policy.rules_for(settings.cwd, mode, settings.bounds)
        return dataclasses.replace(
            self, scene=dataclasses.replace(self.scene, settings=settings, rules=rules)
        )


async def gather_kit(
    ports: Ports, settings: TurnSettings, grants: Mapping[str, str], session_id: str = "", turn_id: str = ""
) -> Kit:
    place = settings.bounds.agent
    bounds = replace(await ports.bounds.bounds_for(settings.cwd, settings.bounds), agent=place)
    if granted := settings.capabilities:
        names = tuple(name for name in bounds.profile.env if name in granted.secrets)
        bounds = replace(
            bounds,
            profile=replace(bounds.profile, env=names),
            agent_state="own_memory" if granted.memory else "none",
        )
    settings = replace(settings, bounds=bounds)
    rules = await ports.policy.rules_for(settings.cwd, settings.mode, bounds)
    agent = await ports.agents.load(place, rules) if place else None
    if agent and granted:
        agent = replace(agent, env={name: agent.env[name] for name in agent.env if name in granted.secrets})
    # Variables such as BASH_ENV would let a checkout turn an allowed command into any other.
    env = {"PATH": settings.search_path, **(agent.env if agent and agent.trusted else {}), **grants}
    if turn_id and (settings.chain or settings.parent):
        env["AGENT2AGENT"] = msgspec.json.encode(settings.call_chain(turn_id)).decode()
        env["WACKYPUB_CALL_CHAIN"] = ",".join(settings.chain)
    scene = Scene(session_id, turn_id, settings, rules, agent, env, list(agent.warnings if agent else ()))
    if not rules.workspace.writable and settings.mode not in READING_MODES:
        scene.warnings.append(
            f"{rules.workspace.root} is never a writable workspace, so even an approved change there fails; "
            "to change files, run in a project's directory"
        )
    tools = {tool.spec.name: tool for tool in await ports.toolbox.tools_for(scene)}
    tools = {name: tool for name, tool in tools.items() if _is_granted(tool, settings)}
    specs = tuple(tools[name].spec for name in sorted(tools) if tools[name].manifest.listed)
    prompt = await ports.prompter.sections(scene)
    size = sum(tokens_in(one.text) for one in prompt) + len(msgspec.json.encode(specs)) // BYTES_PER_TOKEN
    return Kit(ports, scene, prompt, tools, specs, size, _secrets(scene))


def _secrets(scene: Scene) -> tuple[str, ...]:
    """Only those that it gets, or a client could test a guess at any of the daemon's variables."""
    if not (granted := scene.settings.capabilities):
        return ()
    inherited = {name: os.environ.get(name, "") for name in scene.settings.bounds.profile.env}
    sources = (inherited, scene.agent.env if scene.agent else {}, scene.env)
    return tuple(one[name] for one in sources for name in granted.secrets if name in one and name != "PATH")


def _is_granted(tool: Tool, settings: TurnSettings) -> bool:
    """A tool that stands for others checks each of them itself."""
    if settings.capabilities and tool.spec.name == "memory":
        return settings.capabilities.memory and all(role.has_tool("memory") for role in settings.roles)
    return tool.manifest.stands_for_others or settings.has_tool(tool.spec.name)
