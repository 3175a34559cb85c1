"""The life of a daemon or a worker: SIGHUP reloads its config, SIGTERM suspends it, and systemd is told."""

import resource
import signal
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter

import anyio
import structlog
from anyio import to_thread

from agentd.config import load_settings
from agentd.container.servers import check_access, try_servers
from agentd.logs import configure_logs
from agentd.service.service import Service
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from agentd.systemd.notify import Notifier
from ports.errors import AgentdError, StorageError, UsageError

log = structlog.get_logger()

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_CONNECTED_BY = {
    "journal": ("url", "password_env", "schema_name", "connections"),
    "cluster": ("temporal", "namespace", "task_queue", "api_key_env", "tls", "host", "heartbeat_timeout"),
}
_NEED_A_RESTART = (
    "limits.max_open_turns",
    *(f"{table}.{key}" for table, keys in _CONNECTED_BY.items() for key in keys),
)
_SERVERS_PATIENCE = 30  # seconds. Starts this far apart never use up the units' StartLimitBurst=
_SERVERS_RETRY = 1
_STATUS_INTERVAL = 2
_LAST_RESULTS = 3  # seconds for clients to take the results of turns that ended during the grace


def prepare_process(settings: Settings) -> None:
    configure_logs(settings.log.level)
    # Each running turn holds sockets and pipes, and the usual soft limit is 1,024.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))


def wait_for_servers(settings: Settings, *, as_worker: bool) -> None:
    """Only under systemd, where they may be starting too. Raises the last error if they stay away."""
    systemd, deadline = Notifier(), time.monotonic() + _SERVERS_PATIENCE
    if not (systemd.enabled and settings.journal.url):
        return None
    check_access(settings, environ := environment())
    reason = None
    while True:
        try:
            return anyio.run(partial(try_servers, settings, environ, as_worker=as_worker))
        except AgentdError as error:
            if time.monotonic() > deadline:
                raise
            if reason != (reason := str(error)):
                log.warning("waiting for a server", reason=reason)
                systemd.status(f"Waiting: {reason}")
        time.sleep(_SERVERS_RETRY)


class Lifecycle:
    def __init__(
        self, service: Service, signals: AsyncIterator[signal.Signals], need_a_restart: Sequence[str]
    ) -> None:
        self._service, self._signals = service, signals
        self._started_with, self._need_a_restart = service.settings, (*need_a_restart, *_NEED_A_RESTART)
        self._systemd = Notifier()
        self._complaint = ""  # about the last reload

    async def run(self) -> None:
        """Returns once it has been told to stop, and has suspended its turns."""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._systemd.feed_watchdog)
            async with anyio.create_task_group() as while_running:
                while_running.start_soon(self._keep_status)
                self._systemd.ready()
                while (received := await anext(self._signals)) is signal.SIGHUP:
                    await self._reload()
                while_running.cancel_scope.cancel()
            await self._stop(received)
            tasks.cancel_scope.cancel()

    async def warn_of_gaps(self) -> str:
        """Returns the kind of sandbox in force."""
        sandbox = await self._service.ports.sandbox.status()
        if sandbox.problem:
            log.warning("commands will be refused", reason=sandbox.problem)
        elif sandbox.gaps:
            log.warning("the sandbox is weak", sandbox=sandbox.kind, gaps=sandbox.gaps)
        try:
            await self._service.check_defaults()
        except UsageError as error:  # a turn can still name its own model and approver
            log.warning("turns that rely on the defaults will be refused", reason=str(error))
        return sandbox.kind

    def read_config(self) -> Settings:
        """Blocks."""
        return load_settings()

    async def take_config(self, settings: Settings) -> None:
        """If this raises, nothing has changed."""
        await self._service.housekeeping.reload(settings)

    async def describe_turns(self) -> str:
        counts, _ = await self._service.status()
        return ", ".join(f"{counts[state]} {state}" for state in ("running", "queued", "parked"))

    def _as_connected(self, settings: Settings) -> Settings:
        """The keys that are in use must stay hidden, and a worker is the host whose queue it polls."""
        tables = {
            table: getattr(settings, table).model_copy(
                update={key: attrgetter(f"{table}.{key}")(self._started_with) for key in keys}
            )
            for table, keys in _CONNECTED_BY.items()
        }
        return settings.model_copy(update=tables)

    async def _reload(self) -> None:
        self._systemd.reloading()
        try:
            settings = await to_thread.run_sync(self.read_config)
            await to_thread.run_sync(lambda: check_access(settings, environment()))
            await self.take_config(self._as_connected(settings))
        except Exception as error:
            self._complaint = "; the last reload failed, so the old config is in force"
            trace = None if isinstance(error, AgentdError) else error
            log.error("reload failed; the old config stays", reason=str(error), exc_info=trace)
        else:
            self._complaint = ""
            configure_logs(settings.log.level)
            for key in self._need_a_restart:
                if attrgetter(key)(settings) != attrgetter(key)(self._started_with):
                    log.warning("this change needs a restart", key=key)
            with suppress(StorageError):
                await self.warn_of_gaps()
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
            self._systemd.status(f"Turns: {await self.describe_turns()}{self._complaint}")
        except StorageError as error:
            self._systemd.status(str(error))
