"""Checking a session's events that come from elsewhere, and closing what they leave open."""

import time
from collections.abc import Callable

from ports import events
from ports.errors import UsageError
from ports.messages import ToolResult
from ports.records import Record
from ports.turns import Failure
from states import fold
from states.outcome import result_of, unfinished_note
from states.projection import SessionState

_UNFINISHED = Failure(
    "imported", "it was unfinished when its session was exported, and an import runs nothing"
)
_UNANSWERED = "Interrupted, outcome unknown: the session was exported before this call had a result."


class History:
    """Passes on only events that a session could have had, in an order that it could have had them in."""

    def __init__(self, session_id: str, store: Callable[[Record, str], None]) -> None:
        self.state = SessionState()
        self._session_id, self._store = session_id, store
        self._turn_ids: set[str] = set()

    def add(self, event: events.Event, at: float, fingerprint: str | None = None) -> None:
        misplaced = UsageError(f"{event.type} of turn {event.turn_id!r} cannot follow the events before it")
        if not self._can_follow(event):
            raise misplaced
        record = Record.of(self.state.seq + 1, at, event)
        try:
            fold.apply(self.state, record)
        except (LookupError, AssertionError):
            raise misplaced from None
        self.state.conversation.messages.clear()  # the check needs none of them
        if isinstance(event, events.TurnAccepted):
            self._turn_ids.add(event.turn_id)
        self._store(record, fingerprint or "")

    def end_unfinished(self) -> tuple[str, ...]:
        """Returns the ids of the turns that it ended."""
        if not self._turn_ids:
            raise UsageError(f"session {self._session_id!r} has no turn")
        state, now = self.state, time.time()
        unfinished = [turn for turn in (state.turn, *state.queue.values()) if turn]
        if turn := state.turn:
            for call in state.open_calls:
                result = ToolResult(call.request.id, call.request.name, _UNANSWERED, is_error=True)
                self.add(events.ToolFinished(turn.id, result), now)
            if turn.delivered:
                self.add(unfinished_note(turn, "cancelled"), now)
        for turn in unfinished:
            self.add(
                events.TurnEnded(turn.id, result_of(self._session_id, turn, "cancelled", _UNFINISHED)), now
            )
        return tuple(turn.id for turn in unfinished)

    def _can_follow(self, event: events.Event) -> bool:
        """The fold trusts its input. This covers what it would take, and then go wrong on."""
        state = self.state
        is_current = state.turn is not None and state.turn.id == event.turn_id
        between_steps = is_current and not state.open_calls
        match event:
            case events.TurnAccepted():
                return event.turn_id not in self._turn_ids
            case events.TurnStarted():
                return state.turn is None
            case events.TurnEnded(result=result):
                is_own = (result.session_id, result.turn_id) == (self._session_id, event.turn_id)
                return (
                    is_own and result.status != "parked" and (between_steps or event.turn_id in state.queue)
                )
            case events.PromptDelivered() if event.accepted_as != event.turn_id:
                steer = state.queue.get(event.accepted_as)
                return between_steps and steer is not None and steer.host == event.turn_id
            case (
                events.PromptDelivered()
                | events.ModelReplied()
                | events.PlanProposed()
                | events.HistoryCompacted()
                | events.HistoryCleared()
                | events.MessageImported()
            ):
                return between_steps
            case events.ToolFinished():
                return is_current and any(
                    call.request.id == event.result.call_id for call in state.open_calls
                )
            case _:
                return is_current or isinstance(event, events.Mail)
