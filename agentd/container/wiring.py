"""From settings to ports. A reload does this anew, around what lasts."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import anyio
import structlog
from anyio import to_thread
from anyio.abc import TaskGroup

from adapters.answers.json_schema import JsonSchemaReader
from adapters.delegation.toolbox import Delegation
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
from agentd.container.agents import folder_agents, operator_folders
from agentd.container.equipment import TurnTools, feature_tools
from agentd.container.extensions import Extensions
from agentd.container.gate import approvers, policy_and_layers
from agentd.container.lasting import Lasting, check_lasting
from agentd.container.models import closing, router_for
from agentd.container.plugins import Plugins, load_plugins
from agentd.container.schedules import ScheduleTools
from agentd.container.worktrees import worktrees_for
from agentd.service.acceptance import check_defaults
from agentd.service.attendance import Attendance
from agentd.service.budget import DailyCaps
from agentd.service.hosts import OwnTurnsOnly
from agentd.service.placement import OnThisHost
from agentd.service.setup import Setup
from agentd.settings import SandboxKind, Settings
from agentd.systemd.credentials import environment
from ports.agents import Agents
from ports.bundle import Ports
from ports.children import Children
from ports.clock import Clock
from ports.errors import UsageError
from ports.feed import Feed
from ports.hooks import Hook, Moment
from ports.model import Model
from ports.sandbox import Sandbox

log = structlog.get_logger()


@dataclass(slots=True)
class Wiring:
    lasting: Lasting
    embedded: Extensions
    clock: Clock
    feed: Feed
    attendance: Attendance
    children: Children
    tasks: TaskGroup
    _throttle: Throttle = field(init=False)
    _sandboxes: dict[str, Sandbox] = field(default_factory=dict)
    _in_force: Setup | None = None
    _replaced: anyio.Event = field(default_factory=anyio.Event)

    def __post_init__(self) -> None:
        self._throttle = Throttle(self.clock)

    async def set_up(self, settings: Settings) -> Setup:
        """Raises UsageError, and then nothing has changed."""
        lasting, sandbox = self.lasting, self._sandbox(settings.sandbox.kind)
        environ = await to_thread.run_sync(environment)
        plugins = await to_thread.run_sync(load_plugins, settings, lasting.home, self.embedded, sandbox)
        agents = folder_agents(settings, lasting.home, environ)
        clis = lasting.vendors.models(settings, environ, sandbox, is_guarded=plugins.has_guards)
        router = router_for(settings, environ, {**clis, **plugins.extensions.models}, agents)
        settings = plugins.settings.model_copy(update={"model": settings.model or router.default_model()})
        model = Throttled(router, self._throttle)
        check_lasting(settings, environ)
        if self._in_force:  # a trial, before anything that lasts is told of the new settings
            trial = await self._assemble(settings, environ, plugins, model, agents)
            # A daemon starts without a usable default model, but a reload must not take one away.
            if await _has_usable_defaults(self._in_force):
                await check_defaults(settings, trial.ports)
        lasting.configure(settings, environ, sandbox, self._sandbox("off"), model)
        self._throttle.configure(settings.providers, settings.retry.initial_delay)
        self.attendance.grace = settings.policy.prompt_grace
        setup = await self._assemble(settings, environ, plugins, model, agents)
        for warning in plugins.warnings:
            log.warning("a plug-in has a problem", reason=warning)
        self._replaced.set()
        self._in_force, self._replaced = setup, anyio.Event()
        self.tasks.start_soon(_close_when_replaced, router, model, self._replaced)
        return setup

    async def forget(self, session_id: str) -> None:
        """All that a deleted session has outside the journal."""
        assert self._in_force is not None
        await self.lasting.forget(session_id)
        await self._in_force.ports.scratchpads.forget(session_id)

    def _sandbox(self, kind: SandboxKind) -> Sandbox:
        return self._sandboxes.setdefault(kind, choose_sandbox(kind, self.lasting.home))

    async def _assemble(
        self, settings: Settings, environ: Mapping[str, str], plugins: Plugins, model: Model, agents: Agents
    ) -> Setup:
        lasting, extensions, home = self.lasting, plugins.extensions, self.lasting.home
        background, model = lasting.background, lasting.telemetry.model(model)
        sandbox, unconfined = self._sandbox(settings.sandbox.kind), self._sandbox("off")
        policy, layers = await to_thread.run_sync(
            policy_and_layers, settings, environ, home, plugins, sandbox
        )
        if lasting.member and lasting.member.role == "worker":
            policy = OnThisHost(policy, settings.cluster.host_name)
        host = settings.cluster.member_host
        skills, memory = Skills(plugins.skill_folders), FileMemory(home, settings.memory, host)
        tools = [*background.tools, *feature_tools(settings, lasting.media), *extensions.tools]
        sources = (
            skills,
            memory,
            TurnTools(settings, lasting.vendors, background.tools),
            Delegation(settings.subagents, agents, await to_thread.run_sync(operator_folders, settings)),
            ScheduleTools(settings, lasting.journal, self.clock),
            lasting.peers,
            lasting.mcp,
        )
        judge = lasting.telemetry.judge(extensions.judge or ModelJudge(model, settings.judge))
        reminders = [
            *background.reminders,
            *vision_reminders(model, lasting.media, settings.vision),
            *extensions.reminders,
        ]
        hooks = ConfiguredHooks(sandbox, unconfined, extensions.hooks)
        ports = Ports(
            journal=lasting.journal,
            feed=self.feed,
            clock=self.clock,
            model=model,
            budget=DailyCaps(settings, lasting.journal, self.clock),
            spool=lasting.spool,
            prompter=ProjectPrompter(skills),
            agents=agents,
            memory=memory,
            mirror=FileMirror(),
            scratchpads=FileScratchpads(home, settings.scratchpad, lasting.blobs),
            media=lasting.media,
            toolbox=CombinedToolbox(tools, plugins.tools_for, *(source.tools_for for source in sources)),
            sandbox=sandbox,
            bounds=layers,
            policy=policy,
            lineage=lasting.lineage,
            approvers=approvers(settings, self.attendance, judge),
            answers=JsonSchemaReader(),
            reminders=ConfiguredReminders(self.clock, reminders),
            hooks=_InOrder(
                background.hooks_at,
                lasting.peers.hooks_at,
                hooks.at,
                lasting.snapshots.hooks_at,
            ),
            children=self.children,
        )
        if host:
            ports = replace(ports, toolbox=OwnTurnsOnly(ports.toolbox, lasting.journal, host))
        ports = extensions.rewire(ports) if extensions.rewire else ports
        worktrees = worktrees_for(home, sandbox, ports.policy, lasting.journal)
        return Setup(
            settings,
            ports,
            layers,
            lasting.mcp,
            worktrees,
            lasting.versions,
            lasting.snapshots,
            lasting.telemetry.metrics,
        )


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
