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
from agentd.service.feed import LiveFeed
from agentd.service.scheduler import Scheduler
from agentd.service.service import Service
from agentd.settings import Settings
from ports.approver import Approver
from ports.bundle import Ports
from ports.errors import root_cause
from ports.hooks import Hook
from ports.judge import Judge
from ports.policy import Policy
from ports.reminders import Reminder
from ports.tools import Tool


@dataclasses.dataclass(frozen=True, slots=True)
class Extensions:
    """What a program that embeds agentd adds to the built-in adapters."""

    tools: Sequence[Tool] = ()
    hooks: Sequence[Hook] = ()
    reminders: Sequence[Reminder] = ()
    judge: Judge | None = None
    rewire: Callable[[Ports], Ports] | None = None  # replace or wrap any port


@asynccontextmanager
async def open_service(
    settings: Settings,
    *,
    home: str | os.PathLike[str] | None = None,
    as_daemon: bool = False,
    extensions: Extensions | None = None,
) -> AsyncIterator[Service]:
    """Leaving the block suspends the turns that are still running."""
    default_to_standard_logging()
    extensions, feed = extensions or Extensions(), LiveFeed()
    try:
        async with (
            _open_ports(settings, Path(home or places.home()), as_daemon, extensions, feed) as (ports, model),
            anyio.create_task_group() as tasks,
        ):
            ports = extensions.rewire(ports) if extensions.rewire else ports
            scheduler = Scheduler(settings, ports, tasks, as_daemon=as_daemon)
            if as_daemon:
                tasks.start_soon(scheduler.keep_resuming)
            yield Service(settings.model_copy(update={"model": model}), ports, scheduler, feed)
            tasks.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise root_cause(group) from None


@asynccontextmanager
async def _open_ports(
    settings: Settings, home: Path, as_daemon: bool, extensions: Extensions, feed: LiveFeed
) -> AsyncIterator[tuple[Ports, str | None]]:
    """The ports, and the name of the default model."""
    from adapters.answers.json_schema import JsonSchemaReader
    from adapters.clock import SystemClock
    from adapters.journal.sqlite import open_journal
    from adapters.models.router import ModelRouter
    from adapters.prompt.project import ProjectPrompter
    from adapters.reminders.answer_format import AnswerFormat
    from adapters.reminders.surroundings import Surroundings
    from adapters.sandbox.choose import choose_sandbox
    from adapters.script.model import ScriptModel
    from adapters.toolbox import FixedToolbox
    from adapters.tools.core import core_tools

    clock, tools = SystemClock(), [*core_tools(), *extensions.tools]
    policy = _policy(settings, home, tools)
    models = ModelRouter(settings.providers, settings.models, dict(os.environ), {"script": ScriptModel()})
    try:
        async with open_journal(
            home, as_daemon=as_daemon, capacity=settings.limits.max_open_turns
        ) as journal:
            ports = Ports(
                journal=journal,
                feed=LoggedFeed(feed),
                clock=clock,
                model=models,
                prompter=ProjectPrompter(),
                toolbox=FixedToolbox(tools),
                sandbox=choose_sandbox(settings.sandbox.kind, settings.sandbox.network),
                policy=policy,
                approvers=_approvers(settings, extensions.judge),
                answers=JsonSchemaReader(),
                reminders=[Surroundings(clock), AnswerFormat(), *extensions.reminders],
                hooks=extensions.hooks,
            )
            yield ports, settings.model or models.default_model()
    finally:
        with anyio.CancelScope(shield=True):
            await models.aclose()


def _policy(settings: Settings, home: Path, tools: Sequence[Tool]) -> Policy:
    from adapters.policy.policy import RulePolicy

    private = [home, Path(places.socket_path()), *map(Path, places.config_candidates())]
    return RulePolicy(settings.bounds(), [tool.spec.name for tool in tools], Path.home(), private)


def _approvers(settings: Settings, judge: Judge | None) -> dict[str, Approver]:
    from adapters.approvers.judged import Judged
    from adapters.approvers.unattended import Block, Park

    # No client can attach to approve, and with none attached `prompt` is `block`.
    approvers: dict[str, Approver] = {"block": Block(), "prompt": Block(), "park": Park()}
    if judge:
        approvers["judge"] = Judged(judge, settings.judge.on_error)
    return approvers
