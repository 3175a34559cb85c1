"""The in-process daemon on a clock that moves only when it is told to."""

from contextlib import asynccontextmanager
from datetime import datetime
from types import SimpleNamespace

import anyio
import msgspec

from agentd.api import Settings
from agentd.rpc.schedules import METHODS, ScheduleMethods
from agentd.schedules.timer import Timer
from tests.support.scripts import config_for

OPERATOR = SimpleNamespace(name="user:root", is_operator=True, may_approve=True)
DONE = {"text": "Done.", "repeat": 1000}


def instant(text):
    return int(datetime.fromisoformat(text).timestamp())


class FakeClock:
    time = instant("2027-01-01T12:00Z")
    sleep = staticmethod(anyio.sleep)

    def now(self):
        return self.time


class Bench:
    def __init__(self, rig):
        self.rig, self.clock, self.cwd = rig, FakeClock(), str(rig.cwd)

    def table(self, **keys):
        return {"prompt": "Go.", "cwd": self.cwd, **keys}

    @asynccontextmanager
    async def open(self, *replies, as_daemon=True, judge=None, tools=(), **config):
        async with self.rig.open(
            *replies, config=config, clock=self.clock, as_daemon=as_daemon, judge=judge, tools=tools
        ) as self.agent:
            self.service = self.agent.service
            self.timer = Timer(self.service)
            yield

    async def reload(self, **config):
        await self.service.housekeeping.reload(Settings(**config_for(self.rig.server, **config)))

    async def tick(self, seconds=0, *, at=None):
        self.clock.time = instant(at) if at else self.clock.time + seconds
        await self.timer.tick()
        await self.service.until_idle()

    async def call(self, verb, peer=OPERATOR, **params):
        methods = ScheduleMethods()
        methods._service, methods._peer = self.service, peer
        typed = msgspec.convert(params, METHODS[f"schedule/{verb}"].params)
        return await getattr(methods, f"schedule_{verb}")(typed)

    async def add(self, name="job", **keys):
        return await self.call("add", name=name, **self.table(**keys))

    async def listed(self):
        return (await self.call("list")).schedules

    async def only(self):
        [schedule] = await self.listed()
        return schedule

    async def fired(self):
        """The instant in the id of each turn that a schedule has started."""
        ids = [
            event.turn_id
            for session in await self.service.sessions(None, 1000)
            for event in await self.agent.events(session.session_id)
            if event.type == "turn.accepted" and event.turn_id.startswith("schedule_")
        ]
        return sorted(turn_id.split("_")[2] for turn_id in ids)
