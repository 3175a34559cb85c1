"""The part of the fold that keeps agentd's hidden notes to the model."""

import re

from msgspec.structs import replace

from ports import events
from ports.messages import Text, UserMessage
from ports.reminders import Said
from states.conversation import is_note
from states.projection import SessionState, Turn

_OUR_TAG = re.compile(r"<(?=/?system-reminder)", re.IGNORECASE)


def forget_notes(state: SessionState) -> None:
    in_sight = list(filter(is_note, state.conversation.messages))
    for source, said in state.last_said.items():
        state.last_said[source] = replace(said, forgotten=_as_note(said.text) not in in_sight)


def remember_said(state: SessionState, turn: Turn, note: events.NoteAdded) -> None:
    last = state.last_said.get(note.source)
    times = last.times_in_turn + 1 if last and last.turn_id == turn.id else 1
    state.last_said[note.source] = Said(note.text, turn.id, state.steps, turn.settings.mode, times)


def _as_note(text: str) -> UserMessage:
    text = _OUR_TAG.sub("&lt;", text)  # a note may quote a command's output
    return UserMessage((Text(f"<system-reminder>\n{text}\n</system-reminder>"),), hidden=True)


def add_note(state: SessionState, text: str) -> None:
    note = _as_note(text)
    # Providers refuse anything between a call and its result.
    if state.open_calls:
        state.held.append(note)
    else:
        state.conversation.add(note)
