"""Export, import and backup, with the journal in PostgreSQL."""

import io
import shlex
import subprocess

import anyio
import pytest

from adapters.journal.postgres.address import Address
from adapters.journal.postgres.opening import open_postgres
from adapters.journal.sqlite.schema import FORMAT_VERSION
from agentd.container import archive
from bench.cluster.servers import PASSWORD, run_sql
from ports.errors import Conflict, Overloaded, StorageError, UsageError
from ports.events import NoteAdded
from ports.storage import JournalSettings
from tests.journal.support import begin, ended, opened, restore
from tests.journal.test_archive import meaning
from tests.support import scripts
from tests.support.scripts import calls, write

pytestmark = pytest.mark.cluster


@pytest.fixture
def table(postgres, schema_name, chosen_journal, monkeypatch):
    monkeypatch.setattr(scripts, "JOURNAL", {})
    return postgres.journal(schema_name)


def exported(home, address, *session_ids):
    archive.export_sessions(home, session_ids or None, file := io.BytesIO(), postgres=address)
    return file.getvalue()


def imported(home, address, source):
    return list(archive.import_sessions(home, source, "x.jsonl", address))


def test_the_commands_use_postgres_and_never_a_stale_file_and_a_dump_restores(table, site, postgres):
    restore(FORMAT_VERSION, site.home)
    (site.cwd / "old.jsonl").write_bytes(exported(site.home, None, "finished"))
    site.config.write_text(f"[journal\nurl = '{table['url']}'")
    assert site.agentd("export", "--all").returncode == 2
    site.configure(journal=table)
    assert "there is no journal in PostgreSQL" in site.agentd("export", "--all").stderr
    (site.home / "journal.db").rename(stale := site.folder / "stale")
    assert site.agentd("import", "old.jsonl").returncode == 0
    stale.rename(site.home / "journal.db")
    site.server.add(calls(write("a")), "Written.")
    park = ("run", "--session", "finished", "--turn-id", "t", "--approver", "park", "Go.")
    assert site.agentd(*park).returncode == 5
    assert '"turn_id":"t"' in site.agentd("export", "finished", "--subagents").stdout

    refusal = site.agentd("backup", "my copy")
    assert (refusal.returncode, PASSWORD in refusal.stderr) == (2, False)
    program, *arguments = shlex.split(refusal.stderr[refusal.stderr.index("pg_dump") :])
    env = {"PGPASSWORD": PASSWORD}
    subprocess.run([postgres.bin / program, *arguments], cwd=site.cwd, env=env, check=True)
    run_sql(table, f"DROP SCHEMA {table['schema_name']} CASCADE")
    restoring = ["--single-transaction", "--no-owner", "--dbname", postgres.url, site.cwd / "my copy"]
    subprocess.run([postgres.bin / "pg_restore", *restoring], env=env, check=True)
    [(approval_id,)] = run_sql(table, "SELECT id FROM approvals WHERE open")
    site.serve()
    site.client.decide(approval_id, "allow")
    assert (site.client.wait("t")["text"], (site.cwd / "a").exists()) == ("Written.", True)
    assert run_sql(table, "SELECT n FROM outcomes ORDER BY n") == [(1,), (2,)]


def test_sessions_come_and_go_as_with_sqlite(table, address, tmp_path):
    restore(FORMAT_VERSION, source := tmp_path / "source")
    home, data = tmp_path / "home", exported(source, None)
    assert imported(home, address, io.BytesIO(data)) == imported(tmp_path / "twin", None, io.BytesIO(data))
    assert [session.already_here for session in imported(home, address, io.BytesIO(data))] == [True] * 5
    names = ("finished", "steered")
    assert meaning(exported(home, address, *names)) == meaning(exported(source, None, *names))
    clash = exported(source, None, "finished").replace(b'"session_id":"finished"', b'"session_id":"copy"')
    with pytest.raises(Conflict, match="turn 'finished' of session 'copy' exists here"):
        imported(home, address, io.BytesIO(clash))
    assert run_sql(table, "SELECT id FROM turns WHERE open OR session = 'copy'") == []
    assert not home.exists()


async def test_an_export_has_the_inbox_of_one_moment(table, address, tmp_path):
    class Reader(io.BytesIO):
        def write(self, line):
            if b'"kind":"session",' in line:
                run_sql(table, "DELETE FROM inbox")
            return super().write(line)

    async with open_postgres(address, tmp_path, as_daemon=False, capacity=9) as joined:
        await begin(joined.journal, "a")
        await joined.journal.request_cancel("a")
    archive.export_sessions(tmp_path, None, file := Reader(), postgres=address)
    assert [line.get("waiting", False) for line in meaning(file.getvalue())[2:-2]] == [False, False, True]


@pytest.mark.parametrize("fault", ["cut", "connection"])
async def test_a_large_import_holds_its_id_and_a_failed_one_can_be_repeated(table, tmp_path, fault):
    name = table["schema_name"]
    address = Address(JournalSettings(**table | {"url": f"{table['url']}&application_name={name}"}), {})
    async with opened(tmp_path / "large") as journal:
        await begin(journal, "a", *[NoteAdded("a", "test", "é\0" + "x" * 100_000)] * 30, ended("a"))
    home, data = tmp_path / "home", exported(tmp_path / "large", None)

    class Source(io.BytesIO):
        def readline(self, limit):
            if b"session.end" not in (line := super().readline(limit)):
                return line
            anyio.run(meanwhile)
            if fault == "cut":
                return b""
            drop = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = %s"
            run_sql(table, drop, name)
            return line

    async def meanwhile():
        async with open_postgres(address, home, as_daemon=False, capacity=9) as joined:
            with pytest.raises(Overloaded, match="being imported"):
                await begin(joined.journal, "a")

    with pytest.raises(UsageError if fault == "cut" else StorageError):
        await anyio.to_thread.run_sync(imported, home, address, Source(data))
    assert run_sql(table, "SELECT id FROM sessions") == []
    assert bool(run_sql(table, "SELECT 1 FROM events")) == (fault == "connection")
    imported(home, address, io.BytesIO(data))
    assert meaning(exported(home, address)) == meaning(data)
