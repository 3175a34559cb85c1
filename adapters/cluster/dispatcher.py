"""The dispatcher port. What it cannot send now it sends later, since the turns are in the journal anyway."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

import anyio
import structlog
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError, RPCStatusCode

from adapters.cluster.client import TemporalError
from adapters.cluster.workflow import SIGNAL, WORKFLOW
from ports.bell import Bell
from ports.cluster import ClusterSettings

log = structlog.get_logger()

_SENDERS = 16
_MOST_WAITING = 100_000  # the sweep finds any others
_RETRY = 0.5  # seconds
_LAST_EFFORT = 2
_RPC_TIMEOUT = timedelta(seconds=3)
_TASK_TIMEOUT = timedelta(seconds=2)  # a frozen worker keeps a workflow's task this long
_OF_ONE_WORKFLOW = (RPCStatusCode.INVALID_ARGUMENT, RPCStatusCode.FAILED_PRECONDITION)


class TemporalDispatcher:
    def __init__(self, client: Client, settings: ClusterSettings) -> None:
        self._client, self._settings = client, settings
        self._waiting: dict[str, bool] = {}  # whether there is news, oldest first
        self._sending = 0
        self._is_failing = False
        self._due, self._sent = Bell(), Bell()

    def wake(self, session_id: str) -> None:
        self._enqueue(session_id, has_news=True)

    def ensure(self, session_id: str) -> None:
        self._enqueue(session_id, has_news=False)

    async def keep_sending(self) -> None:
        while True:
            while not self._waiting:
                await self._due.wait()
            has_news = self._waiting.pop(session_id := next(iter(self._waiting)))
            self._sending += 1
            try:
                is_done = await self._send(session_id, has_news)
            finally:
                self._sending -= 1
                self._sent.ring()
            if not is_done:
                self._waiting[session_id] = has_news or self._waiting.get(session_id, False)
                await anyio.sleep(_RETRY)

    async def until_sent(self) -> None:
        while (self._waiting or self._sending) and not self._is_failing:
            await self._sent.wait()

    def _enqueue(self, session_id: str, *, has_news: bool) -> None:
        if session_id in self._waiting or len(self._waiting) < _MOST_WAITING:
            self._waiting[session_id] = has_news or self._waiting.get(session_id, False)
            self._due.ring()

    async def _send(self, session_id: str, has_news: bool) -> bool:
        """With no signal, a workflow that is running is left as it is."""
        settings = self._settings
        try:
            await self._client.start_workflow(
                WORKFLOW,
                args=[session_id, settings.heartbeat_timeout],
                id=f"{settings.task_queue}/{session_id}",
                task_queue=settings.task_queue,
                task_timeout=_TASK_TIMEOUT,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                start_signal=SIGNAL if has_news else None,
                rpc_timeout=_RPC_TIMEOUT,
            )
        except (RPCError, RuntimeError) as error:
            if isinstance(error, RPCError) and error.status in _OF_ONE_WORKFLOW:
                log.error("Temporal refused a session", session_id=session_id, reason=str(error))
                return True
            if not self._is_failing:
                log.warning("turns wait until Temporal is back", reason=str(TemporalError(settings, error)))
            self._is_failing = True
            return False
        if self._is_failing:
            log.info("Temporal is back")
        self._is_failing = False
        return True


@asynccontextmanager
async def open_dispatcher(client: Client, settings: ClusterSettings) -> AsyncIterator[TemporalDispatcher]:
    dispatcher = TemporalDispatcher(client, settings)
    async with anyio.create_task_group() as tasks:
        for _ in range(_SENDERS):
            tasks.start_soon(dispatcher.keep_sending)
        yield dispatcher
        with anyio.move_on_after(_LAST_EFFORT):
            await dispatcher.until_sent()
        tasks.cancel_scope.cancel()
