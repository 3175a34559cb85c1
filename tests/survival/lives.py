"""Lives of the real container that can end at any write, as abruptly as by kill -9."""

import dataclasses
import inspect
from collections import Counter
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial

import anyio

from agentd.api import StorageError
from tests.support.embedded import Proxy

# Any other coroutine of the journal or a lease counts as a write, so a new one is not overlooked.
_READS = set(
    "read turn open_turns has_mail settings_of grants session sessions daemon_sessions approvals approval "
    "lapsing counts spent inbox wait_for_mail family family_usage traced spending outcomes "
    "last_outcome latest_settings".split()
)


class Killed(StorageError):
    pass


@dataclasses.dataclass(frozen=True)
class Effect:
    """One run of a tool that does not only read."""

    session_id: str
    arguments: dict
    stored: int  # the last seq on disk when it began


class Life:
    """Dies at the first write that `is_fatal` picks, with that write `stored` or not.

    From then on it reaches neither the journal, nor a tool, nor the model, however it unwinds.
    A write is known by its labels, such as `tool.started#3`, since events are grouped differently each time.
    """

    def __init__(self, effects, is_fatal=None, stored=False):
        self.effects, self.is_fatal, self.stored = effects, is_fatal, stored
        self.writes = []
        self.is_dead = False
        self._seen = Counter()
        self._scopes = []

    def doom(self, writes_to_go, stored):
        fatal = len(self.writes) + writes_to_go
        self.is_fatal, self.stored = lambda labels: len(self.writes) > fatal, stored

    def kill(self):
        self.is_dead = True
        for scope in self._scopes:
            scope.cancel()

    @contextmanager
    def until_death(self):
        with anyio.CancelScope() as scope, suppress(Killed):
            self._scopes.append(scope)
            if self.is_dead:
                scope.cancel()
            yield

    @asynccontextmanager
    async def lived(self, rig, config, **extensions):
        """As a daemon. Its death cuts the block short."""
        config = {"daemon": {"stop_grace": 0}, **config}
        async with rig.open(config=config, rewire=self._rewire, **extensions) as agent:
            with self.until_death():
                await agent.service.resume_unfinished()
                yield agent

    def _rewire(self, ports):
        async def tools_for(settings):
            return [self._watched(tool, ports.journal) for tool in await ports.toolbox.tools_for(settings)]

        async def reply(*arguments):
            self._require_alive()
            return await ports.model.reply(*arguments)

        return dataclasses.replace(
            ports,
            journal=self._mortal(ports.journal),
            toolbox=Proxy(ports.toolbox, tools_for=tools_for),
            model=Proxy(ports.model, reply=reply),
        )

    def _watched(self, tool, journal):
        async def run(arguments, action, context):
            stored = (await journal.session(context.session_id)).last_seq
            self._require_alive()
            if not action.read_only:
                self.effects.append(Effect(context.session_id, arguments, stored))
            return await tool.run(arguments, action, context)

        # A protocol check looks only at what an object has itself.
        return Proxy(tool, run=run, **({"preview": tool.preview} if hasattr(tool, "preview") else {}))

    def _mortal(self, target):
        methods = inspect.getmembers(target, inspect.iscoroutinefunction)
        writes = {name: method for name, method in methods if name[0] != "_" and name not in _READS}
        return Proxy(target, **{name: partial(self._write, name, method) for name, method in writes.items()})

    async def _write(self, name, method, *arguments, **options):
        if name == "abandon":  # it may not raise, and once released it writes nothing
            return None if self.is_dead else await method()
        self._require_alive()
        labels = [self._label(record.type) for record in arguments[0]] if name == "append" else []
        self.writes.append(labels := labels or [self._label(name)])
        if self.is_fatal and self.is_fatal(labels):
            self.is_dead = True
            try:
                if self.stored:
                    await method(*arguments, **options)
            finally:
                self.kill()
        self._require_alive()
        result = await method(*arguments, **options)
        self._require_alive()
        return self._mortal(result) if name == "claim" and result else result

    def _label(self, name):
        self._seen[name] += 1
        return f"{name}#{self._seen[name]}"

    def _require_alive(self):
        if self.is_dead:
            raise Killed("this life has ended")
