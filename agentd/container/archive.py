"""Work on the journal from a process of its own, whether or not a daemon serves it. Everything blocks."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from agentd.service.requests import Id
from ports import events
from ports.archive import Imported, JournalHealth
from ports.errors import AgentdError, Conflict, StorageError, UsageError
from ports.messages import ToolResult
from ports.records import Record, decode_event
from ports.turns import Failure
from states import fold
from states.outcome import result_of
from states.projection import SessionState

if TYPE_CHECKING:
    from adapters.journal.export_format import EventLine, SessionStart
    from adapters.journal.imports import Existing, Intake

_UNFINISHED = Failure(
    "imported", "it was unfinished when its session was exported, and an import runs nothing"
)
_UNANSWERED = "Interrupted, outcome unknown: the session was exported before this call had a result."
_ENDING = "That request ended unfinished (status: cancelled). Go on with it only if you are asked to."


def inspect_journal(home: Path) -> JournalHealth:
    """Creates and migrates nothing. What cannot be read is reported, and not raised."""
    from adapters.journal import offline

    return offline.inspect(home)


def back_up(home: Path, target: Path, *, force: bool) -> int:
    """Returns the copy's size."""
    from adapters.journal import offline

    return offline.back_up(home, target, force=force)


def export_sessions(
    home: Path, session_ids: Sequence[str] | None, target: Path | IO[bytes], *, force: bool = False
) -> int:
    """Those sessions, or all. Returns their number."""
    from adapters.journal.exports import exporting
    from adapters.journal.outputs import new_file

    with exporting(home, session_ids) as export:
        if not isinstance(target, Path):
            return export(target.write)
        with new_file(target, home, force=force) as partial, partial.open("wb") as file:
            count = export(file.write)
            file.flush()
            os.fsync(file.fileno())
        return count


def import_sessions(home: Path, source: IO[bytes], name: str) -> Iterator[Imported]:
    """Yields each session once it is stored. The first fault ends it, with the file's name and line."""
    from adapters.journal.export_format import Reader
    from adapters.journal.imports import Existing, Intake
    from adapters.journal.opening import open_home

    reader = Reader(source)
    with ExitStack() as resources:
        journal = cache(lambda: open_home(resources, home, as_daemon=False))
        try:
            for start in reader.sessions():
                _check_id(start.session_id)
                has_journal = os.path.exists(home / "journal.db")
                if has_journal and (existing := Existing.find(journal().reader, start.session_id)):
                    yield _compare(start, reader.events(), existing)
                else:
                    with closing(Intake(journal, start)) as intake:
                        yield _take_in(start, reader.events(), intake)
        except StorageError:
            raise
        except sqlite3.Error as error:
            raise StorageError(f"cannot read the journal in {home}: {error}") from error
        except AgentdError as error:
            raise type(error)(f"{name}, line {max(reader.line, 1)}: {error}") from None


def _take_in(start: "SessionStart", lines: Iterator["EventLine"], intake: "Intake") -> Imported:
    history = _History(start.session_id, intake.add)
    for line in lines:
        history.add(_event_of(line), line.at, line.fingerprint)
    count, closed = history.state.seq, history.end_unfinished()
    intake.finish()
    return Imported(start.session_id, count, already_here=False, closed_turns=closed)


def _compare(start: "SessionStart", lines: Iterator["EventLine"], existing: "Existing") -> Imported:
    """It is the same session if all that the file tells of has happened here too."""
    history = _History(start.session_id, lambda record, fingerprint: None)
    for line in lines:
        history.add(event := _event_of(line), line.at, line.fingerprint)
        if line.waiting:
            same = not isinstance(event, events.TurnAccepted) or existing.has_turn(event.turn_id)
        else:
            same = (stored := existing.event(line.seq)) is not None and _disarmed(stored) == event
        if not same:
            raise Conflict(
                f"session {start.session_id!r} exists here with another history;"
                " delete it first, or import into another AGENTD_HOME"
            )
    history.end_unfinished()
    return Imported(start.session_id, history.state.seq, already_here=True)


def _event_of(line: "EventLine") -> events.Event:
    try:
        return _disarmed(decode_event(line.type, line.version, bytes(line.data)))
    except (StorageError, ValueError, RecursionError) as error:
        raise UsageError(str(error)) from None


def _disarmed(event: events.Event) -> events.Event:
    """What a person allowed for the session elsewhere is not allowed here."""
    return replace(event, scope="once") if isinstance(event, events.ApprovalDecided) else event


def _check_id(text: str) -> None:
    try:
        msgspec.convert(text, Id)
    except msgspec.ValidationError:
        raise UsageError(f"{text[:40]!r} is not an id, which has 1 to 200 printable characters") from None


class _History:
    """Passes on only events that a session could have had, in an order that it could have had them in."""

    def __init__(self, session_id: str, store: Callable[[Record, str], None]) -> None:
        self.state = SessionState()
        self._session_id, self._store = session_id, store
        self._turn_ids: set[str] = set()

    def add(self, event: events.Event, at: float, fingerprint: str | None = None) -> None:
        if isinstance(event, events.TurnAccepted):
            _check_id(event.turn_id)
            if fingerprint is None:
                raise UsageError("turn.accepted lacks its fingerprint")
        misplaced = UsageError(f"{event.type} of turn {event.turn_id!r} cannot follow the events before it")
        if not self._can_follow(event):
            raise misplaced
        record = Record.of(self.state.seq + 1, at, event)
        try:
            fold.apply(self.state, record)
        except (LookupError, AssertionError):
            raise misplaced from None
        self.state.messages.clear()  # the check needs none of them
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
                self.add(events.NoteAdded(turn.id, "ending", _ENDING), now)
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
            case events.PromptDelivered() | events.ModelReplied() | events.PlanProposed():
                return between_steps
            case events.ToolFinished():
                return is_current and any(
                    call.request.id == event.result.call_id for call in state.open_calls
                )
            case _:
                return is_current or isinstance(event, events.Mail)
