"""Creating, upgrading and refusing the tables in PostgreSQL."""

from contextlib import asynccontextmanager

import anyio
import pytest

from adapters.journal.postgres import schema
from adapters.journal.postgres.address import Address
from adapters.journal.postgres.opening import open_postgres
from adapters.journal.sqlite.opening import open_journal
from bench.cluster.servers import PASSWORD, run_sql
from ports.errors import StorageError
from ports.storage import JournalSettings
from tests.journal.support import begin, opening_error, sql
from tests.support import scripts

pytestmark = pytest.mark.cluster

NEWEST = max(schema.STEPS)
STEP = "ALTER TABLE sessions ADD COLUMN colour text; UPDATE sessions SET colour = 'red';"


@pytest.fixture
def process(table, tmp_path):
    @asynccontextmanager
    async def opened(**other):
        address = Address(JournalSettings(**table | other), {})
        async with open_postgres(address, tmp_path, as_daemon=False, capacity=9) as joined:
            yield joined.journal

    return opened


@pytest.fixture
async def filled(process):
    async with process() as journal:
        await begin(journal, "a")


def columns(table):
    query = (
        "SELECT table_name, column_name, data_type, is_nullable = 'NO' FROM information_schema.columns"
        " WHERE table_schema = %s ORDER BY table_name, ordinal_position"
    )
    return run_sql(table, query, table["schema_name"])


def version(table):
    [(stored,)] = run_sql(table, "SELECT version FROM agentd_format")
    return stored


async def open_many(process):
    counts = []

    async def count():
        async with process() as journal:
            counts.append((await journal.counts())["sessions"])

    async with anyio.create_task_group() as tasks:
        for _ in range(8):
            tasks.start_soon(count)
    return counts


async def test_somebody_elses_schema_is_refused_untouched(process, table, schema_name):
    run_sql(table, f"CREATE SCHEMA {schema_name}; CREATE TABLE sessions AS SELECT 'mine' AS whose")
    before = columns(table)
    assert "is not an agentd journal; set journal.schema_name" in await opening_error(process)
    assert (columns(table), run_sql(table, "SELECT * FROM sessions")) == (before, [("mine",)])


async def test_a_newer_journal_is_refused_untouched_also_by_a_process_that_reconnects(process, table, filled):
    async with process(url=f"{table['url']}&application_name={table['schema_name']}") as journal:
        run_sql(table, "UPDATE agentd_format SET version = version + 1")
        drop = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = %s"
        run_sql(table, drop, table["schema_name"])
        with pytest.raises(StorageError, match="upgrade agentd, and restart it"):
            await journal.request_cancel("a")
    assert f"version {NEWEST + 1}, newer than this agentd's" in await opening_error(process)
    assert (version(table), run_sql(table, "SELECT * FROM inbox")) == (NEWEST + 1, [])


async def test_an_upgrade_is_whole_or_not_begun(process, table, filled, monkeypatch):
    before = columns(table)
    monkeypatch.setitem(schema.STEPS, NEWEST + 1, STEP)
    monkeypatch.setitem(schema.STEPS, NEWEST + 2, "DELETE FROM events; SELECT 1 / 0;")
    assert "division by zero" in await opening_error(process)
    assert (columns(table), version(table)) == (before, NEWEST)
    monkeypatch.setitem(schema.STEPS, NEWEST + 2, "UPDATE sessions SET colour = colour || 'der';")
    async with process() as journal:
        assert len(await journal.read("a", 0)) == 2
    assert (version(table), run_sql(table, "SELECT colour FROM sessions")) == (NEWEST + 2, [("redder",)])


async def test_nothing_is_upgraded_under_an_older_process(process, table, monkeypatch):
    async with process() as older:
        with monkeypatch.context() as newer:
            newer.setitem(schema.STEPS, NEWEST + 1, STEP)
            assert "an older agentd has it open" in await opening_error(process)
        await begin(older, "a")
    assert version(table) == NEWEST
    monkeypatch.setitem(schema.STEPS, NEWEST + 1, STEP)
    async with process():
        assert version(table) == NEWEST + 1


async def test_many_may_create_or_upgrade_at_once(process, table, monkeypatch):
    assert await open_many(process) == [0] * 8
    monkeypatch.setitem(schema.STEPS, NEWEST + 1, STEP)  # which would fail a second time
    assert await open_many(process) == [0] * 8
    assert version(table) == NEWEST + 1


async def test_a_role_that_may_not_create_schemas_needs_only_one_of_its_own(process, table, schema_name):
    run_sql(table, f"CREATE ROLE {schema_name} LOGIN PASSWORD '{PASSWORD}'")
    url = table["url"].replace("//agentd@", f"//{schema_name}@")
    refusal = await opening_error(process, url=url)
    assert (f"CREATE SCHEMA {schema_name} AUTHORIZATION" in refusal, PASSWORD in refusal) == (True, False)
    run_sql(table, f"CREATE SCHEMA {schema_name} AUTHORIZATION {schema_name}")
    async with process(url=url) as journal:
        await begin(journal, "a")
        assert (await journal.turn("a")).status == "running"


async def test_the_two_engines_have_the_same_columns(table, filled, tmp_path, monkeypatch):
    """In the same order, since some inserts name none."""
    kinds = {"bigint": "INTEGER", "boolean": "INTEGER", "double precision": "REAL", "bytea": "BLOB"}
    own_tables = {"agentd_format", "counters", "grants", "blobs", "blob_chunks", "tails"}
    own_columns = {("sessions", "worker"), ("sessions", "stamp"), ("spending", "lane")}
    found = [
        (name, column, kinds.get(kind, kind.upper()), is_required or (name, column) == ("outcomes", "n"))
        for name, column, kind, is_required in columns(table)
        if name not in own_tables and (name, column) not in own_columns
    ]
    monkeypatch.setattr(scripts, "JOURNAL", {})
    async with open_journal(tmp_path, as_daemon=False, capacity=1):
        assert found == sql(
            tmp_path,
            'SELECT t.name, c.name, c.type, c."notnull" OR c.pk FROM pragma_table_list t,'
            " pragma_table_info(t.name) c WHERE t.name NOT LIKE 'sqlite%' ORDER BY 1, c.cid",
        )
