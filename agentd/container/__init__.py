"""Wires adapters to ports. This is the only module that imports an adapter."""

import dataclasses
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from agentd import places
from agentd.logs import default_to_standard_logging
from agentd.service.activity import LoggedFeed
from agentd.service.attendance import Attendance
from agentd.service.feed import LiveFeed
from agentd.service.layers import LayeredBounds
from agentd.service.scheduler import Scheduler
from agentd.service.service import Service
from agentd.settings import Settings
from ports.approver import Approver
from ports.bounds import Bounds
from ports.bundle import Ports
from ports.clock import Clock
from ports.errors import UsageError, root_cause
from ports.hooks import Hook
from ports.judge import Judge
from ports.model import Model, ModelChoice
from ports.policy import Policy
from ports.reminders import Reminder
from ports.sandbox import Sandbox
from ports.tools import Tool


@dataclasses.dataclass(frozen=True, slots=True)
class Extensions:
    """What a program that embeds agentd adds to the built-in adapters."""

    tools: Sequence[Tool] = ()
    hooks: Sequence[Hook] = ()
    reminders: Sequence[Reminder] = ()
    judge: Judge | None = None
    clock: Clock | None = None
    rewire: Callable[[Ports], Ports] | None = None  # replace or wrap any port


@asynccontextmanager
async def open_service(
    settings: Settings,
    *,
    home: str | os.PathLike[str] | None = None,
    as_daemon: bool = False,
    extensions: Extensions | None = None,
    adopt_orphans: bool = False,
) -> AsyncIterator[Service]:
    """Leaving the block suspends the turns that are still running.

    `adopt_orphans` makes this process a subreaper, so it is for one that does nothing else.
    """
    from adapters.answers.json_schema import JsonSchemaReader
    from adapters.clock import SystemClock
    from adapters.hooks.configured import ConfiguredHooks
    from adapters.journal.sqlite import open_journal
    from adapters.judge.model_judge import ModelJudge
    from adapters.lineage.descendants import open_lineage
    from adapters.prompt.project import ProjectPrompter
    from adapters.reminders.configured import ConfiguredReminders
    from adapters.sandbox.choose import choose_sandbox
    from adapters.toolbox import FixedToolbox
    from adapters.tools.core import core_tools

    default_to_standard_logging()
    extensions, home = extensions or Extensions(), Path(home or places.home())
    clock, feed, sandbox = (
        extensions.clock or SystemClock(),
        LiveFeed(),
        choose_sandbox(settings.sandbox.kind),
    )
    tools = [*core_tools(), *extensions.tools]
    policy, layers = _policy(settings, home, [tool.spec.name for tool in tools], sandbox)
    attendance = Attendance(clock, settings.policy.prompt_grace)
    try:
        async with (
            _open_models(settings) as (models, default_model),
            open_journal(home, as_daemon=as_daemon, capacity=settings.limits.max_open_turns) as journal,
            open_lineage(adopt_orphans=adopt_orphans) as lineage,
            anyio.create_task_group() as tasks,
        ):
            ports = Ports(
                journal=journal,
                feed=LoggedFeed(feed),
                clock=clock,
                model=models,
                prompter=ProjectPrompter(),
                toolbox=FixedToolbox(tools),
                sandbox=sandbox,
                bounds=layers,
                policy=policy,
                lineage=lineage,
                approvers=_approvers(
                    settings, attendance, extensions.judge or ModelJudge(models, settings.judge)
                ),
                answers=JsonSchemaReader(),
                reminders=ConfiguredReminders(clock, extensions.reminders),
                hooks=ConfiguredHooks(sandbox, choose_sandbox("off"), extensions.hooks),
            )
            ports = extensions.rewire(ports) if extensions.rewire else ports
            settings = settings.model_copy(update={"model": default_model})
            scheduler = Scheduler(settings, ports, tasks, as_daemon=as_daemon)
            service = Service(settings, ports, scheduler, feed, attendance, layers)
            tasks.start_soon(service.decisions.keep_sweeping)
            if as_daemon:
                tasks.start_soon(scheduler.keep_resuming)
            yield service
            tasks.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise root_cause(group) from None


@asynccontextmanager
async def open_judge(settings: Settings, model: str | None) -> AsyncIterator[tuple[Judge, ModelChoice]]:
    """The judge alone, on that model, or else its own, or else the default one."""
    from adapters.judge.model_judge import ModelJudge

    async with _open_models(settings) as (models, default_model):
        name = model or settings.judge.model or default_model
        if not name:
            raise UsageError("no model is set: pass --model provider/name, or put judge.model in the config")
        choice = (await models.describe(name, os.getcwd())).choice
        yield ModelJudge(models, settings.judge.model_copy(update={"model": None})), choice


@asynccontextmanager
async def _open_models(settings: Settings) -> AsyncIterator[tuple[Model, str | None]]:
    """The model port, and the name of the default model."""
    from adapters.models.router import ModelRouter
    from adapters.script.model import ScriptModel

    models = ModelRouter(settings.providers, settings.models, dict(os.environ), {"script": ScriptModel()})
    try:
        yield models, settings.model or models.default_model()
    finally:
        with anyio.CancelScope(shield=True):
            await models.aclose()


def _policy(
    settings: Settings, home: Path, tools: Sequence[str], sandbox: Sandbox
) -> tuple[Policy, LayeredBounds]:
    from adapters.policy.policy import RulePolicy
    from adapters.reminders.configured import check as check_reminders
    from adapters.trust.repositories import LocalRepositories

    private = [home, Path(places.socket_path()), *map(Path, places.config_candidates())]
    policy = RulePolicy(tools, sandbox, Path.home(), private)

    def check(bounds: Bounds) -> None:
        policy.check(bounds)
        check_reminders(bounds)

    return policy, LayeredBounds(settings, LocalRepositories(home / "trusted"), tools, check)


def _approvers(settings: Settings, attendance: Attendance, judge: Judge) -> dict[str, Approver]:
    from adapters.approvers.judged import Judged
    from adapters.approvers.people import Block, Park, Prompt

    return {
        "prompt": Prompt(attendance.is_attached, attendance.is_expected),
        "park": Park(),
        "judge": Judged(judge, settings.judge.on_error),
        "block": Block(),
    }
