"""What the port promises, on either engine."""

import anyio
import pytest

from ports.errors import NotFound, OwnershipLost, StorageError
from ports.events import CancelRequested, NoteAdded
from ports.records import Record
from tests.journal.support import opening_error, sql, submission


def note(seq, text="x"):
    return Record.of(seq, 0, NoteAdded("t", "test", text))


async def test_mail_survives_until_its_owner_has_appended_it(process):
    async with process() as journal:
        await journal.submit(submission())
        await journal.request_cancel("t")
        await journal.request_cancel("t")
        await (await journal.claim("s")).inbox()
    async with process() as journal:
        lease = await journal.claim("s")
        mail = await lease.inbox()
        assert [event for _, event in mail] == [submission().accepted, CancelRequested("t")]
        await lease.append([Record.of(1, 0, mail[0][1])], [mail[0][0]])
        assert await lease.inbox() == mail[1:]
        assert [record.event for record in await journal.read("s", 0)] == [submission().accepted]


async def test_a_session_has_one_owner_until_it_releases_or_dies(process):
    async with process() as survivor:
        async with process() as doomed:
            await doomed.submit(submission())
            assert await doomed.claim("s")
            assert (await doomed.claim("s"), await survivor.claim("s")) == (None, None)
            assert ((await survivor.turn("t")).runner, await survivor.adopt("t")) == ("elsewhere", False)
        assert (await survivor.turn("t")).runner == "gone"
        assert await survivor.claim("s")
        assert await survivor.adopt("t")
        assert (await survivor.turn("t")).runner == "here"


async def test_a_replaced_owner_can_append_nothing(process, home):
    async with process() as stale, process() as fresh:
        await stale.submit(submission())
        old = await stale.claim("s")
        sql(home, "UPDATE sessions SET owner = NULL")  # as if it had been taken for dead
        new = await fresh.claim("s")
        with pytest.raises(OwnershipLost):
            await old.append([note(1, "stale")])
        await old.abandon()
        await new.append([note(1, "fresh")])
        assert [record.event.text for record in await stale.read("s", 0)] == ["fresh"]


async def test_an_owner_cannot_leave_with_mail_unread(process):
    async with process() as owner, process() as other:
        await owner.submit(submission())
        lease = await owner.claim("s")
        [(mail_id, _)] = await lease.inbox()
        await lease.append([note(1)], [mail_id])
        await other.request_cancel("t")
        assert not await lease.release()
        [(mail_id, _)] = await lease.inbox()
        await lease.append([note(2)], [mail_id])
        assert await lease.release()
        assert await other.claim("s")


async def test_another_processs_write_reaches_the_owner_and_watchers(process):
    async with process() as owner, process() as other:
        await owner.submit(submission())
        lease = await owner.claim("s")
        await lease.inbox()
        with owner.watch("s") as changes:
            await other.submit(submission("u"))
            await changes.wait()
            await lease.wait_for_mail()
        assert [event.turn_id for _, event in await lease.inbox()] == ["t", "u"]


async def test_racing_submissions_of_one_id_store_one_turn(process):
    outcomes = []

    async def submit(journal):
        outcomes.append(await journal.submit(submission(grants={"TOKEN": "x"})))

    async with process() as first, process() as second, anyio.create_task_group() as tasks:
        for journal in [first, second] * 10:
            tasks.start_soon(submit, journal)
    assert outcomes.count(None) == 1


async def test_one_refused_write_does_not_fail_those_committed_with_it(process):
    async def misnumbered(lease):
        with pytest.raises(OwnershipLost):
            await lease.append([note(7)])

    async with process() as journal:
        await journal.submit(submission())
        lease = await journal.claim("s")
        async with anyio.create_task_group() as tasks:
            for n in range(20):
                tasks.start_soon(journal.submit, submission(f"t{n}", f"s{n}"))
                tasks.start_soon(misnumbered, lease)
        assert (await journal.counts())["sessions"] == 21


async def test_pages_are_bounded_in_count_and_bytes_and_miss_nothing(process):
    async with process() as journal:
        await journal.submit(submission())
        await (await journal.claim("s")).append([note(seq, "x" * 3_000_000) for seq in range(1, 6)])
        assert [record.seq for record in await journal.read("s", 0)] == [1, 2]
        assert [record.seq for record in await journal.read("s", 2, 1)] == [3]
        assert await journal.read("s", 5) == []
        with pytest.raises(NotFound, match="'other'"):
            await journal.read("other", 0)


async def test_one_daemon_per_home(process):
    async with process(as_daemon=True):
        assert "another daemon" in await opening_error(process, as_daemon=True)


@pytest.mark.parametrize(("change", "cause"), [("version = 99", "newer agentd"), ("data = '{}'", "damaged")])
async def test_an_event_that_cannot_be_understood_is_an_error_and_not_skipped(process, home, change, cause):
    async with process() as journal:
        await journal.submit(submission())
        await (await journal.claim("s")).append([note(1)])
        sql(home, f"UPDATE events SET {change}")
        [record] = await journal.read("s", 0)
    with pytest.raises(StorageError, match=cause):
        _ = record.event
