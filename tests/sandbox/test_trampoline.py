"""The two ways in which Landlock is applied inside bubblewrap."""

import os
import socket

import pytest

from adapters.sandbox import bubblewrap, job, trampoline
from adapters.sandbox.launcher.rules import ABI_UNIX, kernel_abi
from ports.sandbox import Command, Workspace
from tests.sandbox.support import WITH_PYTHON, Shell, python, working_sandbox

pytestmark = pytest.mark.skipif(
    not trampoline.AVAILABLE or kernel_abi() < ABI_UNIX, reason="it needs x86-64 and a recent Landlock"
)


@pytest.fixture
def kind():
    return "bubblewrap"


async def test_an_ordinary_command_needs_no_python_and_keeps_its_arguments(shell, root, monkeypatch):
    monkeypatch.setattr(job, "_PYTHON", "/no/such/python")
    said, argv = bytearray(), ("/bin/sh", "-c", 'printf "[%s]" "$@" "$NAME"', "sh", "", "a b", "--")
    await shell.sandbox.run(Command(argv, Workspace(str(root)), {"NAME": "c=d"}, 30), said.extend)
    assert said == b"[][a b][--][c=d]"


async def test_errors_are_kept_apart_and_no_descriptor_is_left_over(shell, root, monkeypatch):
    monkeypatch.setattr(job, "_PYTHON", "/no/such/python")
    said, errors, argv = bytearray(), bytearray(), ("/bin/bash", "-c", "ls /proc/$$/fd; echo apart >&2")
    await shell.sandbox.run(Command(argv, Workspace(str(root)), {}, 30, on_errors=errors.extend), said.extend)
    assert (said, errors) == (b"0\n1\n2\n", b"apart\n")


async def test_files_can_still_be_linked_into_another_directory(shell):
    await shell.succeeds("for top in . /tmp; do (cd $top; mkdir a b; : > a/file; ln a/file b) || exit; done")


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), ("plain", "Permission denied")])
async def test_a_program_that_cannot_be_executed_is_an_error_not_an_exit(shell, root, name, cause):
    (root / "plain").touch()
    with pytest.raises(OSError, match=f"could not be executed .*/{name}: {cause}"):
        await shell.sandbox.run(Command((f"{root}/{name}",), Workspace(str(root)), {}, 30), lambda _: None)


@pytest.mark.parametrize("code", [trampoline.UNCONFINED, trampoline.UNEXECUTED])
async def test_its_exit_codes_are_a_commands_too(shell, code):
    assert (await shell(f"exit {code}"))[0].code == code


async def test_nothing_runs_if_the_ruleset_is_refused(shell, root, monkeypatch):
    monkeypatch.setattr(job, "write_trampoline", lambda a, _, b, c: trampoline.write_trampoline(a, b, b, c))
    with pytest.raises(OSError, match="Landlock could not be applied"):
        await shell("touch ran")
    assert os.listdir(root) == []


async def test_where_it_may_not_run_the_launcher_keeps_the_same_promise(root, outside, monkeypatch):
    def forbidden(file, *others):
        os.fchmod(file, 0o600)
        return trampoline.write_trampoline(file, *others)

    monkeypatch.setattr(job, "write_trampoline", forbidden)
    monkeypatch.setattr(bubblewrap, "hide_host_sockets", lambda _: None)
    shell = Shell(await working_sandbox("bubblewrap"), root)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{outside}/socket")
        server.listen()
        connect = python(f"import socket; socket.socket(socket.AF_UNIX).connect('{outside}/socket')")
        assert "PermissionError" in await shell.fails(connect, env=WITH_PYTHON)
