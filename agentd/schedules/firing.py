"""One firing, in three synced steps: decide on it, submit its turn, and record that.

The first fixes the turn's id. So whoever finds a firing pending, after a crash or in a race, looks for that
turn and submits it only if there is none.
"""

import structlog
from msgspec.structs import replace

from agentd.schedules import doors, rules
from agentd.schedules.records import Firing, Schedule, Verdict
from agentd.schedules.starting import start_turn
from agentd.schedules.store import Store, Stored
from agentd.service.service import Service
from ports.agents import OPERATOR_PREFIX
from ports.errors import AgentdError, Overloaded, StorageError
from ports.schedules import RefusedFiring

log = structlog.get_logger()

_LONGEST_TOLD_REASON = 1000


class Outdated(Exception):
    """The record was changed by somebody else, and must be read again."""


class Firer:
    def __init__(self, service: Service) -> None:
        self._service, self._journal = service, service.ports.journal
        self._store, self._door = Store(self._journal.shelf), service.settings.cluster.member_host
        self.refused: dict[str, Firing] = {}  # by this door, and by the schedule's key

    async def advance(self, stored: Stored, now: float) -> Stored:
        """Do all that is due. Raises Outdated."""
        if self.can_step_in(schedule := stored.schedule, now):
            stored = await self.save(stored, replace(schedule, pending=schedule.declined, declined=None))
        stored = await self.deliver(stored)
        if rules.was_set_back(schedule := stored.schedule, now):
            log.warning("the clock was set back, so a schedule counts from now", schedule=schedule.name)
            return await self.save(stored, rules.corrected(schedule, now))
        if not rules.is_due(schedule, now):
            return stored
        decided = rules.decided(schedule, now, await self.busy_with(schedule))
        return await self.deliver(await self.save(stored, decided))

    def can_step_in(self, schedule: Schedule, now: float) -> bool:
        """Each door tries a firing once, since another may have the directory or the key that one lacks."""
        is_untried = self.refused.get(schedule.key) != schedule.declined
        return is_untried and doors.is_open_to_others(schedule, now) and not rules.is_due(schedule, now)

    async def deliver(self, stored: Stored) -> Stored:
        """Start the pending firing's turn, unless it must wait."""
        schedule, firing = stored.schedule, stored.schedule.pending
        if firing is None:
            return stored
        if await self._journal.turn(firing.turn_id):
            return await self.save(stored, _started(schedule, firing))
        if schedule.paused and not firing.by_hand:
            last = Verdict(firing.due, "skipped", "it was paused")
            return await self.save(stored, replace(schedule, pending=None, last=last))
        if not doors.is_for(schedule, self._door) or await self.busy_with(schedule):
            return stored
        saved = await self.save(stored, await self._submitted(schedule, firing))
        if saved.schedule.declined:
            await self._store.announce()
        return saved

    async def busy_with(self, schedule: Schedule) -> str | None:
        """Its last turn, if the next must not start beside it. A parked turn has not ended."""
        if schedule.definition.overlap == "allow" or schedule.last_turn is None:
            return None
        turn = await self._journal.turn(schedule.last_turn)
        return turn.turn_id if turn and not turn.has_ended else None

    async def save(self, stored: Stored, changed: Schedule) -> Stored:
        if changed == stored.schedule and stored.data is not None:
            return stored
        if (saved := await self._store.put(stored, changed)) is None:
            raise Outdated
        if (last := changed.last) and last != stored.schedule.last:
            if last.outcome == "started":
                log.info("schedule fired", schedule=changed.name, turn_id=changed.last_turn)
            else:
                report = log.error if last.outcome == "refused" else log.info
                report(f"firing {last.outcome}", schedule=changed.name, reason=last.reason)
        return saved

    async def _submitted(self, schedule: Schedule, firing: Firing) -> Schedule:
        try:
            await start_turn(self._service, schedule, firing.turn_id)
        except StorageError:
            raise
        except AgentdError as error:
            if await self._journal.turn(firing.turn_id) is None:
                return await self._refused(schedule, firing, error)
        return _started(schedule, firing)

    async def _refused(self, schedule: Schedule, firing: Firing, error: AgentdError) -> Schedule:
        reason = f"at the front door on host {self._door}: {error}" if self._door else str(error)
        refused = replace(schedule, pending=None, last=Verdict(firing.due, "refused", reason))
        if firing.by_hand:
            return refused
        is_full = isinstance(error, Overloaded)
        # Before the verdict is stored, so that a crash in between cannot lose the news.
        await self._note_refusal(schedule, firing, reason, may_yet_start=is_full or self._door is not None)
        if is_full:
            return replace(refused, pending=firing)
        if self._door is None:
            return refused
        self.refused[schedule.key] = firing
        return replace(refused, declined=firing)

    async def _note_refusal(
        self, schedule: Schedule, firing: Firing, reason: str, *, may_yet_start: bool
    ) -> None:
        request = schedule.definition.request
        refusal = RefusedFiring(
            schedule=schedule.name,
            turn_id=firing.turn_id,
            at=self._service.ports.clock.now(),
            reason=reason[:_LONGEST_TOLD_REASON],
            cwd=request.cwd,
            agent=request.agent and request.agent.removeprefix(OPERATOR_PREFIX),
            session_id=request.session_id,
            follows=schedule.last_turn,
            may_yet_start=may_yet_start,
        )
        await self._store.note_refusal(schedule.key, refusal)


def _started(schedule: Schedule, firing: Firing) -> Schedule:
    last = Verdict(firing.due, "started")
    return replace(schedule, pending=None, declined=None, last=last, last_turn=firing.turn_id)
