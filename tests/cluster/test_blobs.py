"""Scratchpads and the spool in PostgreSQL, as processes with homes of their own see them."""

import io
import random
import tracemalloc
from contextlib import asynccontextmanager
from functools import partial

import anyio
import pytest
from anyio import to_thread

from adapters.journal.engine import Unconfirmed
from adapters.journal.postgres import pool
from adapters.journal.postgres.address import Address
from adapters.journal.postgres.opening import open_postgres
from adapters.scratchpad import shared
from adapters.scratchpad.store import FileScratchpads
from agentd.service.forks import fork
from bench.cluster.servers import run_sql
from ports.blobs import CHUNK_BYTES
from ports.errors import NotFound, StorageError, UsageError
from ports.scratchpad import ScratchpadSettings
from ports.spool import Tail
from ports.storage import JournalSettings
from tests.scratchpad.support import Desk, handle_in, macro, open_under
from tests.support.embedded import FunctionTool, Gate
from tests.support.scripts import bash, call, calls

pytestmark = pytest.mark.cluster


@pytest.fixture
def sql(table):
    return partial(run_sql, table)


@pytest.fixture
def join(table, tmp_path):
    def join(host):
        return open_postgres(
            Address(JournalSettings(**table), {}), tmp_path / host, as_daemon=False, capacity=9
        )

    return join


@pytest.fixture
def desk_on(join, tmp_path):
    @asynccontextmanager
    async def desk_on(host, **quota):
        async with join(host) as joined:
            desk = Desk(tmp_path)
            desk.blobs = joined.blobs
            desk.pads = FileScratchpads(tmp_path / host, ScratchpadSettings(**quota), joined.blobs)
            desk.pad = desk.pads.of("s", None)
            desk.set(scratchpad=desk.pad)
            yield desk

    yield desk_on
    assert open_under(tmp_path) == []


async def test_every_slice_is_what_a_file_would_give(desk_on):
    chance = random.Random(1)
    lines = [b"x" * (CHUNK_BYTES - 1), *(b"%d" % n * chance.choice([0, 1, 9000]) for n in range(300))]
    lines[100] = b"long" * CHUNK_BYTES
    async with desk_on("x") as x, desk_on("y") as y:
        files = x.pads.of("s", x.place)
        for data in (b"", b"\n".join(lines), b"a\n" * CHUNK_BYTES * 2):
            there, here = await x.add(data), (await files.create("cli", data)).id
            assert await y.content(there) == data
            for skip in (0, 1, 2, 100, 101, 250, 301, CHUNK_BYTES // 2, 10**9):
                for count in (0, 1, 120, CHUNK_BYTES):
                    part = {"skip_lines": skip, "num_lines": count, "skip_bytes": chance.choice([0, 5])}
                    got, wanted = (
                        await y.pad.read(there, 30_000, **part),
                        await files.read(here, 30_000, **part),
                    )
                    assert (got.data, got.more, got.entry.lines) == (
                        wanted.data,
                        wanted.more,
                        wanted.entry.lines,
                    )
        assert await y.pad.expand(macro(there, skip_lines=7, num_lines=1), 99) == "a"
        with pytest.raises(UsageError, match="not a scratchpad id"):
            await y.content("%")
        with pytest.raises(NotFound):
            await y.pads.of("another", None).read(there, 1)
    assert len(x.files()) == 3  # an agent's stay in its folder


async def test_a_large_entry_takes_little_memory_and_a_line_of_it_one_chunk(desk_on, monkeypatch):
    async with desk_on("x") as x:
        sink, fetched, fetch = x.pad.capture("bash", 1000), [], x.blobs.chunk
        tracemalloc.start()
        try:
            for n in range(60):
                await sink.write(b"%063d\n" % n * (1 << 14))
            entry = (await sink.close()).entry
            found = await x.json("search_scratchpad", id=entry.id, query="59")
            assert tracemalloc.get_traced_memory()[1] < 12 << 20
        finally:
            tracemalloc.stop()
        assert (entry.size, found["total_matches"]) == (60 << 20, 1 << 14)
        monkeypatch.setattr(x.blobs, "chunk", lambda *which: fetched.append(which) or fetch(*which))
        piece = await x.pad.read(entry.id, 99, skip_lines=(50 << 14) + 7, num_lines=1)
        assert (int(piece.data), len(fetched)) == (50, 1)


async def test_hosts_that_write_at_once_keep_to_one_quota(desk_on, sql, monkeypatch):
    async with desk_on("x", max_entries=5, max_mb=1) as x, desk_on("y", max_entries=5, max_mb=1) as y:
        async with anyio.create_task_group() as tasks:
            for desk in (x, y) * 8:
                tasks.start_soon(desk.add, "small")
        assert len(await x.ids()) == 5
        large = [await desk.add("x" * (1 << 18)) for desk in (x, y, x, y)]
        assert await x.ids() == await y.ids() == large
        assert sql("SELECT count(*) FROM blob_chunks") == [(4,)]
        monkeypatch.setattr(shared, "random_id", lambda: large[1])
        with pytest.raises(UsageError, match="no free id"):
            await x.add("a clash")
        assert await y.ids() == large


async def test_an_outage_is_told_as_such_and_small_output_never_notices(desk_on, postgres, monkeypatch):
    monkeypatch.setattr(pool, "PATIENCE", 0)
    async with desk_on("x") as x:
        entry = await x.add("kept")
        await to_thread.run_sync(postgres.stop)
        try:
            assert await x.text("bash", command="printf small") == "small"
            text = await x.text("bash", command="seq 50000")
            errors = [
                await x.error("get_scratchpad", id=entry),
                await x.error("delete_scratchpad", id=entry),
                await x.error("create_scratchpad", text="new"),
                await x.error("list_scratchpads"),
            ]
        finally:
            await to_thread.run_sync(postgres.start)
        assert "could not keep this output: its database does not answer" in text
        assert (text.split()[-1], "SCRATCHPAD_DATA" in text) == ("50000", False)
        assert all("does not answer" in error and str(postgres.port) not in error for error in errors)
        assert await x.ids() == [entry]


async def test_an_upload_outlasts_its_connection_and_a_commit_in_doubt(desk_on, sql, monkeypatch):
    data, write, doubts = random.randbytes(9 * CHUNK_BYTES), pool.Pool.write, []

    def unsure(self, change, asked_at=None):
        result = write(self, change, asked_at)
        if len(doubts) % 2 == 0:
            sql("SELECT pg_terminate_backend(%s, 9000)", self._idle[-1].raw.info.backend_pid)
        doubts.append(change)
        if len(doubts) % 2:
            raise Unconfirmed("the answer was lost")
        return result

    async with desk_on("x") as x:
        with monkeypatch.context() as patch:
            patch.setattr(pool.Pool, "write", unsure)
            entry = await x.add(b"\0" + data)
        assert len(doubts) == 6
        assert (await x.ids(), await x.content(entry)) == ([entry], b"\0" + data)


async def test_what_never_became_whole_or_got_a_session_is_swept_up(desk_on, sql):
    class Failing(io.BytesIO):
        def read(self, most):
            return super().read(most) or self.fail()

    def broke():
        raise OSError

    async with desk_on("x") as x:
        content = Failing(bytes(4 * CHUNK_BYTES))
        content.fail = broke
        with pytest.raises(OSError):  # noqa: PT011
            x.blobs.put("s", ["half"], b"", content, None)
        assert await x.ids() == []
        await x.pads.of("never", None).create("cli", b"for a fork that failed")
        early = await x.add("for a fork")
        sql("INSERT INTO sessions (id, created_at, updated_at, title, cwd) VALUES ('s', 0, 0, '', '')")
        sql("UPDATE blobs SET loose_since = loose_since - interval '2 hours'")
        await x.pads.of("soon", None).create("cli", b"for a fork under way")
    async with desk_on("y") as y:
        assert await y.ids() == [early]
        assert sql("SELECT session FROM blobs ORDER BY 1") == [("s",), ("soon",)]
        content = Failing(bytes(4 * CHUNK_BYTES))
        content.fail = lambda: sql("DELETE FROM blobs WHERE name IS NULL") or b""
        with pytest.raises(StorageError, match="a part of it was removed"):
            y.blobs.put("s", ["half"], b"", content, None)


async def test_a_fork_has_copies_and_retention_takes_only_the_idle_sessions(rig, table, sql):
    async with rig.open(bash("seq 50000"), "Done.", config={"journal": table}) as agent:
        await agent.run()
        journal = agent.service.ports.journal
        await fork(agent.service, "s", new_session="f")
        sql("UPDATE sessions SET updated_at = 0 WHERE id = 's'")
        assert await journal.delete_idle(1, 9) == ["s"]
        [(session, copy)] = sql("SELECT session, name FROM blobs")
        rig.server.add(calls(call("get_scratchpad", id=copy, skip_lines=24_999, num_lines=1)), "OK.")
        await agent.run(session_id=session)
    first, line = rig.server.requests[-1].tool_results
    assert (session, handle_in(first), line.strip()) == ("f", copy, "25000")


async def test_only_the_owner_changes_a_tail_and_the_turns_end_removes_it(rig, table, sql, join):
    gate = Gate()
    tools = [FunctionTool("wait", gate.pass_through)]
    async with (
        join("y") as other,
        rig.open(calls(call("wait")), "Done.", config={"journal": table}, tools=tools) as agent,
    ):
        turn_id, spool = await agent.start(), agent.service.ports.spool
        await gate.reached.wait()
        spool.keep(turn_id, "c", "so far")
        await spool.flush()
        other.tails.apply({"c": Tail(turn_id, "stale"), "d": Tail(turn_id, "stale")})
        other.tails.apply({"c": None})
        assert (other.tails.load("c"), other.tails.load("d")) == ("so far", "")
        gate.open()
        await agent.service.wait(turn_id)
        spool.keep(turn_id, "late", "so far")
        await spool.flush()
        assert sql("SELECT * FROM tails") == []
