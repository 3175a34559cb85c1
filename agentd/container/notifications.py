"""Wires notifications. Until a target is configured, nothing of them is imported."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import structlog
from anyio import to_thread
from anyio.abc import TaskStatus

from agentd.service.service import Service
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.bell import Bell
from ports.errors import AgentdError, StorageError, UsageError
from ports.notifications import SHELF_KIND

if TYPE_CHECKING:
    from adapters.notifications.targets import Target

log = structlog.get_logger()

_RELOAD_CHECK = 1  # seconds


def check_notifications(settings: Settings, environ: Mapping[str, str]) -> list[str]:
    """Raises UsageError. What targets lack here is only returned: a shell seldom has the daemon's secrets."""
    return [target.missing for target in _targets(settings, environ) if target.missing]


@asynccontextmanager
async def sending_notifications(service: Service, home: Path, *, as_daemon: bool) -> AsyncIterator[None]:
    if not (as_daemon or service.settings.notifications):
        yield
        return
    async with anyio.create_task_group() as tasks:
        keeper = _Keeper(service, as_daemon=as_daemon)
        await tasks.start(keeper.run)
        yield
        keeper.close()


class _Keeper:
    """Keeps the couriers in step with the config."""

    def __init__(self, service: Service, *, as_daemon: bool) -> None:
        self._service, self._as_daemon = service, as_daemon
        self._bell, self._closed = Bell(), False

    def close(self) -> None:
        self._closed = True
        self._bell.ring()

    async def run(self, task_status: TaskStatus[None]) -> None:
        service, journal = self._service, self._service.ports.journal
        settings, mark = service.settings, await journal.last_outcome()
        targets = await _resolved(settings)
        door = settings.cluster.member_host if self._as_daemon else None
        if self._as_daemon and (missing := [target.missing for target in targets if target.missing]):
            raise UsageError("\n".join(missing))
        async with AsyncExitStack() as stack:
            dispatch = None

            async def configure(targets: "list[Target]") -> None:
                nonlocal dispatch
                if dispatch is None and (targets or await journal.shelf.items(SHELF_KIND)):
                    from adapters.notifications.dispatch import open_dispatch

                    opening = open_dispatch(journal, service.ports.clock, as_daemon=self._as_daemon)
                    dispatch = await stack.enter_async_context(opening)
                if dispatch:
                    await dispatch.configure(targets, mark, door)

            await configure(targets)
            task_status.started()
            while not self._closed:
                await self._bell.wait(_RELOAD_CHECK)
                with suppress(StorageError):
                    # Read first: a target that a reload adds starts at the last mark from before it.
                    last = await journal.last_outcome()
                    if (reloaded := service.settings) is settings:
                        mark = last
                    elif (changed := await _after_reload(reloaded)) is not None:
                        await configure(changed)
                    settings = reloaded


async def _after_reload(settings: Settings) -> "list[Target] | None":
    try:
        targets = await _resolved(settings)
    except AgentdError as error:  # a credential has changed since the reload checked it
        log.error("the old notification targets stay", reason=str(error))
        return None
    for target in targets:
        if target.missing:
            log.error("notifications wait until this is put right", reason=target.missing)
    return targets


async def _resolved(settings: Settings) -> "list[Target]":
    if not settings.notifications:
        return []
    return await to_thread.run_sync(lambda: _targets(settings, environment()))


def _targets(settings: Settings, environ: Mapping[str, str]) -> "list[Target]":
    if not settings.notifications:
        return []
    from adapters.notifications.targets import targets_for

    return targets_for(settings.notifications, environ, settings.sandbox.env)
