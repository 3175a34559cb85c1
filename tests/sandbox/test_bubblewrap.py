"""What bubblewrap keeps from a command, and the ordinary work that must still succeed."""

import os
import socket
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import anyio
import pytest

from adapters.sandbox import mounts
from ports.sandbox import Exit
from tests.sandbox.support import Shell, processes_with, require, unique_sleep, until, working_sandbox


@pytest.fixture
def outside():
    """A directory that the sandbox's private /tmp does not cover."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as path:
        yield Path(path).resolve()


@pytest.fixture
def in_tmp():
    with tempfile.TemporaryDirectory(dir="/tmp") as path:
        yield Path(path).resolve()


async def test_only_the_workspace_is_writable(confined, root, outside):
    (outside / "file").write_text("kept")
    assert await confined.succeeds(f"touch inside; cat {outside}/file") == "kept"
    assert "Read-only" in await confined.fails(f"echo changed > {outside}/file")
    assert (root / "inside").exists()


async def test_a_read_only_workspace_is_not_touched(confined, root):
    assert await confined.succeeds("ls -A", writable=False, read_only=[root / ".agentd"]) == ""
    assert "Read-only" in await confined.fails("touch file", writable=False)


async def test_tmp_and_run_are_private(confined, in_tmp):
    (in_tmp / "host").touch()
    await confined.succeeds(f"test ! -e {in_tmp}/host && mkdir -p {in_tmp} && touch {in_tmp}/guest")
    await confined.fails(f"test -e {in_tmp}/guest")
    assert os.listdir(in_tmp) == ["host"]
    assert (
        await confined.succeeds("stat -c %d /run", env={"PATH": os.defpath}) != f"{os.stat('/run').st_dev}\n"
    )


@pytest.mark.parametrize(
    "script",
    ["touch .git/commondir", "mv .git old", "rm -r .git", "echo > etc/rules", "rm etc/rules", "mv etc old"],
)
async def test_read_only_paths_cannot_be_changed_or_moved(confined, root, script):
    for path in (root / ".git/HEAD", root / "etc/rules"):
        path.parent.mkdir()
        path.write_text("kept")
    await confined.fails(script, read_only=[root / ".git", root / "etc/rules"])
    assert (root / ".git/HEAD").read_text() == (root / "etc/rules").read_text() == "kept"
    assert sorted(os.listdir(root)) == [".git", "etc"]


@pytest.mark.parametrize(
    "script", ["mkdir -p .agentd && touch .agentd/config", "rmdir .agentd", "mkdir -p a/b && touch a/b/c"]
)
async def test_an_absent_read_only_path_cannot_be_made_and_leaves_no_litter(confined, root, script):
    await confined.fails(script, read_only=[root / ".agentd", root / "a/b"])
    assert os.listdir(root) == []


async def test_the_neighbours_of_a_read_only_path_stay_writable(confined, root):
    await confined.succeeds("mkdir -p a && touch a/other", read_only=[root / "a/b"])
    assert os.listdir(root / "a") == ["other"]


async def test_the_users_own_empty_directory_is_kept(confined, root):
    (root / ".agentd").mkdir()
    await confined.succeeds("true", read_only=[root / ".agentd"])
    assert os.listdir(root) == [".agentd"]


async def test_a_placeholder_left_by_a_crash_is_removed(confined, root):
    (root / ".agentd").mkdir(0o1700)
    await confined.succeeds("true", read_only=[root / ".agentd"])
    assert os.listdir(root) == []


async def test_one_command_ending_does_not_unprotect_another(confined, root):
    protected = [root / ".agentd"]
    wait = "echo {0}; until test -e go{0}; do sleep 0.01; done"
    async with anyio.create_task_group() as second:
        async with anyio.create_task_group() as first:
            first.start_soon(lambda: confined(wait.format(1), read_only=protected))
            await until(lambda: b"1" in confined.seen)
            script = wait.format(2) + "; mkdir -p .agentd && touch .agentd/config"
            second.start_soon(lambda: confined.fails(script, read_only=protected))
            await until(lambda: b"2" in confined.seen)
            (root / "go1").touch()
        (root / "go2").touch()
    assert sorted(os.listdir(root)) == ["go1", "go2"]


async def test_many_commands_share_placeholders(confined, root):
    async def repeat():
        for _ in range(4):
            await confined.fails("mkdir -p .agentd/x", read_only=[root / ".agentd"])

    async with anyio.create_task_group() as tasks:
        for _ in range(5):
            tasks.start_soon(repeat)
    assert os.listdir(root) == []


async def test_a_home_inside_the_workspace_is_read_only_and_its_secrets_hidden(confined, root):
    (root / "home/.ssh").mkdir(parents=True)
    (root / "home/.ssh/key").touch()
    paths = {"read_only": [root / "home"], "hidden": [root / "home/.ssh", root / "home/.aws"]}
    assert await confined.succeeds("ls -A home home/.ssh", **paths) == "home:\n.ssh\n\nhome/.ssh:\n"
    await confined.fails("touch home/.bashrc", **paths)


@pytest.mark.parametrize("place", ["root", "outside"])
async def test_hidden_files_directories_and_sockets_are_masked(confined, place, request):
    base = request.getfixturevalue(place)
    (base / "state").mkdir()
    (base / "state/journal").write_text("secret")
    (base / "key").write_text("secret")
    os.mknod(base / "socket", 0o140600)
    hidden = [base / name for name in ("state", "state/journal", "key", "socket", "absent")]
    assert await confined.succeeds(f"cd {base}; ls state; cat key; test ! -S socket", hidden=hidden) == ""
    for script in ("touch state/new", "echo > key", "rm socket", "touch absent/file"):
        await confined.fails(f"cd {base}; {script}", hidden=hidden)
    assert sorted(os.listdir(base)) == ["key", "socket", "state"]
    assert (base / "key").read_text() == "secret"


async def test_a_hidden_file_cannot_be_moved_from_under_its_mask(confined, root):
    (root / "config").mkdir()
    (root / "config/key").touch()
    await confined.fails("mv config plain", hidden=[root / "config/key"])


async def test_a_workspace_inside_a_hidden_directory_works(confined, outside):
    (outside / "agent").mkdir()
    (outside / "journal").touch()
    shell = Shell(confined.sandbox, outside / "agent")
    assert await shell.succeeds("touch file; ls ..", hidden=[outside]) == "agent\n"
    assert (outside / "agent/file").exists()


@pytest.mark.parametrize("network", [False, True])
async def test_a_local_server_is_reachable_only_with_the_network_on(root, network):
    shell = Shell(await working_sandbox("bubblewrap", network), root)
    with socket.create_server(("127.0.0.1", 0)) as server:
        ended, _ = await shell(f"echo > /dev/tcp/localhost/{server.getsockname()[1]}")
    assert (ended.code == 0) == network


async def test_a_resolver_config_in_a_private_directory_stays_readable(root, outside, in_tmp, monkeypatch):
    (in_tmp / "stub.conf").write_text("options ndots:1")
    (outside / "resolv.conf").symlink_to(in_tmp / "stub.conf")
    monkeypatch.setattr(mounts, "RESOLVER_CONFIG", str(outside / "resolv.conf"))
    shell = Shell(await working_sandbox("bubblewrap", network=True), root)
    assert await shell.succeeds(f"cat {outside}/resolv.conf") == "options ndots:1"


async def test_namespaces_are_its_own_and_capabilities_are_gone(confined):
    for name in ("pid", "ipc", "uts", "net"):
        link = f"/proc/self/ns/{name}"
        assert (await confined.succeeds(f"readlink {link}")).strip() != os.readlink(link)
    status = await confined.succeeds("cat /proc/self/status")
    assert all(f"Cap{kind}:\t{'0' * 16}\n" in status for kind in ("Prm", "Eff"))


async def test_a_detached_process_dies_with_the_command(confined):
    require("setsid")
    sleep = unique_sleep()
    await confined.succeeds(f"mkfifo up; setsid bash -c 'echo > up; exec {sleep}' & cat up")
    assert processes_with(sleep) == []


async def test_the_commands_variables_do_not_act_on_bubblewrap_itself(confined, root):
    (root / "bwrap").write_text("#!/bin/sh\necho impostor\n")
    (root / "bwrap").chmod(0o755)
    # The loader complains once for each program that it starts with this variable.
    output = await confined.succeeds(":", env={"PATH": str(root), "LD_PRELOAD": f"{root}/absent.so"})
    assert output.count("absent.so") == 1
    assert "impostor" not in output


async def test_a_command_that_sounds_like_bubblewrap_is_only_a_failed_command(confined):
    assert await confined("echo 'bwrap: failed' >&2; exit 1") == (Exit(1), "bwrap: failed\n")


@pytest.mark.parametrize("place", ["in_tmp", "outside"])
@pytest.mark.parametrize("name", ["venv", "link"])
async def test_a_virtualenv_on_path_works_but_is_not_writable(confined, place, name, request):
    base = request.getfixturevalue(place)
    venv.create(base / "venv", symlinks=True)
    (base / "link").symlink_to(base / "venv")
    env = {"PATH": f"{base}/{name}/bin:{os.defpath}"}
    assert await confined.succeeds("python -c 'import sys; print(sys.prefix)'", env=env) == f"{base}/{name}\n"
    await confined.fails(f"touch {base}/venv/bin/new", env=env)


async def test_path_does_not_uncover_the_rest_of_tmp(confined, root, in_tmp):
    (in_tmp / "bin").mkdir()
    (in_tmp / "private").touch()
    (root / "bin").symlink_to(in_tmp)
    await confined.fails(f"test -e {in_tmp}/private", env={"PATH": f"/tmp:{root}/bin:{in_tmp}/bin"})


async def test_git_and_pytest_work(confined, root):
    require("git")
    (root / "test_it.py").write_text("def test_it(tmp_path):\n    assert tmp_path.is_dir()\n")
    (root / ".env").write_text("KEY=1")
    subprocess.run("git init -q && git add test_it.py", shell=True, cwd=root, check=True, capture_output=True)
    options = {
        "read_only": [root / ".git", root / ".agentd"],
        "hidden": [root / ".env"],
        "env": {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"},
    }
    output = await confined.succeeds("echo '# more' >> test_it.py; git status --short && git diff", **options)
    assert output.startswith("AM test_it.py\n?? .env\ndiff")
    assert "+# more" in output
    assert "1 passed" in await confined.succeeds(
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest", **options
    )
