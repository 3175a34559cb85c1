"""The lock, links, modes and failed writes."""

import errno
import fcntl
import os

import anyio
import pytest

from adapters.mirror.file import FileMirror
from ports.errors import UsageError
from tests.mirror.support import jsonl, turn
from tests.models.support import user


@pytest.fixture
def held(standing):
    with standing.lock.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        print(4242, file=lock, flush=True)
        yield lock


@pytest.fixture
def outside(tmp_path):
    path = tmp_path / "outside"
    path.write_bytes(jsonl(turn("user", "Private.")))
    return path


async def test_a_sync_waits_for_the_lock_and_takes_in_what_its_holder_wrote(standing, held):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(standing.sync)
        await anyio.wait_all_tasks_blocked()
        standing.append(turn("user", "Theirs."))
        assert (await standing.mirror.read(standing.place, False))[0] == [turn("user", "Theirs.")]
        held.close()
    assert standing.texts == ["Theirs."]
    assert standing.lock.read_text() == f"{os.getpid()}\n"
    with standing.lock.open() as again:
        fcntl.flock(again, fcntl.LOCK_EX | fcntl.LOCK_NB)


async def test_the_wait_is_bounded_and_can_be_cancelled(standing, held):
    standing.add(user("Go."))
    with anyio.move_on_after(0.06) as scope:
        await standing.sync()
    assert scope.cancelled_caught
    standing.mirror = FileMirror(patience=0.01)
    synced = await standing.sync()
    assert synced.digest is None
    assert "process 4242 has held" in synced.warnings[0]
    assert not standing.file.exists()


async def test_a_new_file_is_private_and_an_old_one_keeps_its_mode(standing):
    standing.add(user("One."))
    await standing.sync()
    assert standing.file.stat().st_mode & 0o777 == 0o600
    standing.file.chmod(0o664)
    standing.add(user("Two."))
    await standing.sync()
    assert (standing.file.stat().st_mode & 0o777, len(standing.turns)) == (0o664, 2)


async def test_a_link_out_of_the_workspace_needs_trust_and_stays_a_link(standing, outside):
    standing.file.symlink_to(outside)
    standing.add(user("Go."))
    synced = await standing.sync()
    assert (synced.digest, synced.taken_in) == (None, None)
    assert "outside the workspace" in synced.warnings[0]
    with pytest.raises(UsageError, match="outside the workspace"):
        await standing.mirror.read(standing.place, False)
    standing.trusted = True
    await standing.sync()
    assert standing.file.is_symlink()
    assert standing.turns == [turn("user", "Private."), turn("user", "Go.")]


@pytest.mark.parametrize(("name", "synced"), [("session.lock", False), (".session.jsonl.draft", True)])
async def test_a_link_is_never_followed_for_the_lock_or_the_draft(standing, outside, name, synced):
    (standing.folder / name).symlink_to(outside)
    standing.trusted = True
    standing.add(user("Go."))
    assert bool((await standing.sync()).digest) == synced
    assert outside.read_bytes() == jsonl(turn("user", "Private."))


@pytest.mark.parametrize("name", ["session.jsonl", "session.lock"])
@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink(path, path)])
async def test_what_is_not_a_file_is_a_warning(standing, name, make):
    make(standing.folder / name)
    synced = await standing.sync()
    assert synced.digest is None
    assert str(standing.folder / name) in synced.warnings[0].partition("was not synced")[2]


@pytest.mark.parametrize("mishap", ["full disk", "editor"])
async def test_a_write_that_fails_leaves_the_file_and_the_next_catches_up(standing, monkeypatch, mishap):
    def fsync(_):
        if mishap == "full disk":
            raise OSError(errno.ENOSPC, "No space left on device")
        standing.append(turn("user", "Theirs."))

    await standing.take_in(turn("user", "One."))
    standing.add(user("Two."))
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        assert (await standing.sync()).digest is None
    assert sorted(os.listdir(standing.folder)) == ["session.jsonl", "session.lock"]
    await standing.sync()
    assert standing.texts == ["One.", *["Theirs."] * (mishap == "editor"), "Two."]
    assert len(standing.turns) == len(standing.texts)
