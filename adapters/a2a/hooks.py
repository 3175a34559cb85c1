"""Where a turn picks its session's remote tasks up, and where it waits for them."""

from contextlib import suppress

import anyio

from adapters.a2a.dispatcher import Dispatcher
from adapters.a2a.roster import Roster
from adapters.common.lingering import RESERVED_SHARE, is_steered, spare_seconds
from ports import events
from ports.hooks import Moment
from ports.journal import Journal

_CATCH_UP_SECONDS = 10
_RECHECK_SECONDS = 0.25  # another process may be the one that follows a task


class PendingTasks:
    name = "a2a"

    def __init__(self, journal: Journal, dispatcher: Dispatcher, roster: Roster) -> None:
        self._journal, self._dispatcher, self._roster = journal, dispatcher, roster
        self._waited: dict[str, float] = {}  # by running turn
        self._with_news: set[str] = set()  # the sessions with a notice that the model has not seen

    def observe(self, session_id: str, event: events.Event) -> None:
        match event:
            case events.NoticePosted():
                self._with_news.add(session_id)
            case events.NoticesDelivered() | events.TurnStarted() | events.TurnResumed():
                self._with_news.discard(session_id)
            case events.TurnEnded() | events.TurnParked() | events.TurnWaiting() | events.TurnSuspended():
                self._with_news.discard(session_id)
                self._waited.pop(event.turn_id, None)

    async def fire(self, moment: Moment) -> None:
        with suppress(OSError):  # a sweep logs it, and the answer stands
            if moment.point == "pre_session":
                with anyio.move_on_after(min(_CATCH_UP_SECONDS, moment.seconds_left * RESERVED_SHARE)):
                    await self._dispatcher.catch_up(moment.session_id)
            elif await self._is_awaiting(moment):
                await self._wait(moment)

    async def _wait(self, moment: Moment) -> None:
        """Until the first notice, which may be a question. It makes the turn take another step."""
        session_id, began, waited = (
            moment.session_id,
            anyio.current_time(),
            self._waited.get(moment.turn_id, 0),
        )
        patience = min(self._roster.settings.wait_at_end - waited, spare_seconds(moment))
        with anyio.move_on_after(patience), self._journal.watch(session_id) as changed:
            while await self._is_awaiting(moment) or await self._journal.has_mail(session_id):
                if await is_steered(self._journal, moment) or session_id in self._with_news:
                    break
                await changed.wait(_RECHECK_SECONDS)
        self._waited[moment.turn_id] = waited + anyio.current_time() - began

    async def _is_awaiting(self, moment: Moment) -> bool:
        pending = await self._dispatcher.pick_up(moment.session_id)
        return any(task.turn_id == moment.turn_id and self._roster.peer_of(task) for task in pending)
