import socket
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import anyio
import pytest
from pydantic import ValidationError

from adapters.memory.merge import merged
from ports.memory import MemorySettings
from tests.memory.conftest import Mind, fact
from tests.skills.scenes import agent_at, put, scene_in

KEY = "workspaces/team/bot/MEMORY.md"


def git(*arguments):
    return subprocess.run(["git", *map(str, arguments)], check=True, capture_output=True, text=True).stdout


@pytest.fixture
def remote(tmp_path):
    git("init", "--bare", tmp_path / "remote.git")
    return tmp_path / "remote.git"


@pytest.fixture
async def machines(tmp_path, remote):
    tops = [tmp_path.resolve() / name for name in "ab"]
    return [await Mind.at(top, remote=str(remote), sync_names={str(top / "work"): "team"}) for top in tops]


async def test_facts_and_deletions_travel_and_nothing_else(machines, remote):
    one, other = machines
    put(one.path.parent / ".env", "KEY=secret")
    git("init", one.path.parent)
    for hooks in (one.path.parent / ".git/hooks", Path.home() / "hooks"):
        for name in ("pre-push", "reference-transaction"):
            put(hooks / name, f"#!/bin/sh\ncase $PWD in *remote.git) ;; *) touch {one.top}/ran; esac").chmod(
                0o755
            )
    put(Path.home() / ".gitconfig", "[core]\nhooksPath = ~/hooks\n[commit]\ngpgSign = true\n")
    await one.write("tea", "green")
    assert await other.recall() == fact("tea", "green").strip()
    await other.use("delete", name="tea")
    assert await one.recall() == ""
    assert one.scene.warnings == other.scene.warnings == []
    assert git("-C", remote, "log", "--format=", "--name-only", "main").split() == [KEY, KEY]
    assert git("-C", one.path.parent, "rev-list", "--all") == ""
    assert not (one.top / "ran").exists()


async def test_changes_at_the_same_moment_both_survive(machines):
    async with anyio.create_task_group() as tasks:
        for number, machine in enumerate(machines):
            tasks.start_soon(machine.write, f"f{number}", "x")
            tasks.start_soon(machine.summarise, f"Summary {number}.")
    first, second = [await machine.recall() for machine in machines]
    assert first == second
    assert all(first.count(part) == 1 for part in ("f0", "f1", "Summary 0.", "Summary 1."))
    assert [machine.scene.warnings for machine in machines] == [[], []]


async def test_what_was_written_while_the_remote_was_away_is_delivered_later(machines, remote):
    one, other = machines
    await one.write("tea", "green")
    await other.recall()
    away = remote.rename(remote.with_name("away"))
    assert "Saved 'tea'. Memory was not synced" in await one.write("tea", "black")
    await other.write("tea", "white")
    assert "black" in await one.recall()
    assert len(one.scene.warnings) == 1
    away.rename(remote)
    await one.recall()
    assert await other.recall() == await one.recall()
    assert await one.use("read", name="tea") == "black"
    assert "white" in await one.use("read", query="tea.conflict-")


async def test_a_lost_file_or_branch_is_restored(machines, remote):
    one, _ = machines
    await one.write("tea", "green")
    one.path.unlink()
    await one.write("cake", "plum")
    git("-C", remote, "update-ref", "-d", "refs/heads/main")
    [repository] = (one.top / "home/memory/sync").iterdir()
    put(repository / "index.lock")
    await one.recall()
    assert git("-C", remote, "show", f"main:{KEY}") == fact("tea", "green") + "\n" + fact("cake", "plum")


async def test_a_checkouts_agent_does_not_share_with_the_operators_of_that_name(machines):
    one, other = machines
    one.scene = await scene_in(one.top / "work", agent_at(one.path.parent, root=None, trusted=True))
    await one.write("tea", "green")
    assert await other.recall() == ""


async def test_a_refused_push_is_a_warning(machines, remote):
    put(remote / "hooks/pre-receive", "#!/bin/sh\necho closed today; exit 1").chmod(0o755)
    assert "closed today" in await machines[0].write("tea", "green")
    assert "green" in machines[0].path.read_text()


async def test_a_silent_remote_is_given_up_on_and_left_alone(mind):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        mind.configure(remote=f"git://127.0.0.1:{listener.getsockname()[1]}/m.git", sync_timeout=0.5)
        assert "did not answer within 0.5 s" in await mind.write("tea", "green")
        listener.close()  # another attempt would be refused, and say so
        assert "green" in await mind.recall()
    assert len(mind.scene.warnings) == 1


@pytest.mark.parametrize("user", ["", "ana:hunter2@"])
async def test_credentials_are_neither_asked_for_nor_shown(mind, user):
    class Refuses(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    asker = put(mind.top / "ask", f"#!/bin/sh\ntouch {mind.top}/asked")
    asker.chmod(0o755)
    with HTTPServer(("127.0.0.1", 0), Refuses) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://{user}127.0.0.1:{server.server_port}/"
        put(Path.home() / ".gitconfig", f'[core]\naskPass = {asker}\n[url "{url}"]\ninsteadOf = ours:\n')
        mind.configure(remote="ours:m.git")
        try:
            answer = await mind.write("tea", "green")
        finally:
            server.shutdown()
    assert ("Authentication failed" if user else "prompts disabled") in answer
    assert "hunter2" not in answer
    assert not (mind.top / "asked").exists()


@pytest.mark.parametrize(
    "settings",
    [
        {"remote": "https://token@host.invalid/m.git"},
        {"remote": "ssh://ana:secret@host.invalid/m.git"},
        {"remote": "--upload-pack=x:y"},
        {"remote": "relative/path"},
        {"branch": "a..b"},
        {"sync_names": {"/srv/app": "../x"}},
    ],
)
def test_unusable_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        MemorySettings(**settings)


def test_a_merge_keeps_both_sides_changes_in_place():
    base = f"Title\n\n{fact('a', '1')}\n{fact('b', '1')}\nOld.\n"
    ours = f"New title\n\n{fact('a', '1')}\n{fact('b', '2')}\nOld.\n\nOurs.\n"
    theirs = f"Title\n\n{fact('a', '1')}\nTheirs.\n"
    assert (
        merged(base, ours, theirs) == f"New title\n\n{fact('a', '1')}\nTheirs.\n\n{fact('b', '2')}\nOurs.\n"
    )
