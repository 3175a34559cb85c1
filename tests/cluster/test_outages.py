"""What a broken connection to PostgreSQL must not be taken for, and must not leave behind."""

import anyio
import psycopg
import pytest
from anyio import to_thread
from msgspec.structs import replace

from adapters.journal.postgres import pool, relay
from bench.cluster.servers import run_sql
from ports.events import CancelRequested
from ports.family import Parent
from ports.records import Record
from tests.cluster.test_postgres import note
from tests.journal.support import SETTINGS, ended, submission
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster

CUT_OFF = """
SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
WHERE pid != pg_backend_pid() AND application_name = 'agentd'
"""


@pytest.mark.parametrize("is_stored", [True, False])
async def test_a_turn_goes_on_through_commits_that_were_cut_off(member, monkeypatch, is_stored):
    commit, cuts = psycopg.Connection.commit, []

    def cut_off(db):
        if not cuts:
            return commit(db)
        cuts.pop()
        if is_stored:
            commit(db)
        db.close()
        raise psycopg.OperationalError("the connection is lost")

    async def despite_a_cut(change):
        cuts.append(True)
        outcome = await change
        assert not cuts
        return outcome

    monkeypatch.setattr(psycopg.Connection, "commit", cut_off)
    async with member() as joined:
        journal, woken = joined.journal, []
        journal.on_family_news(woken.append)
        await journal.submit(submission())
        parent = Parent("s", "t", "call", "s", "t", "0" * 32, 1, 0, "child")
        child = submission("child", "c")
        child = replace(child, accepted=replace(child.accepted, settings=replace(SETTINGS, parent=parent)))
        await despite_a_cut(journal.submit_children("auto", [child]))
        await despite_a_cut(journal.request_cancel("child"))
        lease = await despite_a_cut(journal.claim("c"))
        mail = await lease.inbox()
        assert [event for _, event in mail] == [child.accepted, CancelRequested("child")]
        woken.clear()
        await despite_a_cut(lease.append([Record.of(1, 0, ended("child"))], [n for n, _ in mail]))
        assert await despite_a_cut(lease.release())
        assert (len(await journal.read("c", 0)), await journal.last_outcome(), woken) == (1, 1, ["s"])


async def test_a_process_that_has_yet_to_reconnect_is_not_taken_for_dead(member, table, monkeypatch):
    monkeypatch.setattr(relay, "_RETRY", 600)
    monkeypatch.setattr(pool, "_TIME_TO_REJOIN", 600)
    async with member() as worker, member(role=None) as standalone:
        await standalone.journal.submit(submission())
        lease = await standalone.journal.claim("s")
        await to_thread.run_sync(run_sql, table, CUT_OFF)
        assert not (await worker.journal.turn("t")).killed
        assert await worker.membership.take_over("s", stamp=1) is None
        await lease.append([note(1)])

        monkeypatch.setattr(pool, "_TIME_TO_REJOIN", 0.1)
        await to_thread.run_sync(run_sql, table, CUT_OFF)
        await eventually(lambda: worker.membership.take_over("s", stamp=2))


async def test_a_long_outage_is_told_of_while_it_lasts_and_leaves_no_owner(
    member, table, postgres, monkeypatch
):
    monkeypatch.setattr(pool, "PATIENCE", 0.1)
    async with member("door") as door, member() as worker:
        await worker.journal.submit(submission())
        lease = await worker.journal.claim("s")
        lost = anyio.Event()
        door.relay.on_loss(lost.set)
        await to_thread.run_sync(postgres.stop)
        try:
            await lease.abandon()
            with anyio.fail_after(20):  # or its first sweep would take another door's clients for gone
                await lost.wait()
        finally:
            await to_thread.run_sync(postgres.start)
        await eventually(lambda: not run_sql(table, "SELECT 1 FROM sessions WHERE owner > 0"))
