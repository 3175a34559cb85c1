"""`agentd serve`: the service behind the socket."""

import os
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import structlog
from anyio import to_thread

from agentd import __version__, places
from agentd.config import check_servable, load_settings
from agentd.console.door import Console, open_console
from agentd.container import open_service
from agentd.container.servers import journal_place
from agentd.lifecycle import SIGNALS, Lifecycle, prepare_process, wait_for_servers
from agentd.rpc.failed_start import explaining_failure
from agentd.rpc.listener import accept_forever, listening
from agentd.service.service import Service
from agentd.settings import Settings
from agentd.systemd.activation import activated_socket
from ports.errors import UsageError

if TYPE_CHECKING:
    from agentd.http.door import Door

log = structlog.get_logger()


def serve() -> None:
    activated = activated_socket()
    if activated and isinstance(path := activated.getsockname(), str):
        os.environ["AGENTD_SOCKET"] = path  # so that this is the one that is hidden from agents
    with explaining_failure(activated):
        settings = _settings()
        prepare_process(settings)
        wait_for_servers(settings, as_worker=False)
        with _http_door(settings) as door:  # first, so that no child process starts with its token
            anyio.run(_serve, settings, activated, door)


def _settings() -> Settings:
    settings = load_settings()
    check_servable(settings)
    return settings


def _http_door(settings: Settings) -> AbstractContextManager["Door | None"]:
    if not settings.http.listen:
        return nullcontext()
    from agentd.http.door import open_door

    return open_door(settings)


async def _serve(settings: Settings, activated: socket.socket | None, door: "Door | None") -> None:
    path = places.socket_path()
    with anyio.open_signal_receiver(*SIGNALS) as signals:
        async with open_service(settings, as_daemon=True, adopt_orphans=True) as service:
            with (
                nullcontext(activated)
                if activated
                else listening(path, settings.daemon.socket_group) as listener
            ):
                if door:
                    await door.check_workspace(service)
                async with (
                    door.serving(service) if door else nullcontext(),
                    open_console(service, Path(places.home())) as console,
                ):
                    await _Daemon(service, signals, door, console).serve(listener)
    log.info("stopped")


class _Daemon(Lifecycle):
    def __init__(
        self, service: Service, signals: AsyncIterator[signal.Signals], door: "Door | None", console: Console
    ) -> None:
        super().__init__(service, signals, ("daemon.socket_group", "http.listen", "console.listen"))
        self._door, self._console = door, console

    async def serve(self, listener: socket.socket) -> None:
        self._service.journal_place = journal_place(self._service.settings)
        sandbox = await self.warn_of_gaps()
        resumed = await self._service.resume_unfinished()
        where = {"socket": places.socket_path(), **({"http": self._door.url} if self._door else {})}
        log.info("listening", **where, version=__version__, sandbox=sandbox, resumed=resumed)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(accept_forever, listener, self._service)
            await self.run()
            tasks.cancel_scope.cancel()

    async def warn_of_gaps(self) -> str:
        sandbox = await super().warn_of_gaps()
        try:
            if self._door:
                await self._door.check_defaults(self._service)
        except UsageError as error:
            log.warning("executions will fail", reason=str(error))
        return sandbox

    def read_config(self) -> Settings:
        return _settings()

    async def take_config(self, settings: Settings) -> None:
        options = await to_thread.run_sync(self._door.options_for, settings) if self._door else None
        await self._service.housekeeping.reload(settings)
        if self._door and options:
            self._door.options = options
        self._console.reloaded()
