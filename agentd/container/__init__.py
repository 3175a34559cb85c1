"""Wires adapters to ports. This is the only package that imports an adapter, and it does so late."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from agentd import places
from agentd.container.extensions import Extensions
from agentd.container.models import open_judge
from agentd.container.vendors import open_vendors
from agentd.logs import default_to_standard_logging
from agentd.service.activity import LoggedFeed
from agentd.service.attendance import Attendance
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
    from adapters.journal.sqlite import open_journal
    from adapters.lineage.descendants import open_lineage
    from adapters.lineage.nested import MaybeNested
    from adapters.media.converter import ChildMedia
    from adapters.sandbox.leftovers import reap_leftovers
    from adapters.spool import open_spool
    from agentd.container.background import open_background
    from agentd.container.wiring import Wiring

    default_to_standard_logging()
    extensions, home = extensions or Extensions(), Path(home or places.home())
    clock, feed = extensions.clock or SystemClock(), LiveFeed()
    media = ChildMedia()
    attendance = Attendance(clock, settings.policy.prompt_grace)
    scheduler: Scheduler
    try:
        async with (
            open_journal(home, as_daemon=as_daemon, capacity=settings.limits.max_open_turns) as journal,
            open_spool(home / "output") as spool,
            open_lineage(adopt_orphans=adopt_orphans) as lineage,
            open_background(journal, media, lambda: scheduler.setup.settings.background) as background,
            open_vendors(home) as vendors,
            anyio.create_task_group() as connections,  # to providers, closed after the turns
        ):
            await reap_leftovers(home)
            lineage = lineage if as_daemon else MaybeNested(lineage, home)
            logged = LoggedFeed(feed, background.observe, vendors.observe)
            wiring = Wiring(
                home,
                extensions,
                clock,
                journal,
                logged,
                spool,
                lineage,
                background,
                media,
                vendors,
                attendance,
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
                yield service
                tasks.cancel_scope.cancel()
            connections.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise root_cause(group) from None
