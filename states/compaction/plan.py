"""One attempt at one compaction: the request for its summary, and the event that the summary makes."""

from typing import Literal

from msgspec import Struct

from ports.agents import CompactionStyle
from ports.events import ContextChanged, HistoryCompacted
from ports.messages import Message, UserMessage
from ports.model import ModelRequest
from ports.usage import Usage
from states.compaction import wording
from states.compaction.clipping import clip_text, clipped
from states.compaction.cuts import choose_cut
from states.compaction.scope import Scope, scope_of
from states.conversation import replies_in
from states.session import Session
from states.sizes import BYTES_PER_TOKEN, tokens_in
from states.window import history_room, memory_room

# Shares of the room that the history has.
_KEPT, _CARRIED, _SUMMARY = 0.5, 0.15, 0.1
_MEMORY = 0.6  # of the memory's room
_READ = 0.85  # of the window, by the summariser, which also needs room to answer
_LEAST_WORDS, _MOST_WORDS = 100, 1500
_LONGEST_SHOWN = 16  # characters for each word asked for, beyond which a summary would crowd out the rest


class Plan(Struct, frozen=True):
    request: ModelRequest
    style: CompactionStyle
    scope: Scope
    cut: int
    appends: bool
    words: int

    def outcome(self, session: Session, summary: str, usage: Usage) -> HistoryCompacted:
        kept, to_memory = self.scope.history[self.cut :], _uses_memory(session)
        notes = summary if to_memory else clip_text(summary, self.words * _LONGEST_SHOWN)
        if self.appends:
            notes = f"{session.state.conversation.carried}\n\n{notes}".lstrip()
        restated = [request for request in self.scope.requests if request not in kept]
        lead = (*wording.notice(self.style, "" if to_memory else notes), *restated)
        if not lead and kept and not isinstance(kept[0], UserMessage):
            lead = (wording.RESUMED,)
        way: Literal["append", "replace"] = "append" if self.style.append_only else "replace"
        return HistoryCompacted(
            session.turn.id, summary, lead, len(kept), usage, notes, way if to_memory else None
        )


def style_of(session: Session) -> CompactionStyle:
    agent = session.kit.scene.agent
    return agent.compaction if agent else CompactionStyle()


def _uses_memory(session: Session) -> bool:
    return session.kit.scene.is_standing and session.kit.scene.has_memory


def _earlier_notes_stay(session: Session, room: float) -> bool:
    """If not, the summary must take them in: they have grown too long, or are about to slip out of sight."""
    conversation = session.state.conversation
    if _uses_memory(session) and len((conversation.memory or "").encode()) > memory_room(session) * _MEMORY:
        return False
    return style_of(session).append_only and tokens_in(conversation.carried) < min(
        room * _CARRIED, 4 * _MOST_WORDS
    )


def make_plan(session: Session, context: ContextChanged) -> Plan:
    conversation, turn, style = session.state.conversation, session.turn, style_of(session)
    scope = scope_of(session, overflowed=turn.overflowed)
    history, sizes = scope.history, scope.sizes
    room = history_room(session, turn.settings.compact_at or _READ)
    readable = history_room(session, _READ)
    if turn.summary_overflows:
        readable = min(readable, sum(sizes) * style.percent / 100) / 2**turn.summary_overflows
    cut = choose_cut(scope.cuts, sizes, percent=style.percent, most_kept=room * _KEPT, most_read=readable)

    read: list[Message] = history[:cut]
    if shortened := sum(sizes[:cut]) > readable:
        read = clipped(read, readable)
    appends = _earlier_notes_stay(session, room)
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
    return Plan(request, style, scope, cut, appends, words)
