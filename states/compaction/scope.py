"""Whether to compact, and what may be."""

from msgspec import Struct

from ports.messages import Message, ToolResults, UserMessage
from states.compaction.cuts import boundaries
from states.conversation import is_visible
from states.requests import unanswered
from states.session import Session
from states.sizes import size_of
from states.window import history_room, is_nearly_full

_LEAST_GAIN = 1 / 4  # of the history's room, for a compaction that nothing forces
_LEAST_GAIN_ON_OVERFLOW = 1 / 20  # of the history
_RESTATED_STEERS = 3


class Scope(Struct, frozen=True):
    history: list[Message]
    sizes: list[int]
    requests: list[UserMessage]  # that stay, word for word
    cuts: list[int]

    @property
    def most_gained(self) -> int:
        last = self.cuts[-1] if self.cuts else 0
        return sum(
            size
            for one, size in zip(self.history[:last], self.sizes, strict=False)
            if one not in self.requests
        )


def scope_of(session: Session, *, overflowed: bool) -> Scope:
    history = session.state.conversation.history
    requests = _open_requests(session, history)
    cuts = list(boundaries(history, requests))
    # Results that the model has yet to see would only be asked for again.
    if not overflowed and isinstance(next(filter(is_visible, reversed(history)), None), ToolResults):
        cuts = [cut for cut in cuts if cut < len(history)]
    sizes = [size_of(message, reasoning=session.model.counts_reasoning) for message in history]
    return Scope(history, sizes, requests, cuts)


def is_due(session: Session) -> bool:
    turn = session.turn
    if turn.overflowed:
        return can_make_room(session)
    if turn.settings.chore == "compact" and not turn.compactions:
        return bool(scope_of(session, overflowed=False).cuts)
    if not is_nearly_full(session):
        return False
    gained, room = (
        scope_of(session, overflowed=False).most_gained,
        history_room(session, turn.settings.compact_at or 1),
    )
    return gained > 0 and gained >= min(room, session.state.conversation.size) * _LEAST_GAIN


def can_make_room(session: Session) -> bool:
    """After an overflow. It cannot if the open request is nearly all there is."""
    if session.model.keeps_context:
        return False
    scope = scope_of(session, overflowed=True)
    return bool(scope.cuts) and scope.most_gained >= sum(scope.sizes) * _LEAST_GAIN_ON_OVERFLOW


def _open_requests(session: Session, history: list[Message]) -> list[UserMessage]:
    """Of several messages that came together, the oldest may be summarised if they cannot all fit."""
    turn = session.turn
    requests, room = list(turn.requests or unanswered(history)), history_room(session, 1)
    total = sum(map(size_of, requests))
    while len(requests) > 1 and total > room:
        total -= size_of(requests.pop(0))
    return requests + turn.steered[-_RESTATED_STEERS:]
