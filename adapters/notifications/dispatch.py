"""A courier for each target of the config in force."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import anyio
import structlog
from anyio.abc import TaskGroup

from adapters.notifications.backlog import forget_others
from adapters.notifications.courier import Courier
from adapters.notifications.targets import Target
from ports.clock import Clock
from ports.errors import StorageError
from ports.journal import Journal

log = structlog.get_logger()

_BRIEFLY = 2  # seconds, for a daemon that will start again, and for a command that ran no turn
_BEYOND_ONE_ATTEMPT = 5  # seconds, for a standalone run, which may be the last process on its journal


class Dispatch:
    def __init__(self, journal: Journal, clock: Clock, tasks: TaskGroup, *, as_daemon: bool) -> None:
        self._journal, self._clock, self._tasks, self._as_daemon = journal, clock, tasks, as_daemon
        self._couriers: dict[str, Courier] = {}

    async def configure(self, targets: Sequence[Target], after: int, door: str | None) -> None:
        """A new target starts after that outcome. `door` is this host's name, in a cluster."""
        named = {target.table.name: target for target in targets}
        for name in self._couriers.keys() - named.keys():
            self._couriers.pop(name).scope.cancel()
        for name, target in named.items():
            if name in self._couriers:
                self._couriers[name].target = target
                continue
            courier = Courier(target, self._journal, self._clock, after, as_daemon=self._as_daemon, door=door)
            self._couriers[name] = courier
            with suppress(StorageError):  # it tries again, and says what is wrong
                await courier.enrol()
            self._tasks.start_soon(courier.run)
        if self._as_daemon:
            with suppress(StorageError):
                await forget_others(self._journal.shelf, named, door)

    def finish(self, *, briefly: bool) -> None:
        for courier in self._couriers.values():
            patience = courier.target.table.timeout + _BEYOND_ONE_ATTEMPT
            courier.finish(_BRIEFLY if briefly else patience, with_retries=not briefly)

    async def report_undelivered(self) -> None:
        for name, courier in self._couriers.items():
            with suppress(StorageError):
                if count := await courier.undelivered():
                    why = {"reason": courier.target.missing} if courier.target.missing else {}
                    log.warning("notifications are left for the next run", target=name, count=count, **why)


@asynccontextmanager
async def open_dispatch(journal: Journal, clock: Clock, *, as_daemon: bool) -> AsyncIterator[Dispatch]:
    """Leaving the block makes a last, bounded effort."""
    at_start = await journal.last_outcome()
    async with anyio.create_task_group() as tasks:
        dispatch = Dispatch(journal, clock, tasks, as_daemon=as_daemon)
        yield dispatch
        has_news = True
        with suppress(StorageError):
            has_news = await journal.last_outcome() > at_start
        dispatch.finish(briefly=as_daemon or not has_news)
    await dispatch.report_undelivered()
