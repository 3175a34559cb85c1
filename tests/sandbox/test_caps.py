import pytest

from ports.sandbox import Exit
from tests.sandbox.support import WITH_PYTHON, processes_with, python, unique_sleep


async def test_a_command_may_have_as_many_processes_as_the_cap(shell):
    assert await shell("sleep 0.3 & sleep 0.3 & wait", max_processes=3) == (Exit(0), "")


async def test_one_process_more_ends_it_and_names_the_key(shell):
    sleep = unique_sleep()
    ended, output = await shell(f"trap 'exit 0' TERM; {sleep} & {sleep} & {sleep} & wait", max_processes=3)
    assert ended == Exit(137)
    assert "it had 4 processes, and `[sandbox] max_processes` is 3" in output
    assert processes_with(sleep) == []


async def test_memory_is_counted_over_all_the_processes(shell):
    hold = python("import time; held = b'x' * (40 << 20); time.sleep(300)")
    ended, output = await shell(f"{hold} & {hold} & wait", env=WITH_PYTHON, max_memory_mb=64)
    assert ended == Exit(137)
    assert "`[sandbox] max_memory_mb` is 64" in output


@pytest.mark.parametrize(
    "code",
    ["held = mmap.mmap(-1, 256 << 20, mmap.MAP_PRIVATE)", "held = b'x' * (30 << 20); os.fork(); os.fork()"],
    ids=["reserved", "shared by forks"],
)
async def test_memory_that_is_not_really_used_does_not_count(shell, code):
    script = python(f"import mmap, os, time; {code}; time.sleep(0.3)")
    assert await shell(script, env=WITH_PYTHON, max_memory_mb=90) == (Exit(0), "")
