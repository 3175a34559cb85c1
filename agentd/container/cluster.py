"""Wires a member of a cluster to Temporal. Nothing imports this unless the config names one."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup

from adapters.cluster.client import connect, warn_if_unusable
from adapters.cluster.dispatcher import open_dispatcher
from adapters.cluster.pollers import polling
from agentd.container.journal import Member
from agentd.service.cluster.assignments import Assignments
from agentd.service.cluster.scheduler import ClusterScheduler
from agentd.service.scheduler import Scheduler
from agentd.service.setup import Setup
from agentd.systemd.credentials import environment


@asynccontextmanager
async def cluster_scheduler(setup: Setup, tasks: TaskGroup, member: Member) -> AsyncIterator[Scheduler]:
    """A front door starts without Temporal, since it can accept turns meanwhile."""
    cluster, membership = setup.settings.cluster, member.membership
    client = await connect(cluster, await to_thread.run_sync(environment), lazy=member.role == "door")
    async with open_dispatcher(client, cluster) as dispatcher, AsyncExitStack() as stack:
        scheduler = ClusterScheduler(setup, tasks, dispatcher, membership, member.role)
        runs = anyio.create_task_group()
        if member.role == "worker":
            work = Assignments(scheduler, membership, member.relay, cluster.host_name, runs).work
            slots = setup.settings.limits.max_concurrent_turns
            await stack.enter_async_context(
                polling(client, cluster, membership.name, slots, work, scheduler.stopping.wait)
            )
        async with runs:
            if member.role == "door":
                runs.start_soon(warn_if_unusable, client, cluster)
            yield scheduler
            scheduler.stopping.set()
            runs.cancel_scope.cancel()
