import json
import signal
import stat
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import anyio
import pytest

from adapters.journal.sqlite import migrations
from adapters.journal.sqlite.presence import FilePresence
from adapters.journal.sqlite.schema import FORMAT_VERSION
from agentd.container.archive import inspect_journal
from ports.errors import StorageError
from tests.journal.support import STORED, begin, opened, restore, sql

VERSIONS = range(1, FORMAT_VERSION + 1)

DIES_BEFORE_COMMIT = """
import os, pathlib, sqlite3, sys
from adapters.journal.sqlite import schema
path = pathlib.Path(sys.argv[1])
db = sqlite3.connect(path, isolation_level=None)
db.execute("PRAGMA cache_size = 1")
db.set_trace_callback(lambda statement: "COMMIT" in statement and os.kill(os.getpid(), 9))
schema.prepare(db, path, alone=True)
"""


def shape(home):
    tables = "FROM sqlite_master t, pragma_table_xinfo(t.name) c WHERE t.type = 'table'"
    traits = "t.sql LIKE '%WITHOUT ROWID%', t.sql LIKE '%STRICT'"  # pragma_table_list needs SQLite 3.37
    columns = sql(home, f"SELECT t.name, {traits}, c.* {tables} ORDER BY 1, c.cid")
    return (
        # An old SQLite takes a comment for a part of the default before it.
        [[str(value).partition("  --")[0] for value in column] for column in columns],
        sql(home, "SELECT type, name, tbl_name, sql FROM sqlite_master WHERE type != 'table' ORDER BY name"),
        sql(home, "PRAGMA user_version"),
    )


def test_every_format_version_has_a_step_and_a_stored_journal():
    assert list(migrations.STEPS) == list(VERSIONS[1:])
    assert {path.name for path in STORED.glob("*.sql")} == {f"v{version}.sql" for version in VERSIONS}


@pytest.mark.parametrize("version", VERSIONS)
async def test_a_stored_journal_becomes_like_a_fresh_one_and_loses_nothing(tmp_path, version):
    restore(version, home := tmp_path / "old")
    events = sql(home, "SELECT * FROM events")
    async with opened(home) as journal, opened(tmp_path / "fresh"):
        sessions = await journal.sessions(None, 99)
        records = [record for info in sessions for record in await journal.read(info.session_id, 0)]
        replies = [record for record in records if record.event.type == "model.replied"]
        spent = await journal.spent(datetime.fromtimestamp(replies[0].at, UTC).date())
    assert shape(home) == shape(tmp_path / "fresh")
    assert (sql(home, "SELECT * FROM events"), len(records)) == (events, len(events))
    assert spent[None] == pytest.approx(sum(record.event.usage.cost_usd for record in replies))
    assert spent[None] > 0


async def test_the_rebuilt_ledger_tells_agents_days_and_unknown_costs_apart(tmp_path):
    restore(1, home := tmp_path / "old")
    sql(home, "UPDATE turns SET settings = json_set(settings, '$.agent', 'nightly') WHERE id = 'parked'")
    sql(home, "DELETE FROM events")
    for seq, (at, kind, turn, cost) in enumerate(
        [
            (86_399.9999, "model.replied", "parked", 1),
            (86_400, "model.failed", "parked", 2),
            (86_400, "tool.decided", "parked", 4),
            (86_400, "model.replied", "finished", 8),
            (0, "model.replied", "finished", None),
        ]
    ):
        data = json.dumps({"turn_id": turn, "usage": {"cost_usd": cost}})
        sql(home, f"INSERT INTO events VALUES ('s', {seq}, {at}, '{kind}', 1, '{data}')")
    async with opened(home):
        ledger = sql(home, "SELECT day, agent, usd FROM spending")
    assert ledger == [("1970-01-01", "nightly", 1), ("1970-01-02", "", 8), ("1970-01-02", "nightly", 6)]


@pytest.mark.parametrize("has_room", [True, False])
async def test_the_old_file_is_kept_if_there_is_room(tmp_path, monkeypatch, has_room):
    restore(1, home := tmp_path / "old")
    before = shape(home)
    if not has_room:
        monkeypatch.setattr(migrations, "free_bytes", lambda folder: 1 << 20)
    async with opened(home):
        assert (home / "journal.db.v1").exists() == has_room
    if has_room:
        assert stat.S_IMODE((home / "journal.db.v1").stat().st_mode) == 0o600
        (home / "journal.db.v1").replace(home / "journal.db")
        assert shape(home) == before


async def test_a_crash_in_a_step_leaves_the_old_format_whole(tmp_path):
    restore(1, home := tmp_path / "old")
    before = shape(home)
    crashed = await anyio.run_process(
        [sys.executable, "-c", DIES_BEFORE_COMMIT, home / "journal.db"], check=False, stderr=subprocess.STDOUT
    )
    assert crashed.returncode == -signal.SIGKILL, crashed.stdout
    assert shape(home) == before
    async with opened(home) as journal:
        assert (await journal.turn("parked")).status == "parked"


async def test_many_may_open_an_old_journal_at_once(tmp_path):
    restore(1, home := tmp_path / "old")
    counts = []

    async def count():
        async with opened(home) as journal:
            counts.append((await journal.counts())["sessions"])

    async with anyio.create_task_group() as tasks:
        for _ in range(12):
            tasks.start_soon(count)
    assert counts == [5] * 12


async def test_nothing_is_migrated_under_an_older_process(tmp_path):
    restore(1, home := tmp_path / "old")
    before = (home / "journal.db").read_bytes()
    with closing(FilePresence(home / "journal.lock")) as older:
        with older.opening():
            pass
        with pytest.raises(StorageError, match="an older agentd has it open"):
            async with opened(home):
                pass
    assert (home / "journal.db").read_bytes() == before


async def test_a_running_process_leaves_a_journal_alone_once_it_is_newer(tmp_path):
    async with opened(tmp_path) as journal:
        await begin(journal, "a")
        sql(tmp_path, f"PRAGMA user_version = {FORMAT_VERSION + 1}")
        for attempt in (journal.request_cancel, journal.turn):
            with pytest.raises(StorageError, match="upgrade agentd"):
                await attempt("a")
    assert sql(tmp_path, "SELECT * FROM inbox") == []


async def test_inspecting_tells_the_state_and_changes_nothing(tmp_path):
    home, path = tmp_path / "old", tmp_path / "old/journal.db"
    absent = inspect_journal(home)
    assert (absent.exists, absent.writable, absent.error, home.exists()) == (False, True, None, False)
    restore(1, home)
    before, old = path.read_bytes(), inspect_journal(home)
    assert (old.format_version, old.older, old.quick_check, old.daemon) == (1, True, "ok", False)
    assert (old.size_bytes, path.read_bytes(), list(home.iterdir())) == (len(before), before, [path])
    async with opened(home, as_daemon=True):
        assert (inspect_journal(home).daemon, inspect_journal(home).older) == (True, False)
    sql(home, "PRAGMA user_version = 99")
    assert inspect_journal(home).newer
    path.write_bytes(before[:-8192] + b"\xff" * 8192)
    assert inspect_journal(home).quick_check != "ok"
    path.write_text("Dear diary, " * 100)
    assert "not an agentd journal" in inspect_journal(home).error
