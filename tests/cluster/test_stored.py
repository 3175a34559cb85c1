"""A PostgreSQL journal that a release has stored. A failure here calls for a new step, never a new sample."""

import psycopg
import pytest

from adapters.journal.postgres.address import Address
from adapters.journal.postgres.opening import open_postgres
from adapters.journal.postgres.schema import STEPS
from bench.cluster.servers import run_sql
from ports.storage import JournalSettings
from tests.journal.stored.make import dump
from tests.journal.stored.place import PROJECT, sample_sets
from tests.journal.test_stored import each_set, moved_site, notes  # noqa: F401

pytestmark = pytest.mark.cluster


@pytest.fixture
def new_journal(postgres, schema_name):
    """Gives the config's table. Each has a database to itself, since a dump names its schema."""

    def make(name, sql=""):
        table, database = postgres.journal("agentd"), f"{schema_name}_{name}"
        with psycopg.connect(table["url"], autocommit=True) as db:
            db.execute(f"CREATE DATABASE {database}")
        table["url"] = table["url"].replace("/postgres?", f"/{database}?")
        run_sql(table, sql)
        return table

    return make


def test_the_newest_set_has_the_present_format(new_journal):
    table = new_journal("old", (sample_sets()[-1] / "postgres.sql").read_text())
    assert run_sql(table, "SELECT version FROM agentd_format") == [(max(STEPS),)]


@each_set
async def test_a_stored_journal_becomes_like_a_fresh_one(postgres, new_journal, tmp_path, samples):
    shapes = []
    for table in (new_journal("old", (samples / "postgres.sql").read_text()), new_journal("fresh")):
        async with open_postgres(
            Address(JournalSettings(**table), {}), tmp_path, as_daemon=False, capacity=9
        ):
            shapes.append(dump(postgres, table["url"], "--schema-only").splitlines())
    assert shapes[0] == shapes[1]


@each_set
def test_a_daemon_finishes_the_turns_of_a_stored_journal(moved_site, new_journal, samples):  # noqa: F811
    site, client = moved_site, moved_site.client
    site.configure(journal=(table := new_journal("old", (samples / "postgres.sql").read_text())))
    events = run_sql(table, "SELECT * FROM events")
    site.server.add({"text": "Done.", "repeat": 5})
    site.serve()
    [approval] = client.approvals()["approvals"]
    client.decide(approval["approval_id"], "allow")
    turns = ("finished", "steer", "parked", "suspended", "queued", "mail")
    assert [client.wait(turn)["text"] for turn in turns] == ["Finished.", "Short.", *["Done."] * 4]
    assert client.run("More.", PROJECT, session_id="steered")["status"] == "completed"

    assert {path.name: path.read_text() for path in site.cwd.iterdir()} == {"approved.txt": "north\n"}
    assert any("so far" in result for request in site.server.requests for result in request.tool_results)
    assert notes(site, session_id="finished") == ["a long note\n"]
    assert [one["name"] for one in client.call("schedule/list")["schedules"]] == ["later"]
    assert set(events) < set(run_sql(table, "SELECT * FROM events"))
