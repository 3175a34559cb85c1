"""A worker's side of Temporal: it polls the shared queue, its host's and its own."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from datetime import timedelta

import anyio
import msgspec
from temporalio import activity
from temporalio.client import Client
from temporalio.worker import PollerBehaviorSimpleMaximum, Worker

from adapters.cluster.client import TemporalError
from adapters.cluster.workflow import ACTIVITY, SessionWorkflow, host_queue, worker_queue
from ports.cluster import Assignment, ClusterSettings, Terms, Work
from ports.errors import root_cause

_BEATS = 3  # for each timeout
_LAST_REPORTS = 3  # seconds
_ONE_POLL = PollerBehaviorSimpleMaximum(1)  # each open poll of a frozen worker swallows a task


class _Activity:
    def __init__(self, work: Work) -> None:
        self._work = work

    @activity.defn(name=ACTIVITY)
    async def advance(self, session_id: str, terms: str) -> dict[str, object]:
        info = activity.info()
        assert info.heartbeat_timeout is not None
        # An earlier attempt's worker may be well, and only have lost touch with Temporal.
        agreed: Terms = "open" if info.attempt > 1 else msgspec.convert(terms, Terms)
        stamp = int(info.started_time.timestamp() * 1e6)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_keep_beating, info.heartbeat_timeout.total_seconds() / _BEATS)
            verdict = await self._work(Assignment(session_id, stamp, agreed))
            tasks.cancel_scope.cancel()
        return msgspec.structs.asdict(verdict)


async def _keep_beating(interval: float) -> None:
    while True:
        await anyio.sleep(interval)
        activity.heartbeat()


@asynccontextmanager
async def polling(
    client: Client,
    settings: ClusterSettings,
    name: str,
    slots: int,
    work: Work,
    until: Callable[[], Awaitable[None]],
) -> AsyncIterator[None]:
    """It takes no more once `until` has returned, and `work` must have ended when the block is left."""
    shared = settings.task_queue
    queues = (shared, host_queue(shared, settings.host_name), worker_queue(shared, name))
    workers = [
        Worker(
            client,
            task_queue=queue,
            workflows=[SessionWorkflow] if queue == shared else [],
            activities=[_Activity(work).advance],
            identity=f"{name}@{settings.host_name}",
            max_cached_workflows=0,  # or a failover would first wait for the dead worker's cache
            max_concurrent_activities=slots,
            workflow_task_poller_behavior=_ONE_POLL,
            activity_task_poller_behavior=_ONE_POLL,
            max_heartbeat_throttle_interval=timedelta(seconds=settings.heartbeat_timeout / _BEATS),
            graceful_shutdown_timeout=timedelta(days=2),
            disable_eager_activity_execution=True,
            debug_mode=True,  # a busy core is no deadlock
        )
        for queue in queues
    ]

    async def run(worker: Worker) -> None:
        try:
            await worker.run()
        except Exception as error:
            raise TemporalError(settings, root_cause(error).__cause__ or root_cause(error)) from error

    async def stop(worker: Worker) -> None:
        await until()
        await worker.shutdown()

    async with anyio.create_task_group() as tasks:
        for worker in workers:
            tasks.start_soon(run, worker)
            tasks.start_soon(stop, worker)
        yield
        tasks.cancel_scope.deadline = anyio.current_time() + _LAST_REPORTS
