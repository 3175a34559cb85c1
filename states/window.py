"""How full the model's window is, and how much each part of a request may take."""

import math

from states.session import Session
from states.sizes import BYTES_PER_TOKEN, tokens_in

_LEAST_RESULT, _LARGEST_RESULT = 2_000, 60_000  # bytes
LARGEST_MEMORY = 100_000


def window(session: Session) -> int | None:
    """In tokens: what is known of the model, or what an overflow has shown."""
    if session.model.keeps_context:
        return None
    return min(filter(None, (session.model.context_window, session.turn.ceiling)), default=None)


def history_size(session: Session) -> int:
    conversation = session.state.conversation
    return conversation.size - (0 if session.model.counts_reasoning else conversation.reasoning)


def fixed_size(session: Session) -> int:
    """Of what every request carries ahead of the history."""
    return session.kit.size + tokens_in(session.state.conversation.memory or "")


def history_room(session: Session, share: float) -> float:
    """How much history fits in that share of the window."""
    fixed, rooms = fixed_size(session), [math.inf]
    if (stated := session.model.context_window) and not session.model.keeps_context:
        # The floor is for a figure that was meant for the history alone. If it was not, an overflow tells.
        rooms.append(max(stated * share - fixed, stated * share / 2))
    if ceiling := session.turn.ceiling:
        rooms.append(max(ceiling * share - fixed, (ceiling - fixed) * share / 2, 1))
    return min(rooms)


def is_nearly_full(session: Session) -> bool:
    share, conversation = session.turn.settings.compact_at, session.state.conversation
    if share is None or conversation.size < session.turn.excused_below:
        return False
    room, estimated = history_room(session, share), history_size(session)
    counted = conversation.size + conversation.overhead - fixed_size(session)
    # However much the provider counts, summarising a short history would gain nothing.
    return estimated >= room or (counted >= room and estimated >= room / 4)


def result_room(session: Session) -> int:
    return result_room_in(window(session), len(session.state.batch) or 1)


def result_room_in(whole: int | None, calls: int) -> int:
    """In bytes, for one tool's result: an eighth of the window, and a third for its whole batch."""
    room = _share_in_bytes(whole, 8, _LARGEST_RESULT)
    of_batch = room if whole is None else whole * BYTES_PER_TOKEN // (3 * calls)
    return max(_LEAST_RESULT, min(room, of_batch))


def memory_room(session: Session) -> int:
    return max(_LEAST_RESULT, _share_in_bytes(window(session), 6, LARGEST_MEMORY))


def _share_in_bytes(whole: int | None, parts: int, most: int) -> int:
    return most if whole is None else min(most, whole * BYTES_PER_TOKEN // parts)
