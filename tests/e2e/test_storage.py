"""The journal as an operator meets it: upgrades, copies, a full disk, and files that are in the way."""

import shutil
import socket
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from adapters.journal.sqlite.schema import FORMAT_VERSION
from agentd.client import RpcError
from agentd.places import socket_address
from tests.journal.support import restore, sql
from tests.sandbox.support import require, unavailable
from tests.support.scripts import bash, calls, write
from tests.support.site import finished
from tests.support.waiting import until, written

RUN = ("run", "--mode", "auto", "--output", "json")
GATED = bash("echo ran >> effects; until [ -e go ]; do sleep 0.02; done; seq 3000")


def assert_refused(run, code, words):
    assert (run.returncode, words in run.stderr) == (code, True), run


def session_ids(site, **env):
    listed = site.agentd("sessions", "--output", "json", env=env).result["sessions"]
    return {session["session_id"] for session in listed}


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_daemon_finishes_the_turns_of_a_stored_journal(site, version):
    restore(version, site.home, site.cwd)
    site.server.add({"text": "Done.", "repeat": 5})
    site.serve()
    [approval] = site.client.approvals()["approvals"]
    site.client.decide(approval["approval_id"], "allow")
    turns = ("finished", "steer", "parked", "suspended", "queued", "mail")
    assert [site.client.wait(turn)["text"] for turn in turns] == ["Finished.", "Short.", *["Done."] * 4]
    assert site.client.run("More.", site.cwd, session_id="steered")["status"] == "completed"
    assert [path.name for path in site.cwd.iterdir()] == ["approved.txt"]


def test_a_backup_of_a_busy_daemon_can_be_restored(site):
    daemon = site.serve()
    site.server.add("Kept.", {"text": "Held.", "hold": True}, "Resumed.")
    site.client.run("One.", site.cwd, turn_id="one")
    site.client.start("Two.", site.cwd, turn_id="two")
    site.server.wait_for_requests(2)
    made, copy = site.agentd("backup", "a?b.db", "--output", "json").result, site.cwd / "a?b.db"
    assert made == {"path": str(copy), "bytes": copy.stat().st_size}
    assert (stat.S_IMODE(copy.stat().st_mode), list(site.cwd.iterdir())) == (0o600, [copy])
    daemon.kill()
    daemon.wait()
    for name in ("journal.db-wal", "journal.db-shm"):
        (site.home / name).unlink()
    shutil.copy(copy, site.home / "journal.db")
    assert [site.agentd("wait", turn).stdout for turn in ("one", "two")] == ["Kept.\n", "Resumed.\n"]


@pytest.mark.parametrize("command", [("backup",), ("export", "--all", "--file")])
def test_a_copy_needs_a_journal_and_overwrites_nothing_unasked(site, command):
    assert_refused(site.agentd(*command, "copy"), 2, "there is no journal")
    assert not site.home.exists()
    restore(1, site.home)
    (site.cwd / "mine").write_text("mine")
    (site.cwd / "link").symlink_to(site.home)
    assert_refused(site.agentd(*command, "mine"), 2, "--force")
    assert_refused(site.agentd(*command, "link/journal.db", "--force"), 2, "the live journal")
    assert_refused(site.agentd(*command, ".", "--force"), 2, "not a plain file")
    assert_refused(site.agentd(*command, "absent/copy"), 2, "cannot write in")
    assert (site.cwd / "mine").read_text() == "mine"
    assert site.agentd(*command, "mine", "--force").returncode == 0
    assert b"Finished." in (site.cwd / "mine").read_bytes()
    assert {path.name for path in site.cwd.iterdir()} == {"mine", "link"}
    assert sql(site.home, "PRAGMA user_version") == [(1,)]


def test_a_session_moves_to_another_daemon_replays_and_goes_on(site):
    first = (*RUN, "--session", "s", "--turn-id", "t", "Remember 42.")
    elsewhere = {"AGENTD_HOME": str(site.folder / "elsewhere")}
    site.server.add("Noted.", calls(write("a")), "It was 42.")
    original = site.agentd(*first, env=elsewhere).result
    parked = site.agentd(
        "run", "--session", "s", "--turn-id", "u", "--approver", "park", "Go.", env=elsewhere
    )
    assert parked.returncode == 5
    assert_refused(site.agentd("export", "s", "other", env=elsewhere), 2, "no session 'other'")
    assert_refused(site.agentd("export", env=elsewhere), 2, "--all")
    export = site.agentd("export", "s", env=elsewhere).stdout

    site.serve()
    assert_refused(site.agentd("import", "absent"), 2, "cannot read absent")
    assert_refused(site.agentd("import", "-", stdin=export[:-100]), 2, "the file is cut short")
    assert site.agentd("import", "-", stdin=export).stdout.endswith(" events; ended as cancelled: u\n")
    assert site.agentd(*first).result == original
    assert (site.client.approvals()["approvals"], site.client.wait("u")["status"]) == ([], "cancelled")
    assert site.client.run("Which?", site.cwd, session_id="s")["text"] == "It was 42."
    assert any("Remember 42." in text for text in site.server.requests[2].user_texts)
    assert site.agentd("import", "-", stdin=export).stdout == "s: already here\n"
    assert not (site.cwd / "a").exists()


class Disk:
    """A small tmpfs on the site's home, in a mount namespace that its commands then run in."""

    def __init__(self, site, holder):
        self.folder = Path(f"/proc/{holder}/root{site.home}")
        enter = ["nsenter", f"--target={holder}", "--user", "--mount", "--preserve-credentials"]
        site.command = [*enter, "env", "-C", str(site.cwd), *site.command]

    def fill(self, leaving=0):
        with (self.folder / "filler").open("ab", buffering=0) as filler:
            with suppress(OSError):
                while True:
                    filler.write(bytes(1 << 20))
            assert not shutil.disk_usage(self.folder).free
            filler.truncate(filler.tell() - leaving)

    def clear(self):
        (self.folder / "filler").unlink()


@pytest.fixture
def disk(site):
    require("unshare", "nsenter", "mount")
    site.home.mkdir()
    script = 'mount -t tmpfs -o size=48m,mode=700 small "$0" && echo mounted && exec cat'
    command, pipe = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, site.home], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as holder:
        if not holder.stdout.readline():
            unavailable("a tmpfs cannot be mounted in a user namespace")
        yield Disk(site, holder.pid)


def test_a_nearly_full_disk_refuses_new_turns_lets_running_ones_end_and_deleting_cures_it(site, disk, route):
    if route == "daemon":
        site.serve()
    site.server.add("Read.", GATED, "Done.", "Welcome.")
    assert site.agentd(*RUN, "--session", "big", stdin="word " * 1_000_000).returncode == 0
    running = site.spawn(*RUN, "--turn-id", "t", "Go.")
    until(lambda: written(site.cwd / "effects"))
    disk.fill(leaving=9 << 20)
    assert_refused(site.agentd("run", "--turn-id", "late", "Hi."), 1, "the disk is full")
    (site.cwd / "go").touch()
    assert finished(running).result["text"] == "Done."
    assert site.agentd(*RUN, "--turn-id", "t", "Go.").result["text"] == "Done."  # a replay stores nothing
    assert site.agentd("sessions", "delete", "big", "--output", "json").stdout == '{"deleted": ["big"]}\n'
    assert site.agentd("run", "--turn-id", "late", "Another request.").stdout == "Welcome.\n"


def test_on_a_full_disk_a_daemon_reads_cancels_and_deletes_and_later_goes_on(site, disk):
    daemon, client = site.serve(), site.client
    site.server.add("Old.", calls(write("a")), {"text": "Held.", "hold": True}, GATED, "Done.")
    client.run("word " * 200_000, site.cwd, session_id="old")
    client.run("Park.", site.cwd, session_id="parked", turn_id="parked", approver="park")
    client.start("Hold.", site.cwd, session_id="held", turn_id="held")
    site.server.wait_for_requests(3)
    client.start("Work.", site.cwd, session_id="working", turn_id="working", mode="auto")
    until(lambda: written(site.cwd / "effects"))
    disk.fill()
    (site.cwd / "go").touch()
    until(lambda: "the disk is full" in site.log.read_text())
    for env in ({}, {"TOKEN": "x"}):
        with pytest.raises(RpcError, match="the disk is full") as refusal:
            client.start("Hi.", site.cwd, session_id="late", env=env)
        assert refusal.value.retryable
    assert session_ids(site) == {"old", "parked", "held", "working"}
    for turn in ("parked", "held"):
        disk.fill()
        client.cancel(turn)
        assert client.wait(turn)["status"] == "cancelled"
    disk.fill()
    assert site.agentd("sessions", "delete", "old").returncode == 0
    disk.clear()
    assert client.wait("working")["text"] == "Done."
    assert ((site.cwd / "effects").read_text(), daemon.poll()) == ("ran\n", None)
    assert session_ids(site) == {"parked", "held", "working"}


def test_on_a_full_disk_a_standalone_run_says_so_and_can_be_resumed(site, disk):
    site.server.add("Old.", calls(write("a")), GATED, {"expect": "outcome unknown", "text": "Done."})
    site.agentd("run", "--session", "old", stdin="word " * 200_000)
    site.agentd("run", "--session", "parked", "--approver", "park", "Park.")
    running = site.spawn(*RUN, "--session", "working", "--turn-id", "t", "Go.")
    until(lambda: written(site.cwd / "effects"))
    disk.fill()
    (site.cwd / "go").touch()
    stopped = finished(running)
    assert (stopped.returncode, "the disk is full" in stopped.stdout + stopped.stderr) == (1, True)
    disk.fill()
    assert_refused(site.agentd("run", "Hi."), 1, "the disk is full")
    assert_refused(site.agentd("backup", str(site.home / "copy")), 1, "is full")
    for command in (("backup", "copy"), ("cancel", "parked"), ("sessions", "delete", "old")):
        disk.fill()
        assert site.agentd(*command).returncode == 0, command
    disk.clear()
    assert site.agentd("wait", "t").stdout == "Done.\n"
    assert ((site.cwd / "effects").read_text(), session_ids(site)) == ("ran\n", {"parked", "working"})


def test_a_second_daemon_on_one_home_is_refused_whatever_its_socket(site):
    site.serve()
    other = site.folder / "other.sock"
    assert_refused(site.agentd("serve", env={"AGENTD_SOCKET": str(other)}), 2, "another daemon is serving")
    assert (other.exists(), site.client.status()["sessions"]) == (False, 0)


def test_a_stale_socket_is_passed_over_and_replaced_but_a_file_is_not(site):
    site.socket.write_text("mine")
    assert_refused(site.agentd("serve"), 2, "is not a socket")
    site.socket.unlink()
    with socket.socket(socket.AF_UNIX) as stale, socket_address(str(site.socket)) as address:
        stale.bind(address)
    site.server.add("Alone.")
    assert site.agentd("run", "Hi.").stdout == "Alone.\n"
    assert site.serve().pid == site.client.status()["pid"]


def test_a_socket_whose_name_is_too_long_is_refused(site):
    site.env["AGENTD_SOCKET"] = str(site.folder / ("s" * 120))
    for command in (("serve",), ("run", "Hi.")):
        assert_refused(site.agentd(*command), 2, "too long")


@pytest.mark.parametrize("words", ["upgrade agentd", "is not an agentd journal"])
def test_a_newer_journal_or_a_strangers_file_is_refused_untouched(site, words):
    restore(FORMAT_VERSION, site.home)
    (site.cwd / "export").write_text(site.agentd("export", "--all").stdout)
    sql(site.home, f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    if "not" in words:
        (site.home / "journal.db").write_text("Dear diary, " * 100)
    before = (site.home / "journal.db").read_bytes()
    commands = [("serve",), ("run", "Hi."), ("export", "--all"), ("import", "export")]
    for process in [site.spawn(*command) for command in commands]:
        assert_refused(finished(process), 1, words)
    assert ((site.home / "journal.db").read_bytes(), site.socket.exists()) == (before, False)


def test_a_dozen_standalone_runs_share_a_fresh_home(site):
    (site.cwd / "replies.json").write_text('[{"text": "Hello.", "repeat": 12}]')
    names = ["shared"] * 6 + [f"own{n}" for n in range(6)]
    runs = [site.spawn("run", "--model", "script/replies.json", "--session", name, "Hi.") for name in names]
    assert [finished(run).stdout for run in runs] == ["Hello.\n"] * 12
    assert sql(site.home, "SELECT status, count(*) FROM turns GROUP BY 1") == [("completed", 12)]
    query = "SELECT type FROM events WHERE session = 'shared' AND type IN ('turn.started', 'turn.ended')"
    assert sql(site.home, f"{query} ORDER BY seq") == [("turn.started",), ("turn.ended",)] * 6
    assert sql(site.home, "PRAGMA integrity_check") == [("ok",)]
