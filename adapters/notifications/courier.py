"""Delivers to one target. Each message has retries of its own, so none stands in another's way."""

import math

import anyio
import structlog
from msgspec.structs import replace

from adapters.notifications import firings
from adapters.notifications.backlog import Backlog, Owed, State
from adapters.notifications.messages import Message, Unreadable, is_wanted, message_for
from adapters.notifications.sending import Failure, Sender
from adapters.notifications.targets import Target
from ports.bell import Bell
from ports.clock import Clock
from ports.errors import StorageError
from ports.journal import Journal, Outcome
from ports.notifications import LONGEST_DELAY

log = structlog.get_logger()

POLL = 0.5  # seconds; another process's outcomes ring no bell
_MOST_OWED = 200  # further outcomes wait in the journal
_MOST_REFUSALS = 3
_CLAIM_MARGIN = 3  # seconds beyond the timeout
_WORTH_WAITING = 2.5  # seconds until a retry, for a process that is about to exit


class Courier:
    def __init__(
        self, target: Target, journal: Journal, clock: Clock, after: int, *, as_daemon: bool, door: str | None
    ) -> None:
        """`after` is where to start if the target is new."""
        self.target, self.scope = target, anyio.CancelScope()
        self._journal, self._clock, self._seen, self._as_daemon = journal, clock, after, as_daemon
        self._backlog, self._door = Backlog(journal.shelf, target.table.name), door
        self._bell, self._finishing, self._with_retries = Bell(), False, False

    async def enrol(self) -> None:
        await self._backlog.open(self._seen, by_daemon=self._as_daemon, door=self._door)

    def finish(self, seconds: float, *, with_retries: bool) -> None:
        """Have `run` deliver what it can in that time, and return."""
        self._finishing, self._with_retries = True, with_retries
        self.scope.deadline = anyio.current_time() + seconds
        self._bell.ring()

    async def run(self) -> None:
        with self.scope:
            while True:
                finishing = self._finishing
                wait = await self._step_or_pause()
                if finishing and wait > (_WORTH_WAITING if self._with_retries else 0):
                    return
                await self._bell.wait(min(wait, POLL))

    async def undelivered(self) -> int:
        state = await self._backlog.state()
        return sum(not owed.sending for owed in state.owed) if state else 0

    async def _step_or_pause(self) -> float:
        try:
            return await self._step()
        except Exception as error:  # whatever it is, it must not end the turns beside it
            trace = None if isinstance(error, StorageError) else error
            log.error("cannot send notifications", target=self._name, error=str(error), exc_info=trace)
            await self._bell.wait(0 if self._finishing else 10 * POLL)
            return math.inf

    async def _step(self) -> float:
        """Returns the seconds until there is more to do."""
        state, sender = await self._backlog.state(), self.target.sender
        if state is None:
            await self.enrol()
            return 0
        self._seen = state.after
        if await self._take_in_outcomes(state) or await self._take_in_firings(state):
            return 0
        if sender is None or not state.owed:
            return math.inf
        now = self._clock.now()
        # No wait is longer than the cap, unless the clock was set back.
        if due := [owed for owed in state.owed if not 0 < owed.due - now <= LONGEST_DELAY + 1]:
            await self._attempt(min(due, key=lambda owed: (owed.attempts, owed.n)), sender)
            return 0
        return min(POLL / 5 if owed.sending else owed.due - now for owed in state.owed)

    async def _take_in_outcomes(self, state: State) -> bool:
        room = _MOST_OWED - len(state.owed)
        outcomes = await self._journal.outcomes(state.after, room) if room > 0 else []
        if outcomes:
            now = self._clock.now()
            wanted = [Owed(one.n, now, now) for one in outcomes if await self._is_wanted(one)]
            await self._backlog.take_in(state, outcomes[-1].n, state.firings, wanted)
        return bool(outcomes)

    async def _take_in_firings(self, state: State) -> bool:
        """One at a time."""
        now, table = self._clock.now(), self.target.table
        refused = await firings.on_shelf(self._journal.shelf) if len(state.owed) < _MOST_OWED else {}
        if (new := next((one for one in refused if one not in state.firings), None)) is None:
            return False
        firing, taken = refused[new], (*(one for one in state.firings if one in refused), new)
        owed = Owed(state.after, now, firings.due(firing), firing=firing)
        await self._backlog.take_in(
            state, state.after, taken, [owed] if firings.is_wanted(firing, table, now) else []
        )
        return True

    async def _is_wanted(self, outcome: Outcome) -> bool:
        try:
            return await is_wanted(self._journal, outcome, self.target.table)
        except (Unreadable, ValueError) as error:
            log.error("notification dropped", target=self._name, reason=str(error))
            return False

    async def _attempt(self, owed: Owed, sender: Sender) -> None:
        lapses = self._clock.now() + self.target.table.timeout + _CLAIM_MARGIN
        claim = replace(owed, due=lapses, attempts=owed.attempts + 1, sending=True)
        with anyio.CancelScope(shield=True):
            if not await self._backlog.exchange(owed, claim):
                return
        then: Owed | None = replace(claim, due=owed.due, sending=False)  # if this process stops meanwhile
        try:
            failure = await self._send(owed, sender)
            then = self._after_failure(claim, failure) if failure else None
        finally:
            with anyio.CancelScope(shield=True):
                await self._backlog.exchange(claim, then)

    async def _send(self, owed: Owed, sender: Sender) -> Failure | None:
        try:
            message = await self._message(owed)
            return await sender.send(message.id, message.body, self._clock.now()) if message else None
        except StorageError as error:
            return Failure(str(error))
        except Exception as error:
            return Failure(f"cannot be put together or sent ({type(error).__name__})", refused=True)

    async def _message(self, owed: Owed) -> Message | None:
        if owed.firing:
            return await firings.message_for(self._journal, owed.firing, self.target.table)
        return await message_for(self._journal, owed.n, self.target.table)

    def _after_failure(self, claim: Owed, failure: Failure) -> Owed | None:
        table, now, refusals = self.target.table, self._clock.now(), claim.refusals + failure.refused
        facts = {"target": self._name, "reason": failure.reason, "attempts": claim.attempts}
        if refusals >= _MOST_REFUSALS or now - claim.since >= table.retry_for:
            log.error("notification dropped", **facts)
            return None
        backoff = table.retry_delay * 2 ** min(claim.attempts - 1, 32)
        delay = min(max(backoff, failure.retry_after), LONGEST_DELAY)
        # A long outage is a warning at attempts 1, 2, 4, 8 and so on.
        say = log.warning if claim.attempts.bit_count() == 1 else log.debug
        say("notification failed", **facts, retry_in=delay)
        return replace(claim, due=now + delay, refusals=refusals, sending=False)

    @property
    def _name(self) -> str:
        return self.target.table.name
