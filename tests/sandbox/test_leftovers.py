"""What the next start does about a daemon that was killed together with its keepers."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from adapters.common.process_status import start_of
from adapters.sandbox import bubblewrap
from adapters.sandbox.leftovers import reap_leftovers
from adapters.sandbox.marks import mark_of, new_mark, set_mark
from adapters.sandbox.records import here
from tests.sandbox.support import Shell, processes_with, require, unique_sleep, until, working_sandbox
from tests.support.waiting import is_running, written

_DAEMON = """
import os, signal, sys, anyio
from pathlib import Path
from adapters.common import process
from adapters.sandbox.choose import choose_sandbox
from ports.sandbox import Command, Workspace

kind, home, root, script, *delay = sys.argv[1:]

async def main():
    sandbox = choose_sandbox(kind, Path(home))
    await sandbox.status()
    if delay:
        async def die(*_):
            await anyio.sleep(float(delay[0]))
            os.kill(os.getpid(), signal.SIGKILL)

        process._until_exit = die  # called as the command is let go
    workspace = Workspace(root, read_only=(root + "/.agentd",))
    await sandbox.run(Command(("bash", "-c", script), workspace, {}, 300), lambda _: None)

anyio.run(main)
"""


@pytest.fixture
def home(tmp_path):
    return tmp_path / "state"


@contextmanager
def process(*argv):
    with subprocess.Popen(list(map(str, argv)), start_new_session=True) as started:
        try:
            yield started
        finally:
            started.kill()


def daemon(*arguments):
    return process(sys.executable, "-c", _DAEMON, *arguments)


def records(home):
    return list((home / "commands").iterdir())


def write_record(home, pid, start, **changes):
    origin = {"boot": here()[0], "pid_namespace": here()[1], "mark": new_mark(), "protected": []} | changes
    (home / "commands").mkdir(parents=True)
    lines = map(json.dumps, (origin, {"pid": pid, "start": start}))
    (home / "commands/0123456789ab").write_text("\n".join(lines) + "\n")


async def test_the_next_start_reaps_what_a_dead_daemon_left_and_only_then(kind, shell, home, root):
    require("setsid")
    sleep = unique_sleep()
    with daemon(kind, home, root, f"echo $TMPDIR > scratch; (env -i setsid {sleep} &); {sleep}; :") as dying:
        await until(lambda: processes_with(sleep).count(sleep) == 2)
        [record] = records(home)
        assert await reap_leftovers(home) == 0
        assert (records(home), processes_with(sleep).count(sleep)) == ([record], 2)
        keeper = json.loads(record.read_text().splitlines()[1])["pid"]
        dying.send_signal(signal.SIGSTOP)  # so that neither can clean up after the other
        os.waitid(os.P_PID, dying.pid, os.WSTOPPED)
        os.kill(keeper, signal.SIGKILL)
    if kind == "bubblewrap":
        await until(lambda: not processes_with(sleep))
        assert (root / ".agentd").exists()
    else:
        assert processes_with(sleep).count(sleep) == 2
    assert await reap_leftovers(home) >= (0 if kind == "bubblewrap" else 2)
    assert (processes_with(sleep), records(home), os.listdir(root)) == ([], [], ["scratch"])
    assert os.path.exists(written(root / "scratch")) == (kind != "landlock")


@pytest.mark.parametrize("delay", [0, 0.01, 0.03])
async def test_a_daemon_killed_as_a_command_starts_takes_it_along(kind, shell, home, root, delay):
    sleep = unique_sleep()
    with daemon(kind, home, root, f"(env -i setsid {sleep} &); {sleep}", delay) as dying:
        assert dying.wait() == -signal.SIGKILL
    [record] = records(home)
    origin, leader = map(json.loads, record.read_text().splitlines())
    await until(lambda: not is_running(leader["pid"]))
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    await until(lambda: not any(mark_of(pid) == origin["mark"] and is_running(pid) for pid in pids))
    assert processes_with(sleep) == []
    assert not os.path.exists(f"/tmp/agentd-{record.name}")
    assert await reap_leftovers(home) == 0
    assert (records(home), os.listdir(root)) == ([], [])


async def test_even_if_bubblewraps_init_has_not_yet_tied_itself_to_its_parent(home, root):
    await working_sandbox("bubblewrap")
    untied = "from adapters.sandbox import bubblewrap as b; b._ISOLATION = b._ISOLATION[:-1]"
    assert bubblewrap._ISOLATION[-1] == "--die-with-parent"
    sleep = unique_sleep()
    with process(sys.executable, "-c", untied + _DAEMON, "bubblewrap", home, root, f"setsid -w {sleep}"):
        await until(lambda: sleep in processes_with(sleep))
    await until(lambda: not processes_with(sleep))


@pytest.mark.parametrize(
    ("ticks_earlier", "changes", "killed", "kept"),
    [
        (0, {}, True, False),
        (1, {}, False, False),
        (0, {"boot": "another"}, False, False),
        (0, {"pid_namespace": "pid:[1]"}, False, True),
        (0, {"mark": 1024}, False, False),
    ],
    ids=["the same process", "a reused pid", "another boot", "another namespace", "a damaged record"],
)
async def test_a_stranger_with_a_recorded_pid_is_spared(home, ticks_earlier, changes, killed, kept):
    with process("sleep", 300) as stranger:
        set_mark(stranger.pid, new_mark())
        write_record(home, stranger.pid, start_of(stranger.pid) - ticks_earlier, **changes)
        assert await reap_leftovers(home) == killed
        assert (is_running(stranger.pid), bool(records(home))) == (not killed, kept)


async def test_a_missing_folder_and_broken_records_are_no_error(home):
    assert await reap_leftovers(home) == 0
    (home / "commands").mkdir(parents=True)
    for name, content in {"0" * 12: b"", "1" * 12: b'{"boot": \xff', "2" * 12: b"[]", "notes": b""}.items():
        (home / "commands" / name).write_bytes(content)
    assert await reap_leftovers(home) == 0
    assert [path.name for path in records(home)] == ["notes"]


async def test_the_record_is_whole_before_the_command_runs_and_gone_after(kind, home, root):
    shell = Shell(await working_sandbox(kind, home=home), root)
    assert await shell.succeeds(f"cat {home}/commands/* | wc -l", readable=[home]) == "2\n"
    assert records(home) == []


async def test_a_command_that_cannot_be_recorded_does_not_run(kind, home, root):
    home.touch()
    with pytest.raises(OSError, match="cannot record the command"):
        await Shell(await working_sandbox(kind, home=home), root)("touch ran")
    assert os.listdir(root) == []
