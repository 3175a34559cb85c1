"""`agentd migrate`, and what keeps a turn from running in both journals."""

import io
import tracemalloc

import msgspec
import pytest
from structlog.testing import capture_logs

from adapters.journal.postgres.address import Address
from adapters.journal.postgres.loading import Load
from adapters.journal.postgres.opening import open_postgres
from adapters.journal.sqlite import forwarding
from adapters.journal.sqlite.schema import FORMAT_VERSION
from adapters.scratchpad.shared import SharedEntries
from adapters.scratchpad.store import FileScratchpads
from agentd.api import Settings
from agentd.container import archive
from agentd.container.journal import check_nothing_left
from agentd.schedules.records import Schedule
from bench.cluster.servers import PASSWORD, run_sql
from ports.errors import Conflict, StorageError, UsageError
from ports.events import NoteAdded
from ports.scratchpad import ScratchpadSettings
from tests.journal.support import begin, ended, opened, restore, sql
from tests.support import scripts
from tests.support.cluster import logged
from tests.support.scripts import bash, call, calls
from tests.support.waiting import until

pytestmark = pytest.mark.cluster


class Journals:
    """A home's SQLite journal, and a schema for it to move to."""

    def __init__(self, home, table):
        self.home, self.table = home, table
        self.address = Address(Settings(journal=table).journal, {})

    def migrate(self, source=None, **other):
        return archive.migrate(self.home, Settings(journal=self.table | other), source, lambda line: None)

    def there(self, statement):
        return run_sql(self.table, statement)

    def open(self):
        return open_postgres(self.address, self.home, as_daemon=False, capacity=9)

    def assert_nothing_moved(self):
        assert self.there("SELECT count(*) FROM events UNION SELECT count(*) FROM shelf") == [(0,)]
        assert not (self.home / "journal.moved").exists()


@pytest.fixture(autouse=True)
def from_sqlite(chosen_journal, monkeypatch):
    monkeypatch.setattr(scripts, "JOURNAL", {})


@pytest.fixture
def journals(tmp_path, postgres, schema_name):
    return Journals(tmp_path / "home", postgres.journal(schema_name))


@pytest.fixture
def stored(journals):
    restore(FORMAT_VERSION, journals.home)
    return journals


def assert_refused(run, code, words):
    assert (run.returncode, words in run.stderr, PASSWORD in run.stderr) == (code, True, False), run


def test_a_daemons_unfinished_turns_go_on_in_postgres_and_never_again_in_sqlite(site, postgres, schema_name):
    client, server, table = site.client, site.server, postgres.journal(schema_name)
    daemon = site.serve()
    server.add(bash("echo $TOKEN > granted"), bash("echo ran >> effects; echo halfway; exec sleep 600"))
    client.run("A\0B", site.cwd, session_id="p", turn_id="p", approver="park", env={"TOKEN": "sesame"})
    client.start("Work.", site.cwd, session_id="w", turn_id="w", mode="auto")
    until(lambda: any(path.suffix != ".new" for path in site.home.glob("output/*")))
    site.configure(journal=table)
    assert_refused(site.agentd("migrate"), 2, "stop the daemon")
    daemon.kill()
    daemon.wait()
    assert_refused(site.agentd("serve"), 2, "run `agentd migrate`")

    moved = site.agentd("migrate", "--output", "json").result
    assert (moved["unfinished"], moved["nuls_replaced"], moved["tables"]["grants"]["rows"]) == (2, 1, 1)
    assert list(site.home.glob("grants/*")) == []
    server.add({"expect": "halfway", "text": "Resumed."}, "Approved.")
    site.serve()
    assert client.wait("w")["text"] == "Resumed."
    [approval] = client.approvals()["approvals"]
    client.decide(approval["approval_id"], "allow")
    assert client.wait("p")["text"] == "Approved."
    assert [(site.cwd / name).read_text() for name in ("effects", "granted")] == ["ran\n", "sesame\n"]
    assert "stay behind" not in site.log.read_text()

    again = site.agentd("migrate")
    assert (again.returncode, again.stdout[:13]) == (0, "nothing to do")
    site.configure()
    for command in (("wait", "--standalone", "w"), ("export", "--all")):
        assert_refused(site.agentd(*command), 1, "has moved to PostgreSQL")


def test_in_a_cluster_they_stay_on_this_host_unless_their_workspace_is_shared(cluster):
    host = cluster.host("a")
    restore(FORMAT_VERSION, host.home, host.own_cwd)
    for table, column, key in (("turns", "settings", "id"), ("inbox", "data", "turn")):
        shared = f"replace({column}, '{host.own_cwd}', '{cluster.cwd}')"
        sql(host.home, f"UPDATE {table} SET {column} = {shared} WHERE {key} = 'mail'")
    assert "4 unfinished turns can go on, 3 of them only on this host" in host.agentd("migrate").stdout
    cluster.server.add({"text": "Done.", "repeat": 4})
    client, [far] = cluster.door("b").client, cluster.workers("b")
    assert client.wait("mail")["text"] == "Done."
    client.decide(client.approvals()["approvals"][0]["approval_id"], "allow")
    cluster.workers("a")
    assert [client.wait(turn)["text"] for turn in ("parked", "suspended", "queued")] == ["Done."] * 3
    ran_there = [*logged(far.log, "turn.started"), *logged(far.log, "turn.resumed")]
    assert [entry["turn_id"] for entry in ran_there] == ["mail"]
    assert [path.name for path in host.own_cwd.iterdir()] == ["approved.txt"]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
async def test_every_row_of_any_version_arrives_and_the_source_is_untouched(journals, tmp_path, version):
    restore(version, journals.home)
    restore(version, upgraded := tmp_path / "upgraded")
    before = (journals.home / "journal.db").read_bytes()
    moved = journals.migrate()
    assert (journals.home / "journal.db").read_bytes() == before
    async with opened(upgraded):
        names = sql(upgraded, "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sql*'")
    for (name,) in names:
        columns = ", ".join(one for (one,) in sql(upgraded, f"SELECT name FROM pragma_table_info('{name}')"))
        query = f"SELECT {columns} FROM {name}" + " WHERE kind != 'migration'" * (name == "shelf")
        rows = sql(upgraded, query)
        assert (set(journals.there(query)), moved.tables[name].rows) == (set(rows), len(rows))


async def test_numbers_go_on_and_scratchpads_follow_but_what_was_deleted_stays_behind(stored):
    async with opened(stored.home) as journal:
        await journal.shelf.swap("kind", "key", None, b"\0\xff")
        await begin(journal, "gone", ended("gone"))
        last = await journal.last_outcome()
        await journal.delete("gone")
    sql(stored.home, "INSERT INTO limbo VALUES ('half', 77)")
    sql(stored.home, "INSERT INTO events VALUES ('half', 1, 0, 'note.added', 1, '{}')")
    [(mails,)] = sql(stored.home, "SELECT seq FROM sqlite_sequence WHERE name = 'inbox'")
    pad = FileScratchpads(stored.home, ScratchpadSettings()).of("finished", None)
    entry = await pad.create("cli", b"line\n" * 300_000)
    assert stored.migrate().scratchpad_entries == 1
    assert stored.there("SELECT session FROM limbo UNION SELECT session FROM events WHERE at = 0") == []
    async with stored.open() as joined:
        journal = joined.journal
        assert SharedEntries(joined.blobs, "finished", ScratchpadSettings(), stored.home).entries() == [entry]
        assert await journal.shelf.items("kind") == {"key": b"\0\xff"}
        await begin(journal, "new", ended("new"))
        await journal.request_cancel("parked")
        assert [outcome.n for outcome in await journal.outcomes(last, 9)] == [last + 1]
    assert stored.there("SELECT max(n) FROM inbox") == [(mails + 2,)]
    assert stored.there("SELECT id FROM sessions ORDER BY n DESC LIMIT 1") == [("new",)]


@pytest.mark.parametrize("change", ["NEW.at := NEW.at + 1e-6", "RETURN NULL"])
async def test_a_copy_that_differs_is_not_kept(stored, change):
    async with stored.open():
        pass
    stored.there(
        "CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS"
        f" $$ BEGIN IF NEW.session = 'parked' AND NEW.seq = 2 THEN {change}; END IF; RETURN NEW; END $$;"
        "CREATE TRIGGER spoil BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION spoil()"
    )
    with pytest.raises(StorageError, match="differs, and was not kept: events"):
        stored.migrate()
    stored.assert_nothing_moved()
    stored.there("DROP TRIGGER spoil ON events")
    assert not stored.migrate().already_done


@pytest.mark.parametrize("has_committed", [False, True])
async def test_a_death_around_the_commit_leaves_sqlite_closed_and_a_repeat_mends_it(
    stored, monkeypatch, has_committed
):
    def die(home, note, write=forwarding.write):
        if not note.confirmed:
            write(home, note)
        if note.confirmed == has_committed:
            raise SystemExit

    with monkeypatch.context() as patch:
        patch.setattr(forwarding, "write", die)
        with pytest.raises(SystemExit):
            stored.migrate()
    with pytest.raises(StorageError, match="was moving to PostgreSQL"):
        async with opened(stored.home):
            pass
    with pytest.raises(Conflict, match="may have moved"):
        stored.migrate(schema_name="another")
    assert stored.migrate().already_done == has_committed
    assert (stored.there("SELECT count(*) FROM sessions"), forwarding.read(stored.home).confirmed) == (
        [(5,)],
        True,
    )
    with pytest.raises(Conflict, match="has moved"):
        stored.migrate(schema_name="another")
    (stored.home / "journal.db").unlink()
    assert stored.migrate().already_done


async def test_a_target_that_is_open_or_not_empty_is_refused(stored):
    async with stored.open() as joined:
        with pytest.raises(Conflict, match=r"an agentd has the journal in PostgreSQL .* open"):
            stored.migrate()
        stored.assert_nothing_moved()
        await begin(joined.journal, "there")
    with pytest.raises(Conflict, match="is not empty: it has rows in sessions"):
        stored.migrate()
    assert (stored.there("SELECT id FROM sessions"), forwarding.read(stored.home)) == ([("there",)], None)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ("PRAGMA user_version = 99", "upgrade agentd"),
        ("PRAGMA application_id = 1", "not an agentd journal"),
        ("UPDATE turns SET after_seq = 'x'", "turns.after_seq has a value of the wrong type"),
        ("UPDATE turns SET settings = '{}'", "are damaged"),
        ("UPDATE sessions SET title = CAST(x'ff' AS TEXT)", "cannot read the journal"),
        ("CREATE TABLE mine (x)", "no place for mine.x"),
    ],
)
async def test_a_source_that_cannot_be_copied_whole_is_refused(stored, damage, words):
    async with stored.open():
        pass
    sql(stored.home, damage)
    with pytest.raises(StorageError, match=words):
        stored.migrate()
    stored.assert_nothing_moved()


def test_a_backup_can_be_the_source_and_another_homes_journal_is_closed_like_ours(journals, tmp_path):
    with pytest.raises(UsageError, match="there is no journal"):
        journals.migrate()
    with pytest.raises(UsageError, match=r"set journal\.url"):
        journals.migrate(url=None)
    restore(FORMAT_VERSION, other := tmp_path / "other")
    sql(other, "UPDATE turns SET grants = '1-a' WHERE id = 'parked'")
    archive.back_up(other, backup := tmp_path / "backup.db", force=False)
    moved = journals.migrate(backup)
    assert (moved.fenced, moved.ungranted_turns, journals.home.exists()) == (False, ("parked",), False)
    assert journals.migrate(backup).already_done
    (other / "journal.lock").touch()
    assert journals.migrate(other / "journal.db", schema_name=f"{journals.address.schema}_2").fenced
    assert forwarding.read(other).confirmed


async def test_sessions_that_stay_behind_are_told_of(stored):
    with pytest.raises(UsageError, match=r"has unfinished turns \(4\)"):
        list(archive.import_sessions(stored.home, _export_of(stored.home), "x", stored.address))
    async with stored.open() as joined:
        await begin(joined.journal, "there")
    with capture_logs() as logs:
        check_nothing_left(stored.home, stored.address, as_daemon=False)
        check_nothing_left(stored.home, stored.address, as_daemon=True)
    assert [(entry["sessions"], "agentd migrate" in entry["event"]) for entry in logs] == [(5, True)]


def _export_of(home):
    archive.export_sessions(home, None, file := io.BytesIO())
    return io.BytesIO(file.getvalue())


async def test_it_streams_and_no_timeout_of_the_journals_applies(journals, monkeypatch):
    async with opened(journals.home) as journal:
        await begin(journal, "a", *[NoteAdded("a", "test", "é\0" + "x" * 100_000)] * 200, ended("a"))
    timeouts = []

    def verify(load, real=Load.verify):
        timeouts.extend(load._db.execute("SHOW idle_in_transaction_session_timeout"))
        return real(load)

    monkeypatch.setattr(Load, "verify", verify)
    tracemalloc.start()
    try:
        moved = journals.migrate()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (moved.tables["events"].rows, timeouts, peak < 6 << 20) == (203, [("0",)], True)


def test_schedules_stay_with_the_host_that_has_their_directory(site, postgres, schema_name):
    (shared := site.folder / "shared").mkdir()
    site.configure(policy={"allow": ["schedule"]})
    site.server.add(calls(call("schedule", operation="create", prompt="Again.", every="1h")), "Set.")
    assert site.agentd("run", "Go.").returncode == 0
    for name, cwd in {"own": site.cwd, "shared": shared}.items():
        assert site.agentd("schedule", "add", name, "Go.", "--every", "1h", "--cwd", cwd).returncode == 0
    table = postgres.journal(schema_name)
    cluster = {"temporal": "temporal.invalid:7233", "host": "a", "shared_workspaces": [str(shared)]}
    archive.migrate(site.home, Settings(journal=table, cluster=cluster), None, lambda line: None)
    rows = run_sql(table, "SELECT data FROM shelf WHERE kind = 'schedule'")
    moved = [msgspec.json.decode(data, type=Schedule) for (data,) in rows]
    assert {one.name: one.host for one in moved if not one.definition.rights} == {"own": "a", "shared": None}
    assert [rights.pinned_to for one in moved if (rights := one.definition.rights)] == ["a"]
