"""The life of a daemon or a worker: SIGHUP reloads its config, SIGTERM suspends it, and systemd is told."""

import resource
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from operator import attrgetter

import anyio
import structlog
from anyio import to_thread

from agentd.config import load_settings
from agentd.logs import configure_logs
from agentd.service.service import Service
from agentd.settings import Settings
from agentd.systemd.notify import Notifier
from ports.errors import AgentdError, StorageError, UsageError

log = structlog.get_logger()

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_NEED_A_RESTART = (
    "limits.max_open_turns",
    *(f"journal.{key}" for key in ("url", "password_env", "schema_name", "connections")),
    *(f"cluster.{key}" for key in ("temporal", "namespace", "task_queue", "api_key_env", "tls", "host")),
    "cluster.heartbeat_timeout",
)
_STATUS_INTERVAL = 2
_LAST_RESULTS = 3  # seconds for clients to take the results of turns that ended during the grace


def prepare_process(settings: Settings) -> None:
    configure_logs(settings.log.level)
    # Each running turn holds sockets and pipes, and the usual soft limit is 1,024.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))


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
        _, sandbox = await self._service.status()
        if sandbox.problem:
            log.warning("commands will be refused", reason=sandbox.problem)
        elif sandbox.gaps:
            log.warning("the sandbox is weak", sandbox=sandbox.kind, gaps=sandbox.gaps)
        try:
            await self._service.check_defaults()
        except UsageError as error:  # a turn can still name its own model and approver
            log.warning("turns that rely on the defaults will be refused", reason=str(error))
        return sandbox.kind

    async def take_config(self) -> None:
        """If this raises, nothing has changed."""
        await self._service.housekeeping.reload(await to_thread.run_sync(load_settings))

    async def _reload(self) -> None:
        self._systemd.reloading()
        try:
            await self.take_config()
        except Exception as error:
            self._complaint = "; the last reload failed, so the old config is in force"
            trace = None if isinstance(error, AgentdError) else error
            log.error("reload failed; the old config stays", reason=str(error), exc_info=trace)
        else:
            self._complaint, settings = "", self._service.settings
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
            counts, _ = await self._service.status()
        except StorageError as error:
            self._systemd.status(str(error))
        else:
            turns = ", ".join(f"{counts[state]} {state}" for state in ("running", "queued", "parked"))
            self._systemd.status(f"Turns: {turns}{self._complaint}")
