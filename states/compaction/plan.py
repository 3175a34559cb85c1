"""One attempt at one compaction: the request for its summary, and the event that the summary makes."""

from dataclasses import dataclass
from typing import Literal

from ports.agents import CompactionStyle
from ports.events import ContextChanged, HistoryCompacted
from ports.messages import Message, UserMessage
from ports.model import ModelRequest
from ports.usage import Usage
from states.compaction import wording
from states.compaction.clipping import clip_text, clipped
from states.compaction.cuts import boundaries, choose_cut
from states.conversation import replies_in, unanswered
from states.session import Session
from states.sizes import BYTES_PER_TOKEN, size_of, tokens_in
from states.window import history_room, is_nearly_full

# Shares of the room that the history has.
_KEPT, _CARRIED, _SUMMARY = 0.5, 0.15, 0.1
_READ = 0.85  # of the window, by the summariser, which also needs room to answer
_LEAST_WORDS, _MOST_WORDS = 100, 1500
_LONGEST_SHOWN = 16  # characters for each word asked for, beyond which a summary would crowd out the rest


def can_compact(session: Session) -> bool:
    history, requests = session.state.conversation.history, _open_requests(session)
    return not session.model.keeps_context and any(boundaries(history, requests))


def _open_requests(session: Session) -> list[UserMessage]:
    return session.turn.requests or unanswered(session.state.conversation.history)


def is_due(session: Session) -> bool:
    turn = session.turn
    asked_for = turn.settings.chore == "compact" and not turn.compactions
    return (asked_for or turn.overflowed or is_nearly_full(session)) and can_compact(session)


@dataclass(frozen=True, slots=True)
class Plan:
    request: ModelRequest
    style: CompactionStyle
    cut: int
    appends: bool
    words: int

    def outcome(self, session: Session, summary: str, usage: Usage) -> HistoryCompacted:
        conversation, turn = session.state.conversation, session.turn
        kept = conversation.history[self.cut :]
        carried = ""
        if not (standing := session.kit.scene.is_standing and session.kit.scene.has_memory):
            shown = clip_text(summary, self.words * _LONGEST_SHOWN)
            carried = f"{conversation.carried}\n\n{shown}".lstrip() if self.appends else shown
        restated = [request for request in _open_requests(session) if request not in kept]
        lead = (*wording.notice(self.style, carried), *restated)
        if not lead and kept and not isinstance(kept[0], UserMessage):
            lead = (wording.RESUMED,)
        way: Literal["append", "replace"] = "append" if self.appends else "replace"
        return HistoryCompacted(turn.id, summary, lead, len(kept), usage, carried, way if standing else None)


def make_plan(session: Session, context: ContextChanged) -> Plan:
    conversation, turn, agent = session.state.conversation, session.turn, session.kit.scene.agent
    style, history = agent.compaction if agent else CompactionStyle(), conversation.history
    sizes = [size_of(message, reasoning=session.model.counts_reasoning) for message in history]
    room = history_room(session, turn.settings.compact_at or _READ)
    readable = history_room(session, _READ)
    if turn.summary_overflows:
        readable = min(readable, sum(sizes) * style.percent / 100) / 2**turn.summary_overflows
    cuts = list(boundaries(history, _open_requests(session)))
    cut = choose_cut(cuts, sizes, percent=style.percent, most_kept=room * _KEPT, most_read=readable)

    read: list[Message] = history[:cut]
    if shortened := sum(sizes[:cut]) > readable:
        read = clipped(read, readable)
    appends = style.append_only and tokens_in(conversation.carried) < min(room * _CARRIED, 4 * _MOST_WORDS)
    words = int(max(_LEAST_WORDS, min(_MOST_WORDS, room * _SUMMARY * BYTES_PER_TOKEN / 6)))
    memory = conversation.messages[: len(conversation.messages) - len(history)]
    messages = [*memory, *read, wording.instruction(style, appends=appends, words=words)]
    # The first try is a prefix of the last request, which the provider has cached. If the model only
    # calls tools, or its signatures are refused, the next has neither.
    plain = turn.summary_failures > 0
    request = ModelRequest(
        turn.model,
        context.system,
        () if plain else context.tools,
        messages,
        len(messages) if plain or shortened else conversation.signed_from,
        session.id,
        unsent=session.resting,
        unseen_replies=conversation.unseen_replies + replies_in(history[cut:]),
    )
    return Plan(request, style, cut, appends, words)
