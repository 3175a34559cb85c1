"""Telling this process's descendants from other processes, and reaping those that it adopts."""

import os
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from adapters.lineage import ancestry
from adapters.lineage.descendants import open_lineage
from agentd.places import socket_address
from tests.support.waiting import eventually, is_running

SLEEP = "sleep 300 </dev/null >/dev/null 2>&1"


async def orphan(program=f"setsid env -i {SLEEP}"):
    """The pid of a process whose parent has exited."""
    return int((await anyio.run_process(["sh", "-c", f"{program} & echo $!"], start_new_session=True)).stdout)


def exists(pid):
    return Path(f"/proc/{pid}").exists()


def in_new_process(script):
    """For what depends on a process having no other children."""
    opening = (
        "import anyio, os, subprocess\nfrom adapters.lineage import descendants\n"
        "from adapters.lineage.descendants import open_lineage\n"
        "NOBODY = 2**22 + 1\nasync def main():\n"
    )
    done = subprocess.run(
        [sys.executable, "-c", f"{opening}{script}\nanyio.run(main)"],
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.fixture
async def outsider():
    """A living process that is no descendant of ours."""
    pid = await orphan()
    yield pid
    os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize("hidden", [(), ("_parent_in_proc",)])
async def test_descendants_are_own_and_others_are_not(outsider, monkeypatch, hidden):
    if hidden and ancestry._parent_by_pidfd(os.getpid()) is None:
        pytest.skip("this kernel names a parent only in /proc")
    for source in hidden:
        monkeypatch.setattr(ancestry, source, lambda _: None)
    async with open_lineage(adopt_orphans=True) as lineage:
        adopted = await orphan()
        deep = f"(setsid {SLEEP} & echo $!; exec >/dev/null 2>&1; wait)"
        grandchild = await orphan(f"{deep} & exit; :")
        assert [await lineage.is_own(pid) for pid in (adopted, grandchild)] == [True, True]
        for pid in (outsider, os.getppid(), os.getpid(), 1, 0):
            assert not await lineage.is_own(pid)
    assert [exists(pid) for pid in (adopted, grandchild, outsider)] == [False, False, True]


async def test_hiding_from_proc_does_not_help_a_command_or_harm_another_user(monkeypatch):
    for source in ("_parent_in_proc", "_parent_by_pidfd"):
        monkeypatch.setattr(ancestry, source, lambda _: None)

    def not_permitted(*_):
        raise PermissionError

    async with open_lineage(adopt_orphans=True) as lineage:
        grandchild = await orphan(f"(setsid {SLEEP} & echo $!; exec >/dev/null 2>&1; wait) & exit; :")
        assert await lineage.is_own(grandchild)
        with monkeypatch.context() as patch:
            patch.setattr(os, "kill", not_permitted)
            assert not await lineage.is_own(os.getppid())


async def test_an_ancestor_that_exits_during_the_walk_is_no_escape(monkeypatch):
    async with open_lineage(adopt_orphans=True) as lineage:
        pid = await orphan(f"({SLEEP} & echo $!; exec >/dev/null 2>&1; wait) & exit; :")
        read_parent = ancestry._parent_in_proc

        def then_lose_it(of):
            parent = read_parent(of)
            if of == pid:
                os.kill(parent, signal.SIGKILL)
                os.waitpid(parent, 0)
            return parent

        monkeypatch.setattr(ancestry, "_parent_in_proc", then_lose_it)
        assert ancestry.descends_from_us(pid) is True
        assert await lineage.is_own(pid)


def test_a_peer_that_has_gone_is_in_doubt_only_around_commands():
    script = """
    async with open_lineage(adopt_orphans=True) as lineage:
        print(await lineage.is_own(NOBODY))
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE):
            print(await lineage.is_own(NOBODY))
        print(await lineage.is_own(NOBODY))
        descendants.QUIET_SECONDS = 0
        print(await lineage.is_own(NOBODY))
    """
    assert in_new_process(script) == ["False", "True", "True", "False"]


async def test_a_command_that_connects_and_exits_before_the_accept_is_own(tmp_path):
    connect = "import socket; socket.socket(socket.AF_UNIX).connect('s')"
    async with open_lineage(adopt_orphans=True) as lineage:
        with socket.socket(socket.AF_UNIX) as listener, socket_address(str(tmp_path / "s")) as address:
            listener.bind(address)
            listener.listen()
            await anyio.run_process([sys.executable, "-c", connect], cwd=tmp_path)
            with listener.accept()[0] as client:
                pid, _, _ = struct.unpack("iII", client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        assert not exists(pid)
        assert await lineage.is_own(pid)


def test_a_child_left_by_a_start_script_is_a_client():
    script = """
    pid = os.posix_spawnp("sleep", ["sleep", "60"], {})
    async with open_lineage(adopt_orphans=True) as lineage:
        print(await lineage.is_own(pid), await lineage.is_own(NOBODY))
    os.kill(pid, 15)
    print(os.waitpid(pid, 0)[1])
    """
    assert in_new_process(script) == ["False", "False", "15"]


@pytest.mark.parametrize("program", ["true", "setsid true"])
async def test_orphans_are_reaped_and_no_status_is_stolen(program):
    async with open_lineage(adopt_orphans=True):
        late = [subprocess.Popen(["sh", "-c", "exit 7"], start_new_session=new) for new in (False, True)]
        await eventually(lambda: not any(is_running(child.pid) for child in late))
        orphans = []
        for code in range(20):
            orphans.append(await orphan(program))
            ended = await anyio.run_process(["sh", "-c", f"exit {code}"], check=False, start_new_session=True)
            assert ended.returncode == code
        await eventually(lambda: not any(map(exists, orphans)))
        assert [child.wait() for child in late] == [7, 7]


@pytest.mark.parametrize("adopted_before", [False, True])
async def test_no_process_state_is_left_changed(adopted_before):
    handler = signal.getsignal(signal.SIGCHLD)
    if adopted_before:
        async with open_lineage(adopt_orphans=True):
            pass
    async with open_lineage(adopt_orphans=False):
        pid = await orphan()
        adopted = ancestry.is_child(pid)
        os.kill(pid, signal.SIGKILL)
        assert (adopted, signal.getsignal(signal.SIGCHLD)) == (False, handler)


async def test_an_error_in_the_block_comes_out_unwrapped():
    with pytest.raises(LookupError, match="as it was"):
        async with open_lineage(adopt_orphans=True):
            raise LookupError("as it was")
