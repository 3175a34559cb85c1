import errno
import os
import signal
import sys

import anyio
import pytest

from adapters.scratchpad import draft
from ports.errors import NotFound, UsageError
from ports.scratchpad import Entry, Query
from tests.scratchpad.support import Desk

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
CHILD = """
import anyio, os, pathlib, sys
from tests.scratchpad.support import Desk
desk = Desk(pathlib.Path(sys.argv[1]), max_entries=20)
async def main():
    {}
anyio.run(main)
"""


async def in_child(top, line):
    return await anyio.run_process([sys.executable, "-c", CHILD.format(line), str(top)], check=False)


@pytest.mark.parametrize(
    ("data", "ending"),
    [
        (b"", "0-cli.txt"),
        (b"a\nb", "2-cli.txt"),
        (b"a\r\nb\r\n", "2-cli.txt"),
        (b"a" * 23 + b"\x08", "0-cli.dat"),
        (b"a" * 24 + b"\0", "1-cli.txt"),
    ],
)
async def test_a_file_is_named_for_its_id_lines_and_creator(desk, data, ending):
    entry_id = await desk.add(data)
    assert desk.files() == [f"{entry_id}-{ending}"]
    assert await desk.content(entry_id) == data


async def test_a_creator_cannot_shape_the_path(desk):
    entry = await desk.pad.create("../mcp-é/" + "x" * 300, b"a")
    assert desk.files() == [f"{entry.id}-1-___mcp___{'x' * 55}.txt"]
    assert (await desk.pad.listing()).entries == (entry,)


async def test_existing_and_legacy_entries_are_read_and_left_unchanged(desk):
    files = {"zzzz-run_command.txt": b"a\nb\nc", "k3f9-1-cli.txt": b"a\n", "aaaa-0-run_command.dat": PNG}
    for age, (name, content) in enumerate(files.items()):
        desk.put(name, content)
        os.utime(desk.folder / name, (age, age))
    assert (await desk.pad.listing()).entries == (
        Entry("zzzz", 5, 3, "run_command"),
        Entry("k3f9", 2, 1, "cli"),
        Entry("aaaa", len(PNG), 0, "run_command", True, "image/png"),
    )
    assert (await desk.pad.read("zzzz", 99, skip_lines=1)).data == b"b\nc"
    assert (await desk.pad.search("zzzz", Query("a"))).total_matches == 1
    assert desk.files() == sorted(files)


async def test_reading_makes_no_directory(desk):
    assert await desk.ids() == []
    with pytest.raises(NotFound):
        await desk.content("aaaa")
    assert not desk.folder.exists()


@pytest.mark.parametrize("given", ["*", "????", "k3f", "", "k3f9\n", "../x", "K3F9", "k3f9-1"])
async def test_an_id_is_never_a_pattern(desk, given):
    desk.put("k3f9-1-cli.txt")
    with pytest.raises(UsageError, match="not a scratchpad id"):
        await desk.pad.delete(given)
    assert await desk.ids() == ["k3f9"]


@pytest.mark.parametrize(("quota", "left"), [({"max_entries": 3}, 3), ({"max_mb": 1}, 5)])
async def test_the_oldest_are_evicted(tmp_path, quota, left):
    desk = Desk(tmp_path, **quota)
    made = [await desk.add("x" * 200_000) for _ in range(8)]
    assert await desk.ids() == made[-left:]


async def test_a_deliberate_entry_is_refused_and_never_cut(tmp_path):
    desk = Desk(tmp_path, max_mb=1)
    with pytest.raises(UsageError, match=r"262144 bytes.*max_mb"):
        await desk.add("x" * 262_145)


async def test_what_is_not_an_entry_is_never_read_evicted_or_deleted(tmp_path):
    desk, outside = Desk(tmp_path, max_entries=1), tmp_path / "outside"
    outside.write_text("private")
    for name in ("todo-list.txt", "README.md", "2024-01-notes.txt"):
        desk.put(name)
    (desk.folder / "link-1-cli.txt").symlink_to(outside)
    (desk.folder / "fold-1-cli.txt").mkdir()
    os.mkfifo(desk.folder / "fifo-1-cli.txt")
    strangers = desk.files()
    for entry_id in ("todo", "link", "fold", "fifo"):
        for attempt in (desk.content, desk.pad.delete):
            with pytest.raises(NotFound):
                await attempt(entry_id)
    await desk.add("a")
    last = await desk.add("b")
    assert desk.files() == sorted([*strangers, f"{last}-1-cli.txt"])


async def test_the_directory_may_be_a_link_only_within_the_workspace(desk, tmp_path):
    for target in (tmp_path / "outside", desk.root / "shared"):
        target.mkdir()
    desk.folder.symlink_to(tmp_path / "outside")
    with pytest.raises(UsageError, match="outside the workspace"):
        await desk.add("a")
    assert "could not keep" in (await desk.pad.fit("bash", b"x" * 5000, 1000)).text
    assert os.listdir(tmp_path / "outside") == []
    desk.folder.unlink()
    desk.folder.symlink_to("../shared")
    entry_id = await desk.add("a")
    assert os.listdir(desk.root / "shared") == [f"{entry_id}-1-cli.txt"]


async def test_a_session_has_a_private_one_until_it_is_forgotten(desk):
    mine, other = desk.pads.of("../s", None), desk.pads.of("t", None)
    await mine.create("cli", b"a")
    assert (await other.listing()).count == 0
    assert [path.stat().st_mode & 0o077 for path in desk.home.rglob("*")] == [0, 0, 0]
    await other.create("cli", b"b")
    await desk.add("c")
    for session_id in ("../s", "s", "unknown"):
        await desk.pads.forget(session_id)
    assert [(await pad.listing()).count for pad in (mine, other, desk.pad)] == [0, 1, 1]


async def test_concurrent_tasks_and_processes_keep_whole_entries_within_the_quota(tmp_path):
    desk = Desk(tmp_path, max_entries=20)

    async def elsewhere():
        ended = await in_child(tmp_path, "for _ in range(40): await desk.add('x' * 9000)")
        assert ended.returncode == 0, ended.stderr

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(elsewhere)
        tasks.start_soon(elsewhere)
        for _ in range(40):
            tasks.start_soon(desk.add, "x" * 9000)
    assert len(set(await desk.ids())) == len(desk.files()) == 20
    assert {entry.size for entry in (await desk.pad.listing()).entries} == {9000}


async def test_an_id_that_is_taken_is_drawn_again(desk, monkeypatch):
    desk.put("aaaa-7-bash.txt")
    monkeypatch.setattr(draft, "random_id", iter(["aaaa", "bbbb"]).__next__)
    assert await desk.add("a") == "bbbb"


async def test_a_crash_in_the_middle_of_an_entry_leaves_nothing(desk, tmp_path):
    line = "sink = desk.pad.capture('bash', 99); await sink.write(b'x' * 999999); os.kill(os.getpid(), 9)"
    assert (await in_child(tmp_path, line)).returncode == -signal.SIGKILL
    assert os.listdir(desk.folder) == []


async def test_without_nameless_files_an_entry_is_copied_and_stale_copies_go(desk, monkeypatch):
    real = os.open

    def as_on_nfs(path, flags, *more, **options):
        if flags & os.O_TMPFILE == os.O_TMPFILE:
            raise OSError(errno.EOPNOTSUPP, "not supported")
        return real(path, flags, *more, **options)

    desk.put(stale := ".agentd-draft-0123456789abcdef")
    os.utime(desk.folder / stale, (0, 0))
    monkeypatch.setattr(os, "open", as_on_nfs)
    entry_id = await desk.add("whole")
    assert desk.files() == [f"{entry_id}-1-cli.txt"]
    assert await desk.content(entry_id) == b"whole"
