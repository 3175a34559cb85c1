"""The daemon's timer. It never sleeps until a firing, which would miss a jump of the clock or a suspend."""

from contextlib import suppress

import anyio
import structlog

from agentd.schedules import rules
from agentd.schedules.configured import definitions, merged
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
        if not (schedule.pending or rules.is_due(schedule, now) or rules.was_set_back(schedule, now)):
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
        self._read_at, stored = None, await self._store.all()
        if settings is not self._settings:
            await self._follow(settings, stored, now)
        before = {one.schedule.key: one for one in stored}
        self._schedules = [
            await self._firer.save(before.get(one.schedule.key, one), one.schedule)
            for one in merged(stored, self._configured, now)
        ]
        self._edition, self._read_at = edition, now
        self._failed_at = {key: at for key, at in self._failed_at.items() if key in before}

    async def _follow(self, settings: Settings, stored: list[Stored], now: float) -> None:
        self._configured = definitions(settings, now)
        for one in stored:
            is_gone = one.schedule.source == "config" and one.schedule.name not in self._configured
            if is_gone and not await self._store.drop(one):
                raise Outdated
        for name, definition in self._configured.items():
            try:
                await check_request(self._service, definition.request)
            except UsageError as error:  # better now than at three in the morning
                log.warning("a schedule's turns will be refused", schedule=name, reason=str(error))
        self._settings = settings


def _report(event: str, error: Exception, **fields: str) -> None:
    log.error(event, **fields, error=str(error), exc_info=None if isinstance(error, AgentdError) else error)
