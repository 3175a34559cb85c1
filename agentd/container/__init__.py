"""Wires adapters to ports. This is the only package that imports an adapter, and it does so late."""

import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from agentd import places
from agentd.container.extensions import Extensions
from agentd.container.models import open_judge
from agentd.logs import default_to_standard_logging
from agentd.service.activity import LoggedFeed
from agentd.service.attendance import Attendance
from agentd.service.children import LocalChildren
from agentd.service.feed import LiveFeed
from agentd.service.housekeeping import Housekeeping
from agentd.service.scheduler import Scheduler
from agentd.service.service import Service
from agentd.service.setup import Setup
from agentd.settings import Settings
from ports.cluster import Role
from ports.errors import UsageError, require_extra, root_cause
from ports.feed import Feed

if TYPE_CHECKING:
    from agentd.container.journal import Member

__all__ = ["Extensions", "open_judge", "open_service"]


@asynccontextmanager
async def open_service(
    settings: Settings,
    *,
    home: str | os.PathLike[str] | None = None,
    as_daemon: bool = False,
    as_worker: bool = False,
    extensions: Extensions | None = None,
    adopt_orphans: bool = False,
) -> AsyncIterator[Service]:
    """Leaving the block suspends the turns that are still running.

    With a cluster in the settings, a daemon is a front door, and only a worker runs its turns.
    `adopt_orphans` makes this process a subreaper, so it is for one that does nothing else.
    """
    from adapters.clock import SystemClock
    from agentd.container.journal import open_store
    from agentd.container.lasting import open_lasting
    from agentd.container.notifications import sending_notifications
    from agentd.container.schedules import firing_schedules
    from agentd.container.wiring import Wiring

    default_to_standard_logging()
    extensions, home = extensions or Extensions(), Path(home or places.home())
    clock, feed = extensions.clock or SystemClock(), LiveFeed()
    attendance = Attendance(clock, settings.policy.prompt_grace)
    role, as_daemon = _role(settings, as_daemon, as_worker), as_daemon or as_worker
    scheduler: Scheduler
    try:
        async with (
            open_store(home, settings, as_daemon=as_daemon, role=role) as store,
            open_lasting(
                home,
                store,
                lambda: scheduler.setup.settings,
                as_daemon=as_daemon,
                adopt_orphans=adopt_orphans,
            ) as lasting,
            anyio.create_task_group() as connections,  # closed after the turns
        ):
            wiring = Wiring(
                lasting,
                extensions,
                clock,
                LoggedFeed(_audience(feed, attendance, store.member, connections), lasting.observe),
                attendance,
                LocalChildren(lambda: scheduler),
                connections,
            )
            async with anyio.create_task_group() as tasks, AsyncExitStack() as duties:
                setup = await wiring.set_up(settings)
                scheduler = await duties.enter_async_context(
                    _scheduler(setup, tasks, store.member, as_daemon)
                )
                service = Service(
                    scheduler, feed, attendance, Housekeeping(scheduler, wiring.set_up, wiring.forget)
                )
                if as_daemon:
                    tasks.start_soon(scheduler.keep_resuming)
                if as_worker:
                    from agentd.container.tending import keep_tending

                    tasks.start_soon(keep_tending, lasting, lambda: scheduler.setup)
                if not as_worker:  # there can be hundreds, and the front doors see to these
                    tasks.start_soon(service.decisions.keep_sweeping)
                    if as_daemon:
                        tasks.start_soon(service.housekeeping.keep_to_retention)
                    await duties.enter_async_context(
                        sending_notifications(service, home, as_daemon=as_daemon)
                    )
                    await duties.enter_async_context(firing_schedules(service, as_daemon=as_daemon))
                yield service
                await duties.aclose()
                tasks.cancel_scope.cancel()
            connections.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise root_cause(group) from None


def _role(settings: Settings, as_daemon: bool, as_worker: bool) -> Role | None:
    if settings.cluster.temporal is None:
        if as_worker:
            raise UsageError(
                "a worker needs cluster.temporal and journal.url; on one host, run `agentd serve`"
            )
        return None
    return "worker" if as_worker else "door" if as_daemon else None


def _audience(feed: LiveFeed, attendance: Attendance, member: "Member | None", tasks: TaskGroup) -> Feed:
    if member is None:
        return feed
    from agentd.service.cluster.audience import Audience

    audience = Audience(feed, attendance, member.relay)
    tasks.start_soon(audience.keep_announcing)
    return audience


def _scheduler(
    setup: Setup, tasks: TaskGroup, member: "Member | None", as_daemon: bool
) -> AbstractAsyncContextManager[Scheduler]:
    if member is None:
        return nullcontext(Scheduler(setup, tasks, as_daemon=as_daemon))
    require_extra("temporalio", "cluster", "cluster.temporal")
    from agentd.container.cluster import cluster_scheduler

    return cluster_scheduler(setup, tasks, member)
