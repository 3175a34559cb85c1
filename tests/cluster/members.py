"""Front doors and workers in the test's own process, which start in a fraction of the time."""

from contextlib import asynccontextmanager

import anyio

from agentd.api import Extensions, Settings
from agentd.container import open_service
from tests.support.embedded import Agent
from tests.support.scripts import config_for, merged
from tests.support.waiting import PATIENCE


class Members:
    def __init__(self, cluster, tasks):
        self._cluster, self._tasks, self._all = cluster, tasks, []

    def settings(self, host, **config):
        config = merged(merged(self._cluster.config, {"cluster": {"host": host}}), config)
        return Settings(**config_for(self._cluster.server, **config))

    async def door(self, host, extensions=None, **config):
        return await self._tasks.start(self._live, host, {"as_daemon": True}, extensions, config)

    async def worker(self, host, extensions=None, **config):
        return await self._tasks.start(self._live, host, {"as_worker": True}, extensions, config)

    async def reload(self, member, **config):
        await member.service.housekeeping.reload(self.settings(member.host, **config))

    async def stop(self, member):
        member.leaving.set()
        await member.gone.wait()

    async def _live(self, host, role, extensions, config, task_status):
        home, settings = self._cluster.folder / f"home-{host}", self.settings(host, **config)
        async with open_service(
            settings, home=home, extensions=extensions or Extensions(), **role
        ) as service:
            member = Agent(service, self._cluster.cwd)
            member.host, member.home, member.leaving, member.gone = host, home, anyio.Event(), anyio.Event()
            self._all.append(member)
            task_status.started(member)
            await member.leaving.wait()
        member.gone.set()


@asynccontextmanager
async def members_of(cluster):
    async with anyio.create_task_group() as tasks:
        members = Members(cluster, tasks)
        with anyio.fail_after(PATIENCE):
            yield members
        for member in members._all:
            member.leaving.set()
