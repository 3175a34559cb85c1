import random
import sqlite3
from contextlib import closing

import pytest

from adapters.journal.eraser import Eraser
from ports.errors import Conflict, NotFound
from ports.events import NoteAdded, NoticePosted
from tests.journal.support import append, begin, ended, opened, sql
from tests.support.waiting import eventually


def on_disk(home):
    """Only for a closed journal, or at a test's end: closing its files drops SQLite's locks."""
    return b"".join(path.read_bytes() for path in home.glob("journal.db*"))


async def test_a_session_that_is_unfinished_or_owned_is_kept(tmp_path):
    async with opened(tmp_path) as journal, opened(tmp_path) as other:
        await begin(journal, "a")
        with pytest.raises(Conflict, match="unfinished turn, a"):
            await journal.delete("a")
        await append(journal, "a", ended("a"))
        for owner in (journal, other):
            lease = await owner.claim("a")
            with pytest.raises(Conflict, match="in use"):
                await journal.delete("a")
            assert await journal.delete_idle(1, 10) == []
            await lease.release()
        await journal.delete("a")
        assert await other.turn("a") is None
        with pytest.raises(NotFound):
            await journal.delete("a")


async def test_only_old_idle_sessions_expire_oldest_first(tmp_path):
    async with opened(tmp_path) as journal:
        await begin(journal, "unfinished", at=1)
        for name, at in [("new", 100), ("older", 5), ("oldest", 2), ("old", 9)]:
            await begin(journal, name, ended(name), at=at)
        assert [await journal.delete_idle(50, 2) for _ in range(3)] == [["oldest", "older"], ["old"], []]
        assert [info.session_id for info in await journal.sessions(None, 9)] == ["new", "unfinished"]


@pytest.mark.parametrize("is_erased", [True, False])
async def test_an_id_can_be_used_again_as_a_new_incarnation(tmp_path, monkeypatch, is_erased):
    incarnations = set()
    if not is_erased:
        monkeypatch.setattr(Eraser, "erase", lambda self: eventually(lambda: True))
    async with opened(tmp_path) as journal:
        for prompt in ("One.", "Two."):
            await begin(journal, "a", ended("a"), prompt=prompt)
            assert (await journal.read("a", 0))[0].event.prompt.text == prompt
            incarnations.add((lease := await journal.claim("a")).incarnation)
            await lease.release()
            await journal.delete("a")
            with pytest.raises(NotFound):
                await journal.read("a", 0)
    assert len(incarnations) == 2


@pytest.mark.sqlite
async def test_no_fragment_of_deleted_text_stays_in_a_small_journal(tmp_path):
    rng, names = random.Random(1), [f"s{n}" for n in range(60)]  # a seed where zeroing alone leaves some
    doomed = rng.sample(names, 30)

    def text(name):
        return ("SECRET " if name in doomed else "public ") * rng.choice([1, 5, 20, 60, 100, 200])

    async with opened(tmp_path) as journal:
        for name in names:
            await begin(journal, name, prompt=text(name))
        for name in rng.choices(names, k=300):
            await append(journal, name, *(NoteAdded(name, "t", text(name)) for _ in range(3)))
        for name in rng.sample(names, 60):
            await append(journal, name, ended(name, text(name)))
        for name in doomed:
            await journal.delete(name)
        assert (on_disk(tmp_path).count(b"SECRET"), b"public" in on_disk(tmp_path)) == (0, True)


@pytest.mark.sqlite
async def test_a_journal_too_large_to_rewrite_is_zeroed_and_shrinks(tmp_path, monkeypatch):
    monkeypatch.setattr("adapters.journal.sqlite.writer._SMALL", 0)
    async with opened(tmp_path) as journal:
        await begin(journal, "a", *[NoteAdded("a", "t", "SECRET " * 1000)] * 300, ended("a", "SECRET"))
        await journal.post("a", NoticePosted("", "t", "SECRET"))
        await begin(journal, "b", prompt="public")
        await journal.delete("a")
        assert sql(tmp_path, "PRAGMA integrity_check") == [("ok",)]
        left = on_disk(tmp_path)
    assert (b"SECRET" in left, b"public" in left, len(left) < 200_000) == (False, True, True)


@pytest.mark.sqlite
async def test_the_log_is_emptied_once_a_long_reader_has_finished(tmp_path, monkeypatch):
    monkeypatch.setattr("adapters.journal.eraser._RETRY_INTERVAL", 0.01)
    log = tmp_path / "journal.db-wal"
    async with opened(tmp_path) as journal:
        await begin(journal, "a", ended("a"), prompt="SECRET")
        with closing(sqlite3.connect(tmp_path / "journal.db", isolation_level=None)) as reader:
            reader.executescript("BEGIN; SELECT * FROM events;")
            await journal.delete("a")
            assert b"SECRET" in log.read_bytes()
        await eventually(lambda: not log.stat().st_size)
        assert b"SECRET" not in on_disk(tmp_path)


@pytest.mark.sqlite
async def test_the_next_process_finishes_a_deletion_that_was_cut_short(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Eraser, "erase", lambda self: eventually(lambda: True))
        async with opened(tmp_path) as journal:
            await begin(journal, "a", ended("a"), prompt="SECRET")
            await journal.delete("a")
    assert b"SECRET" in on_disk(tmp_path)
    async with opened(tmp_path):
        await eventually(lambda: not sql(tmp_path, "SELECT * FROM limbo"))
    assert b"SECRET" not in on_disk(tmp_path)
