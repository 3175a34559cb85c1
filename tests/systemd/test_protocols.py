"""Activation, notifications and credentials, over real sockets and files."""

import os
import select
import signal
import socket
import sys
from contextlib import suppress

import anyio
import pytest

from agentd.rpc.failed_start import refusal_for
from agentd.systemd.credentials import environment
from agentd.systemd.notify import Notifier
from ports.errors import UsageError
from tests.support.scripts import KEY, bash
from tests.support.site import finished
from tests.support.waiting import PATIENCE

_AS_SYSTEMD = """
import os, sys
os.dup2(int(sys.argv[1]), 3)
os.execve(sys.argv[2], sys.argv[2:], {"LISTEN_PID": str(os.getpid()), "LISTEN_FDS": "1", **os.environ})
"""


@pytest.fixture
def inbox(monkeypatch, tmp_path_factory):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as inbox:
        inbox.bind(path := str(tmp_path_factory.mktemp("n") / "s"))
        inbox.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", path)
        yield inbox


def receive(inbox):
    return dict(line.split("=", 1) for line in inbox.recv(4096).decode().split("\n"))


def await_field(inbox, name):
    while name not in (fields := receive(inbox)):
        pass
    return fields


def activate(site, passed, **env):
    plain, site.command = (
        site.command,
        [sys.executable, "-c", _AS_SYSTEMD, str(passed.fileno()), *site.command],
    )
    daemon = site.spawn("serve", env=env, pass_fds=[passed.fileno()])
    site.command = plain
    return daemon


def test_a_daemon_serves_the_socket_that_it_is_given_and_leaves_it(site, inbox):
    (keys := site.folder / "keys").mkdir()
    (keys / "TEST_KEY").write_text(site.env.pop("TEST_KEY") + "\n")
    site.server.add(bash("env; ls -l /proc/self/fd/"), "Done.")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(site.socket))
        listener.listen()
        run = site.spawn("run", "--mode", "auto", "Go.")
        daemon = activate(site, listener, NOTIFY_SOCKET=inbox.getsockname(), CREDENTIALS_DIRECTORY=str(keys))
        await_field(inbox, "READY")
        assert finished(run).stdout == "Done.\n"
        told = site.server.requests[-1].tool_results[-1]
        secrets = (KEY, "NOTIFY_SOCKET", "LISTEN_", f"socket:[{os.fstat(listener.fileno()).st_ino}]")
        assert [text for text in secrets if text in told] == []
        inbox.setblocking(False)
        with suppress(BlockingIOError):  # make room, as systemd would have
            while inbox.recv(4096):
                pass
        inbox.settimeout(PATIENCE)
        daemon.send_signal(signal.SIGTERM)
        await_field(inbox, "STOPPING")
        assert finished(daemon).returncode == 0
        assert site.socket.is_socket()


@pytest.fixture
def held(site):
    """The socket, as systemd holds it."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(site.socket))
        listener.listen()
        yield listener


def start_for_a_client(site, held):
    assert select.select([held], [], [], PATIENCE)[0]
    return activate(site, held)


def test_a_client_learns_why_the_daemon_cannot_start(site, held):
    site.configure(limits={"max_stepz": 1})
    run = site.spawn("run", "--session", "s", "--output", "json", "Go.", env={"AGENTD_CONFIG": ""})
    daemon, run = start_for_a_client(site, held), finished(run)
    assert (run.returncode, run.stdout, finished(daemon).returncode) == (2, "", 2)
    assert "the daemon cannot start" in run.stderr
    assert "max_stepz" in run.stderr
    assert "max_stepz" not in str(refusal_for(os.geteuid() + 1, UsageError("max_stepz")))


def test_a_start_that_was_in_doubt_stays_so_when_the_next_daemon_fails(site, held):
    site.configure(limits={"max_stepz": 1})
    run = site.spawn("run", "--output", "json", "Go.", env={"AGENTD_CONFIG": ""})
    held.settimeout(PATIENCE)
    with held.accept()[0] as dying:
        assert b"turn/start" in dying.recv(1 << 16)
    start_for_a_client(site, held)
    run = finished(run)
    assert (run.returncode, run.result["error"]["kind"]) == (1, "misconfigured")
    assert "If the turn is stored" in run.result["error"]["message"]


@pytest.mark.parametrize(
    ("kind", "complaint"),
    [
        ("file", "not a socket"),
        ("tcp", "not a unix stream socket"),
        ("unbound", "not listening"),
        ("abstract", "is abstract"),
        ("two", "takes one socket"),
    ],
)
def test_any_other_socket_is_refused(site, kind, complaint):
    family = socket.AF_INET if kind == "tcp" else socket.AF_UNIX
    with site.config.open() if kind == "file" else socket.socket(family) as passed:
        if kind == "abstract":
            passed.bind("")
            passed.listen()
        refused = finished(activate(site, passed, LISTEN_FDS="2" if kind == "two" else "1"))
    assert refused.returncode == 2
    assert complaint in refused.stderr


def test_a_socket_meant_for_another_process_is_ignored(site):
    site.serve(LISTEN_PID=str(os.getpid()), LISTEN_FDS="1")
    assert site.agentd("status").returncode == 0


def test_the_messages(inbox):
    notifier = Notifier()
    notifier.reloading()
    assert {*receive(inbox)} == {"RELOADING", "MONOTONIC_USEC"}
    notifier.ready()
    assert receive(inbox) == {"READY": "1"}
    notifier.status("bad\nMAINPID=1 \udcff" + "😀" * 5000)
    assert [(name, text[:14]) for name, text in receive(inbox).items()] == [("STATUS", "bad MAINPID=1 ")]
    notifier.stopping(100)
    assert int(receive(inbox)["EXTEND_TIMEOUT_USEC"]) > 100e6


def test_an_abstract_address(monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as inbox:
        inbox.bind("")
        inbox.settimeout(PATIENCE)
        monkeypatch.setenv("NOTIFY_SOCKET", "@" + inbox.getsockname()[1:].decode())
        Notifier().ready()
        assert receive(inbox) == {"READY": "1"}


def test_what_a_busy_manager_did_not_take_goes_with_the_next_message(inbox):
    notifier = Notifier()
    for number in range(5000):
        notifier.status(str(number))
    notifier.ready()
    inbox.setblocking(False)
    with suppress(BlockingIOError):
        while True:
            assert "READY" not in receive(inbox)
    notifier.status("now")
    assert receive(inbox) == {"STATUS": "now", "READY": "1"}


@pytest.mark.parametrize("name", [None, "gone", "x" * 200])
async def test_no_manager_is_no_error(monkeypatch, tmp_path, name):
    if name:
        monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / name))
    notifier = Notifier()
    notifier.ready()
    await notifier.feed_watchdog()
    assert notifier.enabled == bool(name)


async def test_the_watchdog_is_fed_only_if_it_is_this_processs(inbox, monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "40000")
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(Notifier().feed_watchdog)
        assert [await anyio.to_thread.run_sync(receive, inbox) for _ in range(3)] == [{"WATCHDOG": "1"}] * 3
        tasks.cancel_scope.cancel()
    for name, value in (("WATCHDOG_PID", "0"), ("WATCHDOG_USEC", "soon")):
        with monkeypatch.context() as changed, anyio.fail_after(PATIENCE):
            changed.setenv(name, value)
            await Notifier().feed_watchdog()


def test_a_credential_stands_in_for_its_variable(monkeypatch, tmp_path):
    files = {"A": b"a\n", "B": b"\xef\xbb\xbfb\r\n", "BLANK": b"\n", "NUL": b"a\0", "BINARY": b"\xff"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        monkeypatch.setenv(name, "variable")
    (tmp_path / "folder").mkdir()
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    assert environment() == {**os.environ, "A": "a", "B": "b"}
    assert os.environ["A"] == "variable"
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "absent"))
    assert environment() == os.environ
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "A"))
    with pytest.raises(UsageError, match="cannot read the credential"):
        environment()
