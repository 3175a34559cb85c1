"""What only PostgreSQL's journal has to get right: fences, races and outages."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import anyio
import pytest
from anyio import to_thread

from adapters.journal.engine import Unconfirmed
from adapters.journal.postgres import pool
from adapters.journal.postgres.presence import new_identity
from bench.cluster.servers import run_sql
from ports.errors import OwnershipLost, Unreachable
from ports.events import NoteAdded
from ports.journal import SessionFilter
from ports.records import Record
from tests.journal.support import append, begin, ended, submission
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster


def note(seq, text="x"):
    return Record.of(seq, 0, NoteAdded("t", "test", text))


async def test_a_later_assignment_fences_an_earlier_one_for_good(member):
    async with member() as stale, member() as fresh:
        await stale.journal.submit(submission())
        old = await stale.membership.take_over("s", stamp=1)
        await old.inbox()
        assert (await fresh.membership.unowned(), await fresh.journal.claim("s")) == ([], None)
        assert await fresh.membership.last_worker("s") == stale.membership.name

        new = await fresh.membership.take_over("s", stamp=2)
        await old.wait_for_mail()
        for attempt in (old.inbox, lambda: old.append([note(1, "stale")])):
            with pytest.raises(OwnershipLost):
                await attempt()
        await old.abandon()
        await new.append([note(1, "fresh")])
        await new.abandon()
        with pytest.raises(OwnershipLost):  # though nobody owns it now
            await stale.membership.take_over("s", stamp=1)
        assert [record.event.text for record in await stale.journal.read("s", 0)] == ["fresh"]
        assert await stale.membership.unowned() == ["s"]
        assert await stale.membership.take_over("s", stamp=3, to_run=False)
        assert await stale.membership.last_worker("s") == fresh.membership.name


async def test_a_standalone_run_is_not_taken_over_while_it_lives(member):
    async with member() as worker:
        async with member(role=None) as standalone:
            await standalone.journal.submit(submission())
            assert await standalone.journal.claim("s")
            assert await worker.membership.take_over("s", stamp=1) is None
        assert await worker.membership.take_over("s", stamp=2)


async def test_a_process_that_freezes_in_a_write_loses_its_locks_and_writes_later(member, address):
    is_frozen, is_woken = threading.Event(), threading.Event()

    def change(db):
        db.lock("session", "s")
        db.execute("UPDATE sessions SET title = title || '!'")
        is_frozen.set()
        is_woken.wait()
        db.execute("UPDATE sessions SET title = title || '?'")

    async with member() as other, anyio.create_task_group() as tasks:
        await other.journal.submit(submission())
        frozen = pool.Pool(address, new_identity(address.schema))
        tasks.start_soon(to_thread.run_sync, frozen.write, change)
        await eventually(is_frozen.is_set)
        try:
            assert await other.membership.take_over("s", stamp=1)
        finally:
            is_woken.set()
    async with member() as later:
        assert (await later.journal.session("s")).title.endswith("on.!?")
    frozen.close()


async def test_a_burst_of_threads_opens_no_more_connections_than_were_allowed_for(member, address):
    def backend(db):
        return db.execute("SELECT pg_backend_pid(), pg_sleep(0.1)").fetchall()[0][0]

    async with member():  # which makes the tables
        shared = pool.Pool(address, new_identity(address.schema))
        with closing(shared), ThreadPoolExecutor(40) as threads:
            backends = set(threads.map(shared.read, [backend] * 40))
    assert 1 < len(backends) <= address.connections + 3


async def test_a_reader_of_outcomes_passes_none_that_is_yet_to_commit(member):
    names, seen = [f"s{n}" for n in range(60)], []

    async def read():
        while len(seen) < len(names):
            seen.extend(await reader.journal.outcomes(seen[-1].n if seen else 0, 100))

    async with member() as one, member() as other, member() as reader:
        for name in names:
            await begin(one.journal, name)
        with anyio.fail_after(60):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(read)
                for name, writer in zip(names, [one, other] * 30, strict=True):
                    tasks.start_soon(append, writer.journal, name, ended(name))
        assert [outcome.n for outcome in seen] == list(range(1, 61))
        assert await reader.journal.last_outcome() == 60


async def test_text_that_postgresql_cannot_hold_is_kept_and_found(member):
    text = "Before\x00 \\u0000 \\\x00 Épée"
    async with member() as joined:
        await begin(joined.journal, "a", ended("a", text + " answer"), prompt=text)
        assert (await joined.journal.read("a", 0))[0].event.prompt.text == text
        for wanted, count in {"BEFORE": 1, "Épée ANSWER": 1, "\\u0000": 1, "e\x00": 1, "%": 0}.items():
            assert len(await joined.journal.sessions(None, 9, SessionFilter(wanted))) == count
        assert await joined.journal.turn("a\x00") is None


async def test_the_relay_keeps_order_and_tells_of_a_gap(member, table):
    heard, messages = [], [b'"%d %s"' % (n, "é😀".encode() * n * 40) for n in range(100)]
    async with member() as sender, member() as hearer:
        hearer.relay.listen("test", heard.append)
        hearer.relay.on_loss(lambda: heard.append(None))
        sender.relay.listen("test", heard.append)
        for message in messages:
            sender.relay.send("test", message)
        await eventually(lambda: len(heard) >= 100)
        assert heard == messages
        listeners = "query LIKE 'LISTEN%' || (SELECT channel FROM agentd_format) || '%'"
        run_sql(table, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {listeners}")
        await eventually(lambda: heard[-1] is None)


async def test_a_long_outage_is_an_error_that_names_no_password(member, postgres, monkeypatch):
    monkeypatch.setattr(pool, "PATIENCE", 0.2)
    async with member() as joined:
        await joined.journal.submit(submission())
        await to_thread.run_sync(postgres.stop, signal.SIGQUIT)
        try:
            with pytest.raises(Unreachable, match="cannot read the journal in PostgreSQL") as caught:
                await joined.journal.turn("t")
        finally:
            await to_thread.run_sync(postgres.start)
        assert "password" not in str(caught.value)
        assert (await joined.journal.turn("t")).status == "queued"


async def test_a_commit_that_was_cut_off_is_not_made_again(member, address, table):
    attempts = []

    def change(db):
        attempts.append(db.execute("SELECT pg_backend_pid()").fetchone()[0])
        run_sql(table, "SELECT pg_terminate_backend(%s, 5000)", attempts[-1])

    async with member():
        own = pool.Pool(address, new_identity(address.schema))
        with pytest.raises(Unconfirmed):
            await to_thread.run_sync(own.write, change)
        own.close()
    assert len(attempts) == 1
