"""The real container in the test's own process, with a real journal and the scripted server."""

import dataclasses
import secrets
import time
from contextlib import asynccontextmanager
from functools import partial

import anyio
import msgspec

from agentd.api import Action, Extensions, HookOutcome, Manifest, Settings, ToolOutput, ToolSpec, TurnRequest
from agentd.container import open_service
from tests.support import scripts
from tests.support.scripts import config_for
from tests.support.waiting import eventually


class Rig:
    def __init__(self, server, folder, *, one_of_many=False):
        self.server = server
        self._apart = {"schema_name": f"test_{secrets.token_hex(6)}"} if one_of_many else {}
        self.home = folder / "state"
        self.cwd = folder / "project"
        self.cwd.mkdir()

    @asynccontextmanager
    async def open(self, *replies, config=None, as_daemon=True, clock=None, **extensions):
        self.server.add(*replies)
        journal = {"journal": self._apart} if scripts.JOURNAL else {}
        settings = Settings(**config_for(self.server, **journal | (config or {})))
        async with open_service(
            settings, home=self.home, as_daemon=as_daemon, extensions=Extensions(clock=clock, **extensions)
        ) as service:
            yield Agent(service, self.cwd)

    async def run(self, *replies, config=None, request=None, **extensions):
        async with self.open(*replies, config=config, **extensions) as agent:
            result = await agent.run(**(request or {}))
            self.events = await agent.events()
            return result

    async def requests(self, count):
        await eventually(lambda: len(self.server.requests) >= count)

    def stored(self, kind):
        """Events of the last `run`."""
        return [event for event in self.events if event.type == kind]


class Agent:
    def __init__(self, service, cwd):
        self.service, self.cwd = service, cwd

    async def start(self, prompt="Go.", **options):
        fields = {"prompt": prompt, "cwd": str(self.cwd), "session_id": "s", "mode": "auto", **options}
        return (await self.service.start(msgspec.convert(fields, TurnRequest))).turn_id

    async def run(self, prompt="Go.", **options):
        return await self.service.wait(await self.start(prompt, **options))

    async def events(self, session_id="s"):
        records = []
        while page := await self.service.events(session_id, records[-1].seq if records else 0):
            records += page
        return [record.event for record in records]

    async def decide_all(self, decision, message="", **options):
        approvals = await self.service.approvals()
        assert approvals
        for approval in approvals:
            await self.service.decide(approval.approval_id, decision, "ana", message, **options)
        return approvals

    async def until_stored(self, kind, session_id="s"):
        async def found():
            return [event for event in await self.events(session_id) if event.type == kind]

        return (await eventually(found))[-1]


class Clock:
    """The real one, which a test can put forward."""

    ahead = 0
    sleep = staticmethod(anyio.sleep)

    def now(self):
        return time.time() + self.ahead


class Proxy:
    def __init__(self, target, **overrides):
        self._target = target
        vars(self).update(overrides)

    def __getattr__(self, name):
        return getattr(self._target, name)


def with_leases(ports, **methods):
    """Each of these stands in for a lease's own method, and is given the real lease first."""

    async def claim(session_id):
        lease = await ports.journal.claim(session_id)
        return lease and Proxy(lease, **{name: partial(method, lease) for name, method in methods.items()})

    return dataclasses.replace(ports, journal=Proxy(ports.journal, claim=claim))


class Gate:
    """Holds whoever passes, until opened."""

    def __init__(self):
        self.reached, self._opened = anyio.Event(), anyio.Event()

    async def pass_through(self):
        self.reached.set()
        await self._opened.wait()

    def open(self):
        self._opened.set()


class FunctionTool:
    def __init__(self, name, function, *, read_only=False, **manifest):
        self.spec = ToolSpec(name, "For tests.", {"type": "object", "properties": {"id": {"type": "string"}}})
        self._function, self.manifest = function, Manifest(read_only=read_only, **manifest)

    async def plan(self, arguments, workspace):
        return Action(self.spec.name)

    async def run(self, arguments, action, context):
        return ToolOutput(await self._function(**arguments) or "done")


class FunctionHook:
    name = "test"

    def __init__(self, point, function):
        self._point, self._function = point, function

    async def fire(self, moment):
        if self._point in (moment.point, "*"):
            return HookOutcome(**await self._function(moment) or {})
        return None
