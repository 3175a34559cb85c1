"""Work on the journal from a process of its own, whether or not a daemon serves it. Everything blocks.

`postgres` is the address that the config gives. With none, the journal is the home's SQLite file.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from agentd.service.requests import Id
from ports import events
from ports.archive import Imported, JournalHealth, Migrated
from ports.errors import AgentdError, Conflict, StorageError, UsageError
from ports.records import decode_event
from states.history import History

if TYPE_CHECKING:
    from adapters.journal.engine import Connection
    from adapters.journal.export_format import EventLine, SessionStart
    from adapters.journal.imports import Destination, Existing, Intake
    from adapters.journal.postgres.address import Address
    from agentd.settings import Settings


def configured_postgres(warn: Callable[[str], None]) -> "Address | None":
    """A broken config is an error only if it may name PostgreSQL, since the SQLite file is then stale."""
    from agentd.config import load_settings, may_name_postgres
    from agentd.container.journal import postgres_address

    try:
        settings = load_settings()
    except UsageError as error:
        if may_name_postgres():
            raise UsageError(
                f"{error}\nmend that, or if the journal is in SQLite, set AGENTD_CONFIG=/dev/null"
            ) from None
        warn(f"the config is broken, but names no PostgreSQL, so the journal in SQLite is used: {error}")
        return None
    return postgres_address(settings) if settings.journal.url else None


def inspect_journal(home: Path) -> JournalHealth:
    """Creates and migrates nothing. What cannot be read is reported, and not raised."""
    from adapters.journal.sqlite import offline

    return offline.inspect(home)


def back_up(home: Path, target: Path, *, force: bool, postgres: "Address | None" = None) -> int:
    """Returns the copy's size."""
    from adapters.journal.sqlite import offline

    if postgres:
        from adapters.journal.postgres.offline import dump_command

        raise UsageError(
            f"the journal is in PostgreSQL ({postgres}); back it up with:\n  {dump_command(postgres, target)}"
        )
    return offline.back_up(home, target, force=force)


def migrate(
    home: Path, settings: "Settings", source: Path | None, progress: Callable[[str], None]
) -> Migrated:
    """From that file, or the home's journal."""
    from agentd.container.journal import postgres_address
    from agentd.schedules.moving import pinned
    from agentd.service.placement import host_for

    if settings.journal.url is None or (postgres := postgres_address(settings)) is None:
        raise UsageError("set journal.url to the PostgreSQL database that the journal is to move to")
    from adapters.journal.moving import Move, Origin
    from adapters.scratchpad.store import FileScratchpads
    from adapters.spool import TailFiles

    path = (home := home.absolute()) / "journal.db"
    if source and (real := os.path.realpath(source)) != os.path.realpath(path):
        path = Path(real)
        if path.name == "journal.db" and path.with_name("journal.lock").exists():  # another home's own
            home = path.parent
    host = lru_cache(1024)(lambda cwd, agent: host_for(cwd, agent, settings.cluster))
    origin = Origin(
        path,
        home,
        lambda turn: host(turn.cwd, turn.bounds.agent),
        partial(pinned, settings.cluster),
        TailFiles(home / "output").load,
        FileScratchpads(home, settings.scratchpad).copy_to,
    )
    return Move(origin, postgres).run(progress)


def reading(home: Path, postgres: "Address | None") -> AbstractContextManager["Connection"]:
    if postgres:
        from adapters.journal.postgres import offline

        return offline.reading(postgres)
    from adapters.journal.sqlite.offline import reading_events

    return reading_events(home)


def export_sessions(
    home: Path,
    session_ids: Sequence[str] | None,
    target: Path | IO[bytes],
    *,
    force: bool = False,
    postgres: "Address | None" = None,
) -> int:
    """Those sessions, or all. Returns their number."""
    from adapters.journal.exports import exporter
    from adapters.journal.outputs import new_file

    with reading(home, postgres) as db:
        export = exporter(db, session_ids)
        if not isinstance(target, Path):
            return export(target.write)
        with new_file(target, home, force=force) as draft, draft.open("wb") as file:
            count = export(file.write)
            file.flush()
            os.fsync(file.fileno())
        return count


def import_sessions(
    home: Path, source: IO[bytes], name: str, postgres: "Address | None" = None
) -> Iterator[Imported]:
    """Yields each session once it is stored. The first fault ends it, with the file's name and line."""
    from adapters.journal.export_format import Reader
    from adapters.journal.imports import Existing, Intake

    reader = Reader(source)
    with ExitStack() as resources:
        journal = cache(lambda: resources.enter_context(_destination(home, postgres)))
        try:
            for start in reader.sessions():
                _check_id(start.session_id)
                has_journal = postgres or os.path.exists(home / "journal.db")
                if has_journal and (existing := Existing.find(journal().reader, start.session_id)):
                    yield _compare(start, reader.events(), existing)
                else:
                    with closing(Intake(journal, start)) as intake:
                        yield _take_in(start, reader.events(), intake)
        except StorageError:
            raise
        except AgentdError as error:
            raise type(error)(f"{name}, line {max(reader.line, 1)}: {error}") from None


def _destination(home: Path, postgres: "Address | None") -> AbstractContextManager["Destination"]:
    if postgres:
        from adapters.journal.postgres import offline
        from agentd.container.journal import check_nothing_left

        check_nothing_left(home, postgres, as_daemon=False)
        return offline.destination(postgres)
    from adapters.journal.sqlite.destination import destination

    return destination(home)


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
                " delete it first, or import into another journal"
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
