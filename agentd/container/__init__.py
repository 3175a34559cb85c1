"""Wires adapters to ports. This is the only package that imports an adapter, and it does so late."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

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
from agentd.settings import Settings
from ports.errors import root_cause

__all__ = ["Extensions", "open_judge", "open_service"]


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
    from adapters.clock import SystemClock
    from agentd.container.lasting import open_lasting
    from agentd.container.notifications import sending_notifications
    from agentd.container.schedules import firing_schedules
    from agentd.container.wiring import Wiring

    default_to_standard_logging()
    extensions, home = extensions or Extensions(), Path(home or places.home())
    clock, feed = extensions.clock or SystemClock(), LiveFeed()
    attendance = Attendance(clock, settings.policy.prompt_grace)
    scheduler: Scheduler
    try:
        async with (
            open_lasting(
                home,
                settings,
                lambda: scheduler.setup.settings,
                as_daemon=as_daemon,
                adopt_orphans=adopt_orphans,
            ) as lasting,
            anyio.create_task_group() as connections,  # to providers, closed after the turns
        ):
            wiring = Wiring(
                lasting,
                extensions,
                clock,
                LoggedFeed(feed, lasting.observe),
                attendance,
                LocalChildren(lambda: scheduler),
                connections,
            )
            async with anyio.create_task_group() as tasks:
                scheduler = Scheduler(await wiring.set_up(settings), tasks, as_daemon=as_daemon)
                service = Service(
                    scheduler, feed, attendance, Housekeeping(scheduler, wiring.set_up, wiring.forget)
                )
                tasks.start_soon(service.decisions.keep_sweeping)
                if as_daemon:
                    tasks.start_soon(scheduler.keep_resuming)
                    tasks.start_soon(service.housekeeping.keep_to_retention)
                async with (
                    sending_notifications(service, home, as_daemon=as_daemon),
                    firing_schedules(service, as_daemon=as_daemon),
                ):
                    yield service
                tasks.cancel_scope.cancel()
            connections.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise root_cause(group) from None
