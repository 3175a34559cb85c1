"""What people and programs do with schedules. All but `run` only write records, so they need no daemon."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from agentd.schedules import rules, timing
from agentd.schedules.configured import definitions, in_cluster, merged
from agentd.schedules.firing import Firer, Outdated
from agentd.schedules.records import Definition, Schedule, check_name, check_prompt, new_schedule
from agentd.schedules.starting import check_request
from agentd.schedules.store import Store, Stored
from agentd.schedules.views import ScheduleInfo, info_of
from agentd.service.acceptance import gate_settings
from agentd.service.service import Service
from ports.errors import Conflict, Forbidden, NotFound, UsageError, suggestion

_MOST = 100  # that clients have added


class Actor(NamedTuple):
    name: str
    is_operator: bool
    may_approve: bool


class Desk:
    def __init__(self, service: Service, actor: Actor) -> None:
        self._service, self._actor = service, actor
        self._journal, self._clock = service.ports.journal, service.ports.clock
        self._store = Store(self._journal.shelf)

    async def listing(self) -> list[ScheduleInfo]:
        schedules = sorted((one.schedule for one in await self._all()), key=lambda one: one.name)
        return [await info_of(schedule, self._journal) for schedule in schedules]

    async def add(self, name: str, definition: Definition, *, check_model: bool) -> ScheduleInfo:
        service, request, now = self._service, definition.request, self._clock.now()
        check_name(name)
        check_prompt(request.prompt)
        definition = replace(definition, when=timing.checked(definition.when, now))
        schedule = new_schedule(name, "client", definition, now, self._actor.name)
        if schedule.next_at is None:
            raise UsageError(f"{definition.when.at} has passed; give a later time, or check the time zone")
        if check_model:
            await check_request(service, request)
        gated = await gate_settings(request, service.settings, service.ports)
        schedule = replace(schedule, host=gated.pinned_to)
        existing = await self._all()
        if any(one.schedule.name == name for one in existing):
            raise Conflict(f"there is already a schedule {name!r}; remove it first, or use another name")
        if not await self._store.make_room(
            [one for one in existing if one.schedule.source == "client"], _MOST
        ):
            raise Conflict(f"clients can add {_MOST} schedules; remove one, or put this one in the config")
        await self._store.add(schedule)
        return await info_of(schedule, self._journal)

    async def remove(self, name: str) -> None:
        """A turn that it has started goes on."""
        while True:
            stored = await self._find(name)
            # In a cluster, it may be left over from a host that has gone. Any other puts it back.
            if stored.schedule.source == "config" and name in self._configured():
                raise Conflict(f"{name!r} is in the config; take it out there and reload, or pause it")
            if await self._store.drop(stored):
                return await self._store.announce()

    async def pause(self, name: str) -> ScheduleInfo:
        return await self._change(name, lambda schedule: replace(schedule, paused=True))

    async def resume(self, name: str) -> ScheduleInfo:
        return await self._change(name, lambda schedule: rules.resumed(schedule, self._clock.now()))

    async def run(self, name: str) -> ScheduleInfo:
        """An extra firing, even while it is paused. The rule for overlaps holds."""
        firer, claimed = Firer(self._service), None
        while claimed is None:
            schedule = (stored := await self._find(name)).schedule
            busy_with = await firer.busy_with(schedule)
            if schedule.pending:
                raise Conflict(f"a firing of {name!r} already waits to start")
            if busy_with and schedule.definition.overlap == "skip":
                raise Conflict(f"{name!r} is still busy with {busy_with}; wait for that turn, or cancel it")
            firing = schedule.firing_by_hand(self._clock.now())
            claimed = await self._store.put(stored, replace(schedule, pending=firing))
        try:
            while claimed.schedule.pending == firing:
                with suppress(Outdated):
                    claimed = await firer.deliver(claimed)
                    break
                claimed = await self._find(name)
        finally:
            await self._store.announce()
        schedule = claimed.schedule
        if schedule.last and schedule.pending != firing and not await self._journal.turn(firing.turn_id):
            raise UsageError(f"{name!r} did not start: {schedule.last.reason}")
        return await info_of(schedule, self._journal)

    async def _change(self, name: str, change: Callable[[Schedule], Schedule]) -> ScheduleInfo:
        saved = None
        while saved is None:
            stored = await self._find(name)
            saved = await self._store.put(stored, change(stored.schedule))
        await self._store.announce()
        return await info_of(saved.schedule, self._journal)

    async def _all(self) -> list[Stored]:
        merge = in_cluster if self._service.settings.cluster.temporal else merged
        return merge(await self._store.all(), self._configured(), self._clock.now())

    def _configured(self) -> dict[str, Definition]:
        return definitions(self._service.settings, self._clock.now())

    async def _find(self, name: str) -> Stored:
        """To change it."""
        existing, actor = await self._all(), self._actor
        stored = next((one for one in existing if one.schedule.name == name), None)
        if stored is None:
            hint = suggestion(name, {one.schedule.name for one in existing})
            raise NotFound(f"there is no schedule {name!r}; {hint}")
        source, owner = stored.schedule.source, stored.schedule.owner
        if not (actor.is_operator or owner == actor.name or (source == "agent" and actor.may_approve)):
            others = {"config": "", "client": f" and {owner}", "agent": " and those who may approve"}[source]
            raise Forbidden(f"only the operator{others} may change the schedule {name!r}")
        return stored
