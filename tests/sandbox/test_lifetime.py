"""What every sandbox promises about a command's start and end."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

from ports.sandbox import Command, Exit, Workspace
from tests.sandbox.support import Shell, processes_with, require, unique_sleep, until, working_sandbox
from tests.support.waiting import is_running


async def test_output_is_merged_in_order_and_starts_in_the_workspace(shell, root):
    assert await shell("pwd; echo two >&2; echo three; exit 3") == (Exit(3), f"{root}\ntwo\nthree\n")


@pytest.mark.parametrize(
    ("script", "code"), [("exit 1", 1), ("kill -KILL $$", 137), ("kill 0; sleep 9", 143)]
)
async def test_failure_and_signals_are_exit_codes(shell, script, code):
    assert (await shell(script))[0] == Exit(code)


async def test_output_written_just_before_the_exit_is_complete(shell):
    assert len(await shell.succeeds("head -c 3000000 /dev/zero")) == 3_000_000


async def test_closing_the_output_does_not_end_the_command(shell, root):
    assert await shell("exec >&- 2>&-; seq 100000 > done; exit 4") == (Exit(4), "")
    assert (root / "done").read_text().endswith("100000\n")


async def test_timeout_kills_the_children_too(shell):
    sleep = unique_sleep()
    ended, _ = await shell(f"{sleep} | cat", timeout=0.3)
    assert ended.timed_out
    assert processes_with(sleep) == []


async def test_endless_output_still_times_out(shell, root):
    command = Command(("yes",), Workspace(str(root)), {}, timeout=0.1)
    assert (await shell.sandbox.run(command, lambda _: None)).timed_out


@pytest.mark.parametrize(
    "script", ["{} | cat", "trap '' TERM; {} | cat", "timeout 400 {}; :", "set -m; {} & wait"]
)
async def test_cancel_leaves_no_process(shell, script):
    sleep = unique_sleep()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(shell, script.format(sleep))
        await until(lambda: sleep in processes_with(sleep))
        tasks.cancel_scope.cancel()
    assert processes_with(sleep) == []


async def test_term_comes_first_so_a_command_can_clean_up(shell):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(shell, "trap 'echo cleaned; exit' TERM; echo ready; while :; do sleep 0.01; done")
        await until(lambda: b"ready" in shell.seen)
        tasks.cancel_scope.cancel()
    assert b"cleaned" in shell.seen


@pytest.mark.parametrize("script", ["{} &", "nohup {} >/dev/null 2>&1 &", "set -m; {} &"])
async def test_leftovers_are_killed_and_do_not_hold_the_call(shell, script):
    sleep = unique_sleep()
    assert await shell(script.format(sleep) + " echo done") == (Exit(0), "done\n")
    assert processes_with(sleep) == []


@pytest.mark.parametrize("then", [":", "kill -KILL $PPID"])
async def test_a_detached_process_dies_with_the_command_even_if_its_keeper_is_killed(shell, then):
    require("setsid")
    sleep = unique_sleep()
    _, output = await shell(
        f"mkfifo up; (env -i setsid bash -c 'echo up > up; exec {sleep}' &); cat up; {then}"
    )
    assert output.startswith("up\n")
    assert processes_with(sleep) == []


async def test_without_pidfds_the_end_is_still_seen_and_leftovers_killed(shell, monkeypatch):
    for name in ("pidfd_open", "memfd_create"):  # as in conda's Python
        monkeypatch.delattr(os, name, raising=False)
    sleep = unique_sleep()
    assert await shell(f"{sleep} & exit 3") == (Exit(3), "")
    assert processes_with(sleep) == []


async def test_a_failing_output_callback_ends_the_command(shell, root):
    def refuse(chunk):
        raise LookupError(chunk)

    sleep = unique_sleep()
    with pytest.raises(LookupError):
        await shell.sandbox.run(
            Command(("bash", "-c", f"echo; {sleep}"), Workspace(str(root)), {}, 30), refuse
        )
    assert processes_with(sleep) == []


async def test_input_arrives_and_a_closed_pipe_ends_its_writer_quietly(shell):
    assert await shell.succeeds("cat; yes | head -1", stdin=b"given\n") == "given\ny\n"


async def test_there_is_no_input_and_no_terminal(shell):
    assert await shell.succeeds("cat") == ""
    await shell.fails("echo > /dev/tty")


async def test_the_daemons_environment_is_not_inherited(shell, monkeypatch):
    monkeypatch.setenv("DAEMON_KEY", "private")
    output = await shell.succeeds("env", env={"GRANTED": "a b=c", "LANG": "C"})
    variables = dict(line.split("=", 1) for line in output.splitlines())
    assert "DAEMON_KEY" not in variables
    assert (variables["GRANTED"], variables["LANG"], variables["HOME"]) == ("a b=c", "C", os.environ["HOME"])


async def test_the_profile_names_what_is_inherited(shell, monkeypatch):
    monkeypatch.setenv("NAMED", "the daemon's")
    monkeypatch.setenv("BOTH", "the daemon's")
    options = {"inherit": ["NAMED", "BOTH", "ABSENT"], "env": {"BOTH": "the turn's"}}
    assert (
        await shell.succeeds("echo $NAMED, $BOTH, ${ABSENT-unset}", **options)
        == "the daemon's, the turn's, unset\n"
    )


async def test_granted_values_are_in_no_argv(shell):
    sleep, token = unique_sleep(), os.urandom(8).hex()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: shell(sleep, env={"TOKEN": token}))
        await until(lambda: sleep in processes_with(sleep))
        assert processes_with(token) == []
        tasks.cancel_scope.cancel()


@pytest.mark.parametrize("env", [{"A": "x\0y"}, {"A=B": "x"}, {"": "x"}])
async def test_an_illegal_variable_is_refused(shell, env):
    with pytest.raises(OSError, match="illegal name or value"):
        await shell("true", env=env)


async def test_a_missing_program_or_workspace_is_an_error_not_an_exit(shell, root):
    with pytest.raises(OSError, match="No such file"):
        await shell.sandbox.run(Command(("no-such-program",), Workspace(str(root)), {}, 30), lambda _: None)
    root.rmdir()
    with pytest.raises(OSError, match="No such file"):
        await shell("true", read_only=[root / ".agentd"])
    assert not root.exists()


async def test_descriptors_leak_neither_into_the_command_nor_in_the_daemon(shell, root):
    (root / "key").touch()
    before = set(os.listdir("/proc/self/fd"))
    output = await shell.succeeds("ls /proc/$$/fd; :", read_only=[root / ".agentd"], hidden=[root / "key"])
    assert output.split() == ["0", "1", "2"]
    assert set(os.listdir("/proc/self/fd")) <= before


async def test_the_event_loop_may_be_on_another_thread(kind, shell, root):
    async def run():
        return await Shell(await working_sandbox(kind), root).succeeds("echo hello")

    assert await anyio.to_thread.run_sync(anyio.run, run) == "hello\n"


async def test_a_command_outlives_the_worker_threads_that_prepared_it(shell, monkeypatch):
    async def in_a_thread_that_exits(function, *arguments):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function, *arguments).result()

    monkeypatch.setattr(anyio.to_thread, "run_sync", in_a_thread_that_exits)
    assert await shell.succeeds("sleep 0.1; echo alive") == "alive\n"


_DAEMON = """
import sys, anyio
from adapters.sandbox.choose import choose_sandbox
from ports.sandbox import Command, Workspace
kind, root, script = sys.argv[1:]
command = Command(("bash", "-c", script), Workspace(root), {}, 300)
anyio.run(choose_sandbox(kind).run, command, lambda _: print("running", flush=True))
"""


async def test_commands_die_when_the_daemon_is_killed(kind, shell, root):
    sleep = unique_sleep()
    detached = f"(env -i setsid {sleep} &); echo $TMPDIR > scratch;"
    if kind == "landlock":
        detached += "touch $TMPDIR/litter;"
    argv = [sys.executable, "-c", _DAEMON, kind, str(root), f"{detached} echo; {sleep} | cat"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as daemon:
        try:
            assert daemon.stdout.readline() == b"running\n"
            await until(lambda: processes_with(sleep).count(sleep) == 2)
        finally:
            daemon.kill()
    await until(lambda: not processes_with(sleep))
    if kind == "landlock":
        await until(lambda: not os.path.exists((root / "scratch").read_text().strip()))


_DIES_AS_IT_SPAWNS = """
import os, signal
from adapters.common import process

def die(child, number):
    print(child, flush=True)
    os.kill(os.getpid(), signal.SIGKILL)

process._killed_with_daemon = die
"""


async def test_a_command_never_starts_if_the_daemon_is_killed_before_it_could_be_tied(root):
    argv = [sys.executable, "-c", _DIES_AS_IT_SPAWNS + _DAEMON, "off", str(root), "touch started"]
    child = int(subprocess.run(argv, stdout=subprocess.PIPE).stdout)
    await until(lambda: not is_running(child))
    assert not (root / "started").exists()
