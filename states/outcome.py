"""A turn's result, from its state."""

from typing import Any

from msgspec import UNSET

from ports.events import NoteAdded
from ports.turns import Failure, Result, Status
from ports.usage import Usage
from states.projection import Turn
from states.requests import ENDED_UNFINISHED


def result_of(
    session_id: str, turn: Turn, status: Status, error: Failure | None = None, output: Any = UNSET
) -> Result:
    usage = turn.usage or Usage()
    return Result(
        session_id, turn.id, status, turn.text, turn.steps, usage, tuple(turn.denials), error, output
    )


def unfinished_note(turn: Turn, status: Status) -> NoteAdded:
    """Without it, the next turn would take the request as still open."""
    text = f"{ENDED_UNFINISHED} (status: {status}). Go on with it only if you are asked to."
    return NoteAdded(turn.id, "ending", text)
