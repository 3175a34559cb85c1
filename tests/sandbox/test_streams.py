"""A command's input, output and working directory, under every kind."""

import os

import anyio
import pytest

from adapters.common import streams
from ports.sandbox import Command, Exit, Profile, Workspace
from tests.sandbox.support import processes_with, unique_sleep, until

pytestmark = pytest.mark.parametrize("kind", ["off", "bubblewrap", "bubblewrap-0", "landlock"])
either_output = pytest.mark.parametrize("terminal", [False, True])


@pytest.fixture
def run(shell, root):
    def start(script, on_output=shell.seen.extend, timeout=30, **more):
        command = Command(("/bin/bash", "-c", script), Workspace(str(root)), {}, timeout, **more)
        return shell.sandbox.run(command, on_output)

    return start


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(streams, "PATIENCE_SECONDS", 0.01)


def stall(_):
    return anyio.sleep_forever()


async def test_errors_come_apart_and_no_descriptor_leaks(run, shell):
    errors, before = bytearray(), set(os.listdir("/proc/self/fd"))
    script = "cat; echo two >&2; echo three > /dev/stderr; ls /proc/$$/fd > /dev/stdout; exit 3"
    assert await run(script, on_errors=errors.extend, stdin=b"one\n") == Exit(3)
    assert (shell.seen, errors) == (b"one\n0\n1\n2\n", b"two\nthree\n")
    assert set(os.listdir("/proc/self/fd")) <= before


@either_output
async def test_a_failed_start_is_recognised_with_errors_apart(shell, root, terminal):
    command = Command(("absent",), Workspace(str(root)), {}, 30, on_errors=lambda _: None, terminal=terminal)
    with pytest.raises(OSError, match=r"No such file.*absent"):
        await shell.sandbox.run(command, shell.seen.extend)
    assert shell.seen == b""


async def test_the_sandboxs_notes_go_with_the_errors(shell, root):
    errors = bytearray()

    async def take(chunk):
        errors.extend(chunk)

    workspace = Workspace(str(root), profile=Profile(max_processes=1))
    command = Command(("bash", "-c", "sleep 20 | sleep 20"), workspace, {}, 30, on_errors=take)
    assert await shell.sandbox.run(command, shell.seen.extend) == Exit(137)
    assert (shell.seen, b"max_processes" in errors) == (b"", True)


async def test_the_working_directory_may_differ_from_the_root(shell, root, outside):
    (root / "inner").mkdir()
    assert await shell.succeeds("pwd; touch ../made", cwd=str(root / "inner")) == f"{root}/inner\n"
    assert await shell.succeeds("pwd", cwd=str(outside)) == f"{outside}\n"
    with pytest.raises(OSError, match="No such file"):
        await shell("true", cwd=str(root / "absent"))
    with pytest.raises(OSError, match="illegal name"):
        await shell("true", cwd="/\0--help")


@either_output
async def test_a_slow_receiver_holds_the_command_back_and_misses_nothing(run, shell, root, terminal):
    busy = False

    async def take(chunk):
        nonlocal busy
        assert not busy
        busy = True
        if not shell.seen:
            await until((root / "writing").exists)
            await anyio.wait_all_tasks_blocked()
            assert not (root / "written").exists()
        await anyio.lowlevel.checkpoint()
        shell.seen.extend(chunk)
        busy = False

    assert await run("echo; touch writing; seq 50000; touch written", take, terminal=terminal) == Exit(0)
    assert shell.seen.decode() == "\n" + "".join(f"{number + 1}\n" for number in range(50000))


@either_output
async def test_output_waits_for_its_receiver_after_the_exit(run, shell, root, terminal, impatient):
    sleep = unique_sleep()

    async def take(chunk):
        (root / "taken").touch()
        await until(lambda: not processes_with(sleep))
        await anyio.sleep(0.03)  # longer than its patience would be after a timeout
        shell.seen.extend(chunk)

    script = f"{sleep} & echo first; until [ -e taken ]; do :; done; printf %6000s last"
    assert await run(script, take, terminal=terminal) == Exit(0)
    assert shell.seen == b"first\n" + b"last".rjust(6000)


@pytest.mark.parametrize("script", ["yes {}", "echo {}"])
async def test_a_stalled_receiver_does_not_outlast_the_timeout(run, script, impatient):
    mark = unique_sleep()
    assert (await run(script.format(mark), stall, timeout=0.1)).timed_out
    assert processes_with(mark) == []


@pytest.mark.parametrize("exited", [False, True])
async def test_a_stalled_receiver_does_not_outlast_a_cancel(run, exited, impatient):
    mark, stalled = unique_sleep(), anyio.Event()
    script = f"echo {mark}" if exited else f"yes {mark}"
    with anyio.fail_after(20):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(run, script, lambda chunk: stalled.set() or stall(chunk), 300)
            await stalled.wait()
            await until(lambda: not (exited and processes_with(mark)))
            tasks.cancel_scope.cancel()
    assert processes_with(mark) == []


async def test_a_cancelled_commands_last_words_are_awaited(run, shell):
    async def take(chunk):
        await anyio.lowlevel.checkpoint()
        shell.seen.extend(chunk)

    script = "trap 'echo cleaned; exit' TERM; echo ready; while :; do sleep 0.01; done"
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: run(script, take, on_errors=lambda _: None))
        await until(lambda: shell.seen)
        tasks.cancel_scope.cancel()
    assert shell.seen == b"ready\ncleaned\n"


async def test_input_stays_open_while_it_is_fed(run, shell):
    async def feed():
        await until(lambda: len(shell.seen) == 1_000_000)
        yield b"one"
        yield b""
        await until(lambda: shell.seen.endswith(b"one"))
        yield b"two"

    assert await run("cat; echo end", stdin=b"x" * 1_000_000, feed=feed()) == Exit(0)
    assert shell.seen == b"x" * 1_000_000 + b"onetwoend\n"


@pytest.mark.parametrize("script", ["exit 4", "exec <&-; seq 99999; exit 4"])
async def test_a_program_need_not_read_what_it_is_fed(run, script):
    async def feed():
        yield b"x" * 1_000_000
        await anyio.sleep_forever()

    assert await run(script, feed=feed()) == Exit(4)


async def test_a_failing_feed_ends_the_command_and_is_no_end_of_input(run, shell, root):
    async def feed():
        yield b"part"
        await until(lambda: shell.seen)
        raise LookupError

    with pytest.raises(LookupError):
        await run("cat && touch whole", feed=feed())
    assert not (root / "whole").exists()


@pytest.mark.parametrize("apart", [False, True])
async def test_a_terminal_is_its_own_and_passes_bytes_unchanged(run, shell, apart):
    errors = bytearray()
    script = """for n in 0 1 2; do [ -t $n ] && echo $n; done; stty size <&1
        printf 'a\\tb\\r\\n' >/dev/stdout
        (: > /dev/tty) 2>/dev/null || echo detached >&2"""
    assert await run(script, terminal=True, on_errors=errors.extend if apart else None) == Exit(0)
    if apart:
        assert (shell.seen, errors) == (b"1\n50 200\na\tb\r\n", b"detached\n")
    else:
        assert shell.seen == b"1\n2\n50 200\na\tb\r\ndetached\n"
