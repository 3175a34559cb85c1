"""A file that the kernel has in memory is read on the event loop, under the same checks as any other."""

import os

import pytest

from adapters.tools.cached import read_small
from ports.tools import ToolError


@pytest.fixture
async def file(bench):
    file = bench.put("sub/a", "first")
    await bench.text("read_file", path="sub/a")
    if read_small(str(file), 100) is None:
        pytest.skip("this file system cannot be read without waiting")
    return file


async def test_a_change_is_seen(bench, file):
    file.write_text("second\nthird")
    assert await bench.text("read_file", path="sub/a") == "1\tsecond\n2\tthird"


async def test_a_larger_file_is_left_to_a_thread(file):
    assert (read_small(str(file), 5), read_small(str(file), 4)) == (b"first", None)


@pytest.mark.parametrize("swapped", ["sub", "sub/a"])
async def test_a_symlink_that_appears_after_the_gate_is_refused(bench, file, swapped):
    action = await bench.plan("read_file", path="sub/a")
    moved = (bench.root / swapped).rename(bench.root.parent / "moved")
    (bench.root / swapped).symlink_to(moved)
    assert file.read_text() == "first"
    with pytest.raises(ToolError, match="symbolic link"):
        await bench.run(action, path="sub/a")


async def test_the_gate_is_shown_where_a_symlink_leads(bench, file):
    (bench.root / "link").symlink_to("sub")
    assert (bench.root / "link/a").read_text() == "first"
    assert (await bench.plan("read_file", path="link/a")).reads == (str(file),)


async def test_a_pipe_in_its_place_is_refused(bench, file):
    file.unlink()
    os.mkfifo(file)
    assert "not a regular file" in await bench.error("read_file", path="sub/a")
