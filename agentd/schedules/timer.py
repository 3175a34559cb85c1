"""The daemon's timer. It never sleeps until a firing, which would miss a jump of the clock or a suspend."""

from contextlib import suppress

import anyio
import structlog

from agentd.schedules import doors, rules
from agentd.schedules.configured import definitions, in_cluster, merged
from agentd.schedules.firing import Firer, Outdated
from agentd.schedules.records import Definition, Schedule
from agentd.schedules.starting import check_request
from agentd.schedules.store import Store, Stored
from agentd.service.service import Service
from agentd.settings import Settings
from ports.errors import AgentdError, UsageError

log = structlog.get_logger()

TICK = 1.0  # seconds
_REREAD = 60  # seconds; an editor can die before it announces its edit
_RETRY = 30  # seconds


class Timer:
    def __init__(self, service: Service) -> None:
        self._service, self._clock = service, service.ports.clock
        self._store, self._firer = Store(service.ports.journal.shelf), Firer(service)
        self._door = service.settings.cluster.member_host
        self._settings: Settings | None = None
        self._configured: dict[str, Definition] = {}
        self._schedules: list[Stored] = []
        self._edition: bytes | None = None
        self._read_at: float | None = None
        self._failed_at: dict[str, float] = {}

    async def keep_time(self) -> None:
        while True:
            await anyio.sleep(TICK)
            try:
                await self.tick()
            except Exception as error:
                _report("cannot read the schedules", error)
                await anyio.sleep(_RETRY * TICK)

    async def tick(self) -> None:
        with suppress(Outdated):
            await self._refresh()
            for place, stored in enumerate(self._schedules):
                if self._needs_attention(stored.schedule, now := self._clock.now()):
                    self._schedules[place] = await self._advance(stored, now)

    def _needs_attention(self, schedule: Schedule, now: float) -> bool:
        is_owed = schedule.pending or rules.is_due(schedule, now) or self._firer.can_step_in(schedule, now)
        if not ((is_owed or rules.was_set_back(schedule, now)) and doors.is_for(schedule, self._door)):
            return False
        failed_at = self._failed_at.get(schedule.key)
        return failed_at is None or abs(now - failed_at) >= _RETRY

    async def _advance(self, stored: Stored, now: float) -> Stored:
        """One schedule's trouble does not hold up the others."""
        key = stored.schedule.key
        self._failed_at.pop(key, None)
        try:
            stored = await self._firer.advance(stored, now)
        except Outdated:
            self._read_at = None
        except Exception as error:
            _report("cannot fire a schedule", error, schedule=stored.schedule.name)
            self._read_at, self._failed_at[key] = None, now
        else:
            pending, last = stored.schedule.pending, stored.schedule.last
            if pending and last and (last.due, last.outcome) == (pending.due, "refused"):
                self._failed_at[key] = now
        return stored

    async def _refresh(self) -> None:
        settings, edition, now = self._service.settings, await self._store.edition(), self._clock.now()
        is_recent = self._read_at is not None and abs(now - self._read_at) < _REREAD
        if is_recent and settings is self._settings and edition == self._edition:
            return
        self._read_at = None
        if just_read := settings is not self._settings:
            await self._follow(settings, now)
        stored = await self._store.all()
        before = {one.schedule.key: one for one in stored}
        self._schedules = [
            await self._firer.save(before.get(one.key, Stored(one, None)), one)
            for one in self._under_config(stored, now, just_read=just_read)
        ]
        if self._door and any(one != before.get(one.schedule.key) for one in self._schedules):
            await self._store.announce()
        self._settings, self._edition, self._read_at = settings, edition, now
        self._failed_at = {key: at for key, at in self._failed_at.items() if key in before}
        self._firer.refused = {key: one for key, one in self._firer.refused.items() if key in before}

    def _under_config(self, stored: list[Stored], now: float, *, just_read: bool) -> list[Schedule]:
        door, configured = self._door, self._configured
        if door is None:
            return [one.schedule for one in merged(stored, configured, now)]
        return [
            doors.declared(one, door, configured[one.name], now, just_read=just_read)
            if one.source == "config" and one.name in configured
            else one
            for one, _ in in_cluster(stored, configured, now)
        ]

    async def _follow(self, settings: Settings, now: float) -> None:
        self._configured = definitions(settings, now)
        for one in await self._store.all():
            if one.schedule.source == "config" and one.schedule.name not in self._configured:
                await self._give_up(one)
        for name, definition in self._configured.items():
            try:
                await check_request(self._service, definition.request)
            except UsageError as error:  # better now than at three in the morning
                log.warning("a schedule's turns will be refused", schedule=name, reason=str(error))

    async def _give_up(self, stored: Stored) -> None:
        if not doors.is_for(stored.schedule, self._door):
            return
        if self._door and (rest := doors.withdrawn(stored.schedule, self._door)).doors:
            await self._firer.save(stored, rest)
        elif not await self._store.drop(stored):
            raise Outdated
        if self._door:
            await self._store.announce()


def _report(event: str, error: Exception, **fields: str) -> None:
    log.error(event, **fields, error=str(error), exc_info=None if isinstance(error, AgentdError) else error)
