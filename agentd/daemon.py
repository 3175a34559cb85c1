"""`agentd serve`: the service behind the socket. SIGHUP reloads its config, and SIGTERM suspends it."""

import os
import resource
import signal
import socket
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, nullcontext, suppress
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import structlog
from anyio import to_thread

from agentd import __version__, places
from agentd.config import check_servable, load_settings
from agentd.console.door import Console, open_console
from agentd.container import open_service
from agentd.logs import configure_logs
from agentd.rpc.listener import accept_forever, listening
from agentd.service.service import Service
from agentd.settings import Settings
from agentd.systemd.activation import activated_socket
from agentd.systemd.notify import Notifier
from ports.errors import AgentdError, StorageError, UsageError

if TYPE_CHECKING:
    from agentd.http.door import Door

log = structlog.get_logger()

_NEED_A_RESTART = ("daemon.socket_group", "limits.max_open_turns", "http.listen", "console.listen")
_STATUS_INTERVAL = 2
_LAST_RESULTS = 3  # seconds for clients to take the results of turns that ended during the grace


def serve() -> None:
    settings = _settings()
    configure_logs(settings.log.level)
    # Each running turn holds sockets and pipes, and the usual soft limit is 1,024.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    activated = activated_socket()
    if activated and isinstance(path := activated.getsockname(), str):
        os.environ["AGENTD_SOCKET"] = path  # so that this is the one that is hidden from agents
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
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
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
                    await _Daemon(service, signals, door, console).run(listener)
    log.info("stopped")


class _Daemon:
    def __init__(
        self, service: Service, signals: AsyncIterator[signal.Signals], door: "Door | None", console: Console
    ) -> None:
        self._service, self._signals, self._door, self._console = service, signals, door, console
        self._started_with = service.settings
        self._systemd = Notifier()
        self._complaint = ""  # about the last reload

    async def run(self, listener: socket.socket) -> None:
        sandbox = await self._warn_of_gaps()
        resumed = await self._service.resume_unfinished()
        where = {"socket": places.socket_path(), **({"http": self._door.url} if self._door else {})}
        log.info("listening", **where, version=__version__, sandbox=sandbox, resumed=resumed)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(accept_forever, listener, self._service)
            tasks.start_soon(self._systemd.feed_watchdog)
            async with anyio.create_task_group() as while_running:
                while_running.start_soon(self._keep_status)
                self._systemd.ready()
                while (received := await anext(self._signals)) is signal.SIGHUP:
                    await self._reload()
                while_running.cancel_scope.cancel()
            await self._stop(received)
            tasks.cancel_scope.cancel()

    async def _warn_of_gaps(self) -> str:
        """Returns the kind of sandbox in force."""
        _, sandbox = await self._service.status()
        if sandbox.problem:
            log.warning("commands will be refused", reason=sandbox.problem)
        elif sandbox.gaps:
            log.warning("the sandbox is weak", sandbox=sandbox.kind, gaps=sandbox.gaps)
        try:
            await self._service.check_defaults()
        except UsageError as error:  # a turn can still name its own model and approver
            log.warning("turns that rely on the defaults will be refused", reason=str(error))
        try:
            if self._door:
                await self._door.check_defaults(self._service)
        except UsageError as error:
            log.warning("executions will fail", reason=str(error))
        return sandbox.kind

    async def _reload(self) -> None:
        self._systemd.reloading()
        try:
            settings = await to_thread.run_sync(_settings)
            options = await to_thread.run_sync(self._door.options_for, settings) if self._door else None
            await self._service.housekeeping.reload(settings)
            if self._door and options:
                self._door.options = options
        except Exception as error:
            self._complaint = "; the last reload failed, so the old config is in force"
            trace = None if isinstance(error, AgentdError) else error
            log.error("reload failed; the old config stays", reason=str(error), exc_info=trace)
        else:
            self._complaint = ""
            configure_logs(settings.log.level)
            self._console.reloaded()
            for key in _NEED_A_RESTART:
                if attrgetter(key)(settings) != attrgetter(key)(self._started_with):
                    log.warning("this change needs a restart", key=key)
            with suppress(StorageError):
                await self._warn_of_gaps()
            log.info("reloaded")
        await self._report_status()
        self._systemd.ready()

    async def _stop(self, received: signal.Signals) -> None:
        grace = self._service.settings.daemon.stop_grace
        self._systemd.stopping(grace)
        self._systemd.status("Waiting for turns to reach a safe point")
        log.info("suspending turns", signal=received.name, grace=grace)

        async def end_on_second_signal() -> None:
            while await anext(self._signals) is signal.SIGHUP:
                pass
            patience.cancel()

        with anyio.move_on_after(grace) as patience:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(end_on_second_signal)
                await self._service.housekeeping.suspend()
                tasks.cancel_scope.cancel()
        if patience.cancelled_caught:
            log.warning("interrupting what has not reached a safe point")
        with anyio.move_on_after(_LAST_RESULTS), suppress(StorageError):
            await self._service.waiters.until_served()

    async def _keep_status(self) -> None:
        while self._systemd.enabled:
            await self._report_status()
            await anyio.sleep(_STATUS_INTERVAL)

    async def _report_status(self) -> None:
        try:
            counts, _ = await self._service.status()
        except StorageError as error:
            self._systemd.status(str(error))
        else:
            turns = ", ".join(f"{counts[state]} {state}" for state in ("running", "queued", "parked"))
            self._systemd.status(f"Turns: {turns}{self._complaint}")
