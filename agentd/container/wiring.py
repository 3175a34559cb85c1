"""From settings to ports. What is here outlives a reload, and the rest is made anew."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from adapters.answers.json_schema import JsonSchemaReader
from adapters.background.feature import Background
from adapters.hooks.configured import ConfiguredHooks
from adapters.judge.model_judge import ModelJudge
from adapters.models.router import ModelRouter
from adapters.prompt.project import ProjectPrompter
from adapters.reminders.configured import ConfiguredReminders
from adapters.sandbox.choose import choose_sandbox
from adapters.throttle import Throttle, Throttled
from adapters.toolbox import FixedToolbox
from agentd.container.extensions import Extensions
from agentd.container.gate import approvers, policy_and_layers
from agentd.container.models import closing, model_router
from agentd.service.acceptance import check_defaults
from agentd.service.attendance import Attendance
from agentd.service.budget import DailyCaps
from agentd.service.setup import Setup
from agentd.settings import Settings
from ports.bundle import Ports
from ports.clock import Clock
from ports.errors import UsageError
from ports.feed import Feed
from ports.hooks import Hook, Moment
from ports.journal import Journal
from ports.lineage import Lineage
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
        router = await model_router(settings)
        settings = settings.model_copy(update={"model": settings.model or router.default_model()})
        model = Throttled(router, self._throttle)
        setup = self._assemble(settings, model)
        # A daemon starts without a usable default model, but a reload must not take one away.
        if self._in_force and await _has_usable_defaults(self._in_force):
            await check_defaults(settings, setup.ports)
        self._throttle.configure(settings.providers, settings.retry.initial_delay)
        self.attendance.grace = settings.policy.prompt_grace
        self._replaced.set()
        self._in_force, self._replaced = setup, anyio.Event()
        self.tasks.start_soon(_close_when_replaced, router, model, self._replaced)
        return setup

    def _assemble(self, settings: Settings, model: Throttled) -> Setup:
        extensions, background, kind = self.extensions, self.background, settings.sandbox.kind
        sandbox = self._sandboxes.setdefault(kind, choose_sandbox(kind, self.home))
        unconfined = self._sandboxes.setdefault("off", choose_sandbox("off", self.home))
        tools = [*background.tools, *extensions.tools]
        policy, layers = policy_and_layers(settings, self.home, [tool.spec.name for tool in tools], sandbox)
        ports = Ports(
            journal=self.journal,
            feed=self.feed,
            clock=self.clock,
            model=model,
            budget=DailyCaps(settings, self.journal, self.clock),
            spool=self.spool,
            prompter=ProjectPrompter(),
            toolbox=FixedToolbox(tools),
            sandbox=sandbox,
            bounds=layers,
            policy=policy,
            lineage=self.lineage,
            approvers=approvers(
                settings, self.attendance, extensions.judge or ModelJudge(model, settings.judge)
            ),
            answers=JsonSchemaReader(),
            reminders=ConfiguredReminders(self.clock, [*background.reminders, *extensions.reminders]),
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
