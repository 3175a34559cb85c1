"""What is SQLite's alone: its files, and what it refuses to open."""

import sqlite3
import stat
from contextlib import closing

import pytest

from adapters.journal.sqlite import schema, writer
from adapters.journal.sqlite.presence import FilePresence
from ports.errors import StorageError
from tests.journal.support import opening_error, sql, submission

pytestmark = pytest.mark.sqlite


async def test_files_are_private_and_orphaned_grants_are_swept(process, home):
    async with process() as journal:
        await journal.submit(submission(grants={"TOKEN": "kept"}))
        assert {stat.S_IMODE(path.stat().st_mode) for path in (home, *home.rglob("*"))} == {0o700, 0o600}
    (home / "grants/12345-orphan").write_text("{}")
    async with process() as journal:
        assert await journal.grants("t") == {"TOKEN": "kept"}
    assert not (home / "grants/12345-orphan").exists()


async def test_a_journal_from_a_newer_version_is_refused_untouched(process, home):
    async with process():
        pass
    assert sql(home, "PRAGMA user_version") == [(schema.FORMAT_VERSION,)]
    sql(home, f"PRAGMA user_version = {schema.FORMAT_VERSION + 1}")
    before = (home / "journal.db").read_bytes()
    assert "upgrade agentd" in await opening_error(process)
    assert (home / "journal.db").read_bytes() == before


@pytest.mark.parametrize("kind", ["text", "database"])
async def test_somebody_elses_file_is_refused_untouched(process, home, kind):
    home.mkdir()
    if kind == "text":
        (home / "journal.db").write_text("Dear diary, " * 100)
    else:
        sql(home, "CREATE TABLE theirs (x)")
    before = (home / "journal.db").read_bytes()
    assert str(home / "journal.db") in await opening_error(process)
    assert (home / "journal.db").read_bytes() == before


async def test_too_old_a_library_is_refused_with_the_version_that_is_needed(process, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(StorageError, match=r"needs SQLite 3\.26 or newer"):
        async with process():
            pass


async def test_nothing_is_committed_while_another_process_may_be_checkpointing(process, home, monkeypatch):
    monkeypatch.setattr(writer, "BUSY_TIMEOUT", 0)
    async with process() as journal:
        with closing(FilePresence(home / "journal.lock")) as other:
            with other.writing(30), pytest.raises(StorageError, match="another agentd process"):
                await journal.submit(submission())
            assert await journal.turn("t") is None
            await journal.submit(submission())
        assert await journal.turn("t")
