"""Work on the journal from a process of its own, whether or not a daemon serves it. Everything blocks."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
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
from ports.records import decode_event
from states.history import History

if TYPE_CHECKING:
    from adapters.journal.export_format import EventLine, SessionStart
    from adapters.journal.imports import Existing, Intake


def inspect_journal(home: Path) -> JournalHealth:
    """Creates and migrates nothing. What cannot be read is reported, and not raised."""
    from adapters.journal.sqlite import offline

    return offline.inspect(home)


def back_up(home: Path, target: Path, *, force: bool) -> int:
    """Returns the copy's size."""
    from adapters.journal.sqlite import offline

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
    from adapters.journal.sqlite.opening import open_home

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
    history = History(start.session_id, intake.add)
    for line in lines:
        history.add(_event_of(line), line.at, line.fingerprint)
    count, closed = history.state.seq, history.end_unfinished()
    intake.finish()
    return Imported(start.session_id, count, already_here=False, closed_turns=closed)


def _compare(start: "SessionStart", lines: Iterator["EventLine"], existing: "Existing") -> Imported:
    """It is the same session if all that the file tells of has happened here too."""
    history = History(start.session_id, lambda record, fingerprint: None)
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
        event = decode_event(line.type, line.version, bytes(line.data))
    except (StorageError, ValueError, RecursionError) as error:
        raise UsageError(str(error)) from None
    if isinstance(event, events.TurnAccepted):
        _check_id(event.turn_id)
        if line.fingerprint is None:
            raise UsageError("turn.accepted lacks its fingerprint")
    return _disarmed(event)


def _disarmed(event: events.Event) -> events.Event:
    """What a person allowed for the session elsewhere is not allowed here."""
    return replace(event, scope="once") if isinstance(event, events.ApprovalDecided) else event


def _check_id(text: str) -> None:
    try:
        msgspec.convert(text, Id)
    except msgspec.ValidationError:
        raise UsageError(f"{text[:40]!r} is not an id, which has 1 to 200 printable characters") from None
