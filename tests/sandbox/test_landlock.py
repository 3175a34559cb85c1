"""What Landlock needs beyond its rules, and that the gaps which it states are real."""

import os
import re
from pathlib import Path

import anyio
import pytest

from adapters.sandbox.launcher.kernel import numbers_on
from tests.sandbox.support import (
    LANDLOCKS,
    WITH_PYTHON,
    abi_of,
    processes_with,
    python,
    require,
    unique_sleep,
    until,
)


@pytest.fixture(params=[*LANDLOCKS, "landlock-2"])
def kind(request):
    return request.param


async def test_it_cannot_guard_paths_inside_a_writable_workspace(shell, root):
    (root / ".git").mkdir()
    (root / "key").write_text("secret")
    paths = {"read_only": [root / ".git"], "hidden": [root / "key"]}
    assert await shell.succeeds("touch .git/commondir && mv .git old && cat key", **paths) == "secret"
    assert not (await shell.sandbox.status()).masks


async def test_it_refuses_a_writable_workspace_that_holds_the_home_directory(shell, root, monkeypatch):
    monkeypatch.setenv("HOME", str(root / "home"))
    with pytest.raises(OSError, match="cannot protect the home directory"):
        await shell("true", read_only=[root / "home"])
    await shell.succeeds("true", read_only=[root / "home"], writable=False)


async def test_signals_stay_inside_where_the_kernel_can_see_to_it(shell, kind):
    ended, _ = await shell(f"kill -0 {os.getpid()}")
    assert (ended.code == 0) == (abi_of(kind) < 6)


async def test_a_killed_keeper_leaves_no_temporary_directory(shell):
    _, output = await shell("touch $TMPDIR/litter; echo $TMPDIR; kill -KILL $PPID")
    assert not os.path.exists(output.splitlines()[0])


async def test_a_cancel_ends_a_detached_process_that_ignores_term(shell):
    require("setsid")
    sleep = unique_sleep()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(shell, f"(trap '' TERM; setsid {sleep} &); sleep 300")
        await until(lambda: sleep in processes_with(sleep))
        tasks.cancel_scope.cancel()
    assert processes_with(sleep) == []


async def test_commands_cannot_read_each_others_temporary_files(shell):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(shell, "echo secret > $TMPDIR/file; echo $TMPDIR/file; sleep 300")
        await until(lambda: shell.seen.endswith(b"\n"))
        assert "Permission denied" in await shell.fails(f"cat {shell.seen.decode()}")
        tasks.cancel_scope.cancel()


async def test_a_second_name_for_a_hidden_file_does_not_open_it(shell, outside):
    (outside / "key").write_text("secret")
    os.link(outside / "key", outside / "alias")
    await shell.fails(f"cat {outside}/key", hidden=[outside / "key"])


@pytest.mark.parametrize("network", [False, ("example.test",)])
async def test_it_listens_on_loopback_or_says_that_it_cannot(shell, kind, network):
    listen = python("import socket; s = socket.socket(); s.bind(('127.0.0.1', 0)); s.listen()")
    _, output = await shell(listen, env=WITH_PYTHON, network=network)
    stated = any("cannot start or reach a server" in gap for gap in (await shell.sandbox.status()).gaps)
    assert ("PermissionError" in output) == stated == (abi_of(kind) < 4)


async def test_bad_arguments_get_their_errors_and_the_broker_goes_on(shell):
    probe = python("""
import ctypes, errno, os
libc = ctypes.CDLL(None, use_errno=True)
for path in (b"absent", b"", b"x" * 5000, ctypes.c_void_p(8), ctypes.c_void_p(-1)):
    libc.chmod(path, 0o600)
    print(errno.errorcode[ctypes.get_errno()])
os.chmod(libc.memfd_create(b"own", 0), 0o600)
os.chmod(".", 0o700)
""")
    output = await shell.succeeds(probe, env=WITH_PYTHON)
    assert output.split() == ["ENOENT", "ENOENT", "ENAMETOOLONG", "EFAULT", "EFAULT"]


async def test_extended_attributes_change_only_inside(shell, control, root, outside):
    change = python(
        "import os, sys; os.setxattr(sys.argv[1], 'user.a', b'1'); os.removexattr(sys.argv[1], 'user.a')"
    )
    if (await control(f"{change} . && {change} {outside}", env=WITH_PYTHON))[0].code:
        pytest.skip("this file system has no extended attributes")
    await shell.succeeds(f"{change} . && ! {change} {outside}", env=WITH_PYTHON)
    assert os.listxattr(outside) == os.listxattr(root)


@pytest.mark.parametrize(
    ("machine", "header"),
    [("x86_64", "x86_64-linux-gnu/asm/unistd_64.h"), ("aarch64", "asm-generic/unistd.h")],
)
def test_the_system_call_numbers_are_the_kernels(machine, header):
    if not (path := Path("/usr/include", header)).exists():
        pytest.skip("the kernel's headers are not installed")
    defined = {
        name: int(n) for name, n in re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", path.read_text())
    }
    ours = numbers_on(machine)
    expected = {name: defined[name] for name in numbers_on("x86_64") if name in defined}
    assert ours == {"fchmodat2": 452} | expected  # newer than some headers
