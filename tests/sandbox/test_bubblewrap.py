"""What only bubblewrap can do: masks, frozen paths and namespaces."""

import os
import socket

import anyio
import pytest

from adapters.sandbox import bubblewrap
from ports.sandbox import Command, Exit, Workspace
from tests.sandbox.support import Shell, until


@pytest.fixture
def kind():
    return "bubblewrap"


@pytest.fixture
async def confined(shell):
    return shell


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


async def test_namespaces_are_its_own(confined):
    for name in ("pid", "ipc", "uts", "net"):
        link = f"/proc/self/ns/{name}"
        assert (await confined.succeeds(f"readlink {link}")).strip() != os.readlink(link)


async def test_a_command_that_sounds_like_bubblewrap_is_only_a_failed_command(confined):
    assert await confined("echo 'bwrap: failed' >&2; exit 1") == (Exit(1), "bwrap: failed\n")


async def test_hundreds_of_files_can_be_hidden(confined, root):
    files = [root / f"{number % 10}/{number}.env" for number in range(300)]
    for file in files:
        file.parent.mkdir(exist_ok=True)
        file.write_text("secret")
    assert await confined.succeeds("cat */*.env", hidden=files) == ""


async def test_a_writable_path_above_the_workspace_cannot_carry_off_its_git(confined, outside):
    (outside / "group/project/.git").mkdir(parents=True)
    shell = Shell(confined.sandbox, outside / "group/project")
    paths = {"also_writable": [outside], "read_only": [shell.root / ".git"]}
    await shell.succeeds(f"cd {outside}; touch group/new && ! mv group moved", **paths)


async def test_a_writable_path_inside_a_read_only_one_is_writable(confined, root):
    (root / "frozen/cache").mkdir(parents=True)
    paths = {"read_only": [root / "frozen"], "also_writable": [root / "frozen/cache"]}
    await confined.succeeds("touch frozen/cache/new && ! touch frozen/new", **paths)


async def test_a_hidden_path_that_commands_cannot_reach_anyway_does_not_stop_them(confined, outside):
    (outside / "closed").mkdir(0o700)
    (outside / "closed/key").write_text("secret")
    if os.geteuid() == 0:
        os.chown(outside / "closed", 12345, 12345)
    output = await confined.succeeds(f"cat {outside}/closed/key; :", hidden=[outside / "closed/key"])
    assert "secret" not in output


@pytest.fixture
def after_listing(monkeypatch):
    """Each runs once, between the listing of the mounts and the start of bwrap."""
    waiting, real = [], bubblewrap.mount_options

    def mount_options(*arguments):
        options = real(*arguments)
        if waiting:
            waiting.pop()()
        return options

    monkeypatch.setattr(bubblewrap, "mount_options", mount_options)
    return waiting


async def test_a_host_socket_that_vanishes_fails_neither_the_trial_nor_a_command(
    root, outside, after_listing
):
    with socket.socket(socket.AF_UNIX) as first, socket.socket(socket.AF_UNIX) as second:
        first.bind(str(outside / "first"))
        second.bind(str(outside / "second"))
        after_listing.append((outside / "first").unlink)
        sandbox = bubblewrap.Bubblewrap(0)
        assert not (await sandbox.status()).problem
        after_listing.append((outside / "second").unlink)
        assert await Shell(sandbox, root)("echo ran | tee -a log") == (Exit(0), "ran\n")
    assert (root / "log").read_text() == "ran\n"


async def test_no_input_is_lost_to_a_hidden_file_that_vanishes(confined, root, outside, after_listing):
    async def feed():
        yield b"second"

    (outside / "key").touch()
    after_listing.append((outside / "key").unlink)
    workspace, output = Workspace(str(root), hidden=(str(outside / "key"),)), bytearray()
    command = Command(("/bin/cat",), workspace, {}, 30, b"first ", feed=feed())
    assert (await confined.sandbox.run(command, output.extend), output) == (Exit(0), b"first second")


async def test_mounting_that_keeps_failing_is_reported(confined, outside, after_listing):
    files = [outside / str(number) for number in range(20)]
    for file in files:
        file.touch()
        after_listing.append(file.unlink)
    with pytest.raises(OSError, match=f"could not set up the sandbox.*{outside}"):
        await confined("true", hidden=files)


async def test_more_mounts_than_bubblewrap_takes_are_refused_with_the_fix(confined, outside):
    files = [outside / str(number) for number in range(3000)]
    for file in files:
        file.touch()
    with pytest.raises(OSError, match="name whole directories"):
        await confined("true", hidden=files)
