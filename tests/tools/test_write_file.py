import errno
import os
import stat

import pytest

from adapters.tools.atomic import write_atomically

CHANGES = [("write_file", {"content": "new"}), ("edit_file", {"old_string": "old", "new_string": "new"})]


async def test_a_new_file_gets_its_parents_its_exact_bytes_and_the_umask(bench):
    previous = os.umask(0o027)
    try:
        assert await bench.text("write_file", path="a/b/c", content="é\r\n\0") == "Created a/b/c (5 bytes)."
    finally:
        os.umask(previous)
    assert (bench.root / "a/b/c").read_bytes() == "é\r\n\0".encode()
    assert [stat.S_IMODE((bench.root / name).stat().st_mode) for name in ("a/b", "a/b/c")] == [0o750, 0o640]


async def test_the_longest_name_and_empty_content_work(bench):
    await bench.text("write_file", path="n" * 255, content="")
    assert (bench.root / ("n" * 255)).read_bytes() == b""


async def test_a_dangling_symlink_gets_its_target(bench):
    (bench.root / "link").symlink_to("sub/target")
    await bench.text("write_file", path="link", content="new")
    assert (bench.root / "sub/target").read_text() == "new"


@pytest.mark.parametrize(("tool", "arguments"), CHANGES)
class TestChangingAFile:
    async def test_mode_owner_and_symlink_are_kept(self, bench, tool, arguments):
        path = bench.put("script", "old")
        if os.geteuid() == 0:
            os.chown(path, 1234, 5678)
        path.chmod(0o2751)
        before = path.stat()
        (bench.root / "link").symlink_to("script")
        await bench.text(tool, path="link", **arguments)
        after = path.stat()
        assert (after.st_mode, after.st_uid, after.st_gid) == (before.st_mode, before.st_uid, before.st_gid)
        assert path.read_text() == "new"
        assert (bench.root / "link").is_symlink()

    async def test_a_reader_never_sees_a_mixture(self, bench, tool, arguments):
        with bench.put("file", "old").open() as reader:
            await bench.text(tool, path="file", **arguments)
            assert reader.read() == "old"

    async def test_read_only_and_special_files_are_refused(self, bench, tool, arguments):
        bench.put("locked", "old").chmod(0o444)
        os.mkfifo(bench.root / "fifo")
        assert await bench.error(tool, path="locked", **arguments) == "locked: the file is read-only"
        assert "not a regular file" in await bench.error(tool, path="fifo", **arguments)
        assert "is a directory" in await bench.error(tool, path=".", **arguments)
        assert "not a directory" in await bench.error(tool, path="locked/below", **arguments)
        assert (bench.root / "locked").read_text() == "old"

    async def test_a_full_disk_leaves_the_old_file_and_no_other(self, bench, tool, arguments, monkeypatch):
        def full(descriptor):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        path = bench.put("file", "old")
        monkeypatch.setattr(os, "fsync", full)
        assert await bench.error(tool, path="file", **arguments) == "file: No space left on device"
        assert path.read_text() == "old"
        assert os.listdir(bench.root) == ["file"]


def test_an_edit_does_not_overwrite_a_change_made_meanwhile(bench):
    path = bench.put("file", "old")
    version = path.stat()
    path.write_text("someone else's")
    with pytest.raises(OSError, match="changed during the edit"):
        write_atomically(str(path), b"new", based_on=version)
    assert path.read_text() == "someone else's"
