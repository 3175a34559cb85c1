"""From settings to ports. What is here outlives a reload, and the rest is made anew."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup

from adapters.answers.json_schema import JsonSchemaReader
from adapters.background.feature import Background
from adapters.hooks.configured import ConfiguredHooks
from adapters.judge.model_judge import ModelJudge
from adapters.media.vision import vision_reminders
from adapters.memory.store import FileMemory
from adapters.mirror.file import FileMirror
from adapters.models.router import ModelRouter
from adapters.prompt.project import ProjectPrompter
from adapters.reminders.configured import ConfiguredReminders
from adapters.sandbox.choose import choose_sandbox
from adapters.scratchpad.store import FileScratchpads
from adapters.skills.library import Skills
from adapters.throttle import Throttle, Throttled
from adapters.toolbox import CombinedToolbox
from agentd.container.agents import folder_agents
from agentd.container.equipment import OCCASIONAL_TOOLS, TurnTools, feature_tools
from agentd.container.extensions import Extensions
from agentd.container.gate import approvers, policy_and_layers
from agentd.container.models import closing, router_for
from agentd.container.vendors import Vendors
from agentd.service.acceptance import check_defaults
from agentd.service.attendance import Attendance
from agentd.service.budget import DailyCaps
from agentd.service.setup import Setup
from agentd.settings import SandboxKind, Settings
from agentd.systemd.credentials import environment
from ports.agents import Agents
from ports.bundle import Ports
from ports.clock import Clock
from ports.errors import UsageError
from ports.feed import Feed
from ports.hooks import Hook, Moment
from ports.journal import Journal
from ports.lineage import Lineage
from ports.media import Media
from ports.sandbox import Sandbox
from ports.spool import Spool


@dataclass(slots=True)
class Wiring:
    home: Path
    extensions: Extensions
    clock: Clock
    journal: Journal
    feed: Feed
    spool: Spool
    lineage: Lineage
    background: Background
    media: Media
    vendors: Vendors
    attendance: Attendance
    tasks: TaskGroup
    _throttle: Throttle = field(init=False)
    _sandboxes: dict[str, Sandbox] = field(default_factory=dict)
    _in_force: Setup | None = None
    _replaced: anyio.Event = field(default_factory=anyio.Event)

    def __post_init__(self) -> None:
        self._throttle = Throttle(self.clock)

    async def set_up(self, settings: Settings) -> Setup:
        """Raises UsageError, and then nothing has changed."""
        environ = await to_thread.run_sync(environment)
        agents = folder_agents(settings, self.home, environ)
        clis = self.vendors.models(settings, environ, self._sandbox(settings.sandbox.kind))
        router = router_for(settings, environ, clis, agents)
        settings = settings.model_copy(update={"model": settings.model or router.default_model()})
        model = Throttled(router, self._throttle)
        setup = self._assemble(settings, model, agents)
        # A daemon starts without a usable default model, but a reload must not take one away.
        if self._in_force and await _has_usable_defaults(self._in_force):
            await check_defaults(settings, setup.ports)
        self._throttle.configure(settings.providers, settings.retry.initial_delay)
        self.attendance.grace = settings.policy.prompt_grace
        self._replaced.set()
        self._in_force, self._replaced = setup, anyio.Event()
        self.tasks.start_soon(_close_when_replaced, router, model, self._replaced)
        return setup

    async def forget(self, session_id: str) -> None:
        """All that a deleted session has outside the journal."""
        assert self._in_force is not None
        await self.background.forget(session_id)
        await self.vendors.forget(session_id)
        await self._in_force.ports.scratchpads.forget(session_id)

    def _sandbox(self, kind: SandboxKind) -> Sandbox:
        return self._sandboxes.setdefault(kind, choose_sandbox(kind, self.home))

    def _assemble(self, settings: Settings, model: Throttled, agents: Agents) -> Setup:
        extensions, background = self.extensions, self.background
        sandbox, unconfined = self._sandbox(settings.sandbox.kind), self._sandbox("off")
        tools = [*background.tools, *feature_tools(settings, self.media), *extensions.tools]
        names = [*(tool.spec.name for tool in tools), *OCCASIONAL_TOOLS]
        policy, layers = policy_and_layers(settings, self.home, names, sandbox)
        skills, memory = Skills(), FileMemory(self.home, settings.memory)
        occasional = TurnTools(settings, self.vendors, background.tools)
        vision = vision_reminders(model, self.media, settings.vision)
        ports = Ports(
            journal=self.journal,
            feed=self.feed,
            clock=self.clock,
            model=model,
            budget=DailyCaps(settings, self.journal, self.clock),
            spool=self.spool,
            prompter=ProjectPrompter(skills),
            agents=agents,
            memory=memory,
            mirror=FileMirror(),
            scratchpads=FileScratchpads(self.home, settings.scratchpad),
            media=self.media,
            toolbox=CombinedToolbox(tools, skills.tools_for, memory.tools_for, occasional.tools_for),
            sandbox=sandbox,
            bounds=layers,
            policy=policy,
            lineage=self.lineage,
            approvers=approvers(
                settings, self.attendance, extensions.judge or ModelJudge(model, settings.judge)
            ),
            answers=JsonSchemaReader(),
            reminders=ConfiguredReminders(
                self.clock, [*background.reminders, *vision, *extensions.reminders]
            ),
            hooks=_InOrder(background.hooks_at, ConfiguredHooks(sandbox, unconfined, extensions.hooks).at),
        )
        return Setup(settings, extensions.rewire(ports) if extensions.rewire else ports, layers)


class _InOrder:
    def __init__(self, *sources: Callable[[Moment], Sequence[Hook]]) -> None:
        self._sources = sources

    def at(self, moment: Moment) -> Sequence[Hook]:
        return [hook for source in self._sources for hook in source(moment)]


async def _has_usable_defaults(setup: Setup) -> bool:
    try:
        await check_defaults(setup.settings, setup.ports)
    except UsageError:
        return False
    return True


async def _close_when_replaced(router: ModelRouter, model: Throttled, replaced: anyio.Event) -> None:
    async with closing(router):
        await replaced.wait()
        await model.until_idle()
