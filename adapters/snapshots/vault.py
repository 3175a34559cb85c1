"""The snapshots on disk: one SQLite file, in which equal content is stored once. This blocks."""

import os
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from adapters.snapshots.entries import MB, Manifest
from ports.errors import StorageError
from ports.snapshots import Snapshot, SnapshotSettings

FORMAT_VERSION = 1  # of the tables and of the manifests in them
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS snapshots (
    n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, session TEXT, root TEXT NOT NULL, at REAL NOT NULL,
    problem TEXT,  -- if there is one, the rest is NULL
    digests BLOB,  -- those that the manifest names, joined
    manifest BLOB
);
CREATE TABLE IF NOT EXISTS contents (digest BLOB NOT NULL UNIQUE, data BLOB NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
"""
_DESCRIBED = "SELECT id, session, root, at, problem FROM snapshots"
_DIGEST = 32  # bytes
_MOST_REASONS = 10_000  # rows that only say why there is no snapshot
_PRUNED_TO = 0.9  # of a bound, since looking for unused content is too slow to do for every snapshot


@contextmanager
def open_vault(path: Path) -> Iterator["Vault"]:
    """What is not committed is rolled back. Raises StorageError."""
    try:
        os.close(os.open(path, os.O_CREAT | os.O_RDONLY, 0o600))
        with closing(sqlite3.connect(path)) as db:
            [(version,)] = db.execute("PRAGMA user_version")
            if version > FORMAT_VERSION:
                raise StorageError(
                    f"{path} has format version {version}, newer than this agentd's {FORMAT_VERSION};"
                    " upgrade agentd"
                )
            if not version:
                db.executescript(_SCHEMA)
            db.execute("PRAGMA secure_delete = ON")
            yield Vault(db)
    except (sqlite3.Error, zlib.error, msgspec.DecodeError, OSError) as error:
        raise StorageError(f"cannot use the snapshots in {path}: {error}") from None


class Vault:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self.commit = db, db.commit

    def find(self, snapshot_id: str) -> Snapshot | None:
        row = self._db.execute(f"{_DESCRIBED} WHERE id = ?", (snapshot_id,)).fetchone()
        return _snapshot(*row) if row else None

    def listing(self, root: str) -> list[Snapshot]:
        rows = self._db.execute(f"{_DESCRIBED} WHERE root = ? ORDER BY n DESC LIMIT 1000", (root,))
        return [_snapshot(*row) for row in rows]

    def manifest(self, snapshot_id: str) -> Manifest:
        return _decoded(self._one("SELECT manifest FROM snapshots WHERE id = ?", snapshot_id))

    def latest(self, root: str) -> Manifest | None:
        """Of the turns' snapshots of that directory."""
        whole = "root = ? AND session IS NOT NULL AND problem IS NULL"
        data = self._one(f"SELECT manifest FROM snapshots WHERE {whole} ORDER BY n DESC LIMIT 1", root)
        return _decoded(data) if data else None

    def content(self, digest: bytes) -> bytes:
        return zlib.decompress(self._one("SELECT data FROM contents WHERE digest = ?", digest) or b"")

    def keep(self, digest: bytes, content: bytes) -> None:
        if not self._one("SELECT 1 FROM contents WHERE digest = ?", digest):
            self._db.execute("INSERT INTO contents VALUES (?, ?)", (digest, zlib.compress(content, 1)))

    def add(self, snapshot_id: str, session_id: str | None, root: str, taken: Manifest | str) -> None:
        """A text says why none could be taken."""
        rest: tuple[object, ...] = (taken, None, None)
        if isinstance(taken, Manifest):
            digests = {entry.content for entry in taken.entries.values() if entry.kind == "file"}
            rest = (None, b"".join(digests), zlib.compress(msgspec.msgpack.encode(taken), 1))
        row = (snapshot_id, session_id, root, time.time(), *rest)
        self._db.execute("INSERT INTO snapshots VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row)

    def forget(self, session_id: str) -> None:
        if self._db.execute("DELETE FROM snapshots WHERE session = ?", (session_id,)).rowcount:
            self._drop_unused()

    def prune(self, settings: SnapshotSettings) -> None:
        """The oldest go first, and the newest never does."""
        self._db.execute(
            "DELETE FROM snapshots WHERE problem IS NOT NULL AND n < (SELECT max(n) FROM snapshots) - ?",
            (_MOST_REASONS,),
        )
        # Counted apart, since a rewind's may hold the only copy of a user's file, and turns are many.
        for kind in ("session IS NULL", "session IS NOT NULL"):
            if len(kept := self._kept(kind)) > settings.max_count:
                self._drop(kept, len(kept) - max(round(settings.max_count * _PRUNED_TO), 1), "max_count")
        if self._size() > settings.max_total_mb * MB:
            kept = self._kept("TRUE")
            while len(kept) > 1 and self._size() > settings.max_total_mb * MB * _PRUNED_TO:
                kept = self._drop(kept, max(len(kept) // 10, 1), "max_total_mb")

    def _kept(self, condition: str) -> list[int]:
        rows = self._db.execute(f"SELECT n FROM snapshots WHERE problem IS NULL AND {condition} ORDER BY n")
        return [n for (n,) in rows]

    def _drop(self, kept: list[int], count: int, bound: str) -> list[int]:
        self._db.executemany(
            "UPDATE snapshots SET problem = ?, digests = NULL, manifest = NULL WHERE n = ?",
            [(f"its snapshot was dropped to keep within snapshots.{bound}", n) for n in kept[:count]],
        )
        self._drop_unused()
        return kept[count:]

    def _drop_unused(self) -> None:
        unused = {digest for (digest,) in self._db.execute("SELECT digest FROM contents")}
        for (used,) in self._db.execute("SELECT digests FROM snapshots WHERE problem IS NULL"):
            unused.difference_update(used[at : at + _DIGEST] for at in range(0, len(used), _DIGEST))
        self._db.executemany("DELETE FROM contents WHERE digest = ?", [(digest,) for digest in unused])

    def _size(self) -> int:
        pages = self._one("PRAGMA page_count") - self._one("PRAGMA freelist_count")
        return int(pages * self._one("PRAGMA page_size"))

    def _one(self, query: str, *values: object) -> Any:
        row = self._db.execute(query, values).fetchone()
        return row[0] if row else None


def _snapshot(name: str, session_id: str | None, root: str, at: float, problem: str | None) -> Snapshot:
    return Snapshot(name, session_id, root, datetime.fromtimestamp(at, UTC), problem)


def _decoded(data: bytes) -> Manifest:
    return msgspec.msgpack.decode(zlib.decompress(data), type=Manifest)
