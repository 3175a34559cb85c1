"""Moving a SQLite journal into PostgreSQL. Everything here blocks.

No commit spans the two. So the home gets a note before the copy is committed, and the copy has a receipt in
it. Whenever this dies, at most one of them can be served, and running it again finds out which.
"""

import hashlib
import secrets
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import msgspec
import psycopg
from msgspec import Struct
from msgspec.structs import replace

from adapters.journal import queries
from adapters.journal.mail import as_text
from adapters.journal.postgres import offline, schema
from adapters.journal.postgres.address import Address, is_outage
from adapters.journal.postgres.connection import PostgresConnection
from adapters.journal.postgres.loading import Load, SoleConnection
from adapters.journal.postgres.presence import new_identity
from adapters.journal.sqlite import forwarding, source
from adapters.journal.sqlite.grants import GrantFiles
from adapters.journal.sqlite.offline import require_file
from ports.archive import Migrated
from ports.blobs import Blobs
from ports.errors import Conflict, StorageError, UsageError
from ports.turns import TurnSettings

_RECEIPTS = "migration"  # their kind on the shelf


class Origin(Struct, frozen=True):
    """A journal, and what its home keeps in files that PostgreSQL keeps in tables."""

    path: Path  # a backup, unless it is the home's journal.db
    home: Path
    host_of: Callable[[TurnSettings], str | None]  # the only one that can run the turn
    placed: Callable[[str, bytes], bytes]  # an item of the shelf, by its kind, with its host filled in
    output_of: Callable[[str], str]  # so far, by a call's id
    copy_scratchpad: Callable[[Blobs, str], int]  # by a session's id


class Move:
    def __init__(self, origin: Origin, address: Address) -> None:
        self._origin, self._path, self._home, self._address = origin, origin.path, origin.home, address
        self._is_live = origin.path == origin.home / "journal.db"
        self._grants = GrantFiles(self._home / "grants", 0)
        self._identity = new_identity(address.schema)
        self._pinned: list[str] = []
        self._ungranted: list[str] = []

    def run(self, progress: Callable[[str], None]) -> Migrated:
        try:
            if not (self._is_live and forwarding.read(self._home)):
                require_file(self._path)
            with (
                source.alone_in(self._home) if self._is_live else nullcontext(),
                offline.connected(self._address, self._identity, "fill", SoleConnection) as db,
            ):
                note = self._note()
                done = self._receipt(db, note) or self._transfer(db, note, progress)
                if self._is_live:
                    forwarding.write(self._home, replace(note, confirmed=True))
                    # The copy erases them as their turns end, and nothing would erase these.
                    self._grants.sweep(lambda process: False, set)
                return done
        except OSError as error:
            raise StorageError(
                f"cannot use {error.filename or self._home}: {error.strerror}; mend that, and run this again"
            ) from error

    def _note(self) -> forwarding.Note:
        if self._is_live:
            return forwarding.read(self._home) or forwarding.Note(secrets.token_hex(16), str(self._address))
        with self._path.open("rb") as file:
            return forwarding.Note(hashlib.file_digest(file, "sha256").hexdigest(), str(self._address))

    def _receipt(self, db: PostgresConnection, note: forwarding.Note) -> Migrated | None:
        if schema.version_of(db, self._address):
            query = "SELECT data FROM shelf WHERE kind = ? AND key = ?"
            for (data,) in db.execute(query, (_RECEIPTS, note.id)).fetchall():
                return replace(msgspec.json.decode(data, type=Migrated), already_done=True)
        if note.confirmed or note.to != str(self._address):
            raise Conflict(
                f"{self._path} {'has' if note.confirmed else 'may have'} moved to PostgreSQL ({note.to}), but"
                f" is not in {self._address}; check journal.url. To copy it again, so that turns may repeat"
                f" what they did since, delete {self._home / forwarding.NAME}"
            )
        return None

    def _transfer(
        self, db: PostgresConnection, note: forwarding.Note, progress: Callable[[str], None]
    ) -> Migrated:
        load = Load(db, self._address)
        with source.opened(self._path) as old:
            offline.take_time(db)
            schema.prepare(db, self._address, self._identity.space)
            load.begin(self._identity.space)
            progress(f"copying {self._path} to PostgreSQL ({self._address})")
            for table in old.tables():
                adapt = {"turns": self._turns, "shelf": self._shelf}.get(table)
                load.copy(table, old.columns(table), adapt(old) if adapt else old.rows(table))
            load.copy("grants", ("name", "data"), self._granted(old))
            load.copy("tails", ("call", "turn", "data"), self._outputs(old))
            sessions = old.db.execute("SELECT id FROM sessions")
            entries = sum(self._origin.copy_scratchpad(load.blobs, one) for (one,) in sessions)
            load.number_after(old.last_numbers())
            [(unfinished,)] = old.db.execute("SELECT count(*) FROM turns WHERE open")
        progress("reading it back")
        done = Migrated(
            str(self._path),
            str(self._address),
            load.verify(),
            entries,
            unfinished,
            tuple(self._pinned),
            tuple(self._ungranted),
            load.nuls,
            fenced=self._is_live,
        )
        db.execute("INSERT INTO shelf VALUES (?, ?, ?)", (_RECEIPTS, note.id, msgspec.json.encode(done)))
        self._commit(db, note)
        return done

    def _commit(self, db: PostgresConnection, note: forwarding.Note) -> None:
        if self._is_live:
            forwarding.write(self._home, note)
        try:
            db.raw.commit()
        except psycopg.Error as error:
            if is_outage(error):
                failure = self._address.failure("confirm the move of", error)
                raise StorageError(f"{failure}; run `agentd migrate` again") from error
            if self._is_live:
                with suppress(OSError):
                    forwarding.remove(self._home)
            raise

    def _turns(self, old: source.Source) -> Iterator[tuple[Any, ...]]:
        """Pinned as if this host had accepted them. Those that have ended show where a session goes on."""
        columns = old.columns("turns")
        for stored in old.rows("turns"):
            row = dict(zip(columns, stored, strict=True))
            try:
                host = self._origin.host_of(msgspec.json.decode(row["settings"], type=TurnSettings))
            except (msgspec.DecodeError, TypeError) as error:
                raise StorageError(f"the settings of turn {row['id']} are damaged: {error}") from error
            if host:
                row["settings"] = as_text({**msgspec.json.decode(row["settings"]), "pinned_to": host})
                if row["open"]:
                    self._pinned.append(row["id"])
            yield tuple(row.values())

    def _shelf(self, old: source.Source) -> Iterator[tuple[Any, ...]]:
        return ((kind, key, self._origin.placed(kind, data)) for kind, key, data in old.rows("shelf"))

    def _outputs(self, old: source.Source) -> Iterator[tuple[str, str, bytes]]:
        for call_id, turn_id in old.started_calls():
            if text := self._origin.output_of(call_id):
                yield call_id, turn_id, text.encode()

    def _granted(self, old: source.Source) -> Iterator[tuple[str, str]]:
        for name in sorted(queries.grants_in_use(old.db)):
            if name != Path(name).name:
                raise UsageError(
                    f"{self._path} names granted values outside the home; agentd did not write it"
                )
            try:
                yield name, as_text(self._grants.load(name))
            except StorageError as error:
                if not isinstance(error.__cause__, FileNotFoundError):
                    raise
                turns = old.db.execute("SELECT id FROM turns WHERE open AND grants = ?", (name,))
                self._ungranted += (turn_id for (turn_id,) in turns)
