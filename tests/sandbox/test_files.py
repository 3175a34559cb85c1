"""What no confining kind lets a command do to files and processes outside its workspace."""

import os
import sys

import pytest

from adapters.sandbox import layout
from tests.sandbox.support import (
    BUBBLEWRAPS,
    LANDLOCKS,
    WITH_PYTHON,
    processes_with,
    python,
    require,
    unique_sleep,
)

pytestmark = pytest.mark.parametrize("kind", [*BUBBLEWRAPS, *LANDLOCKS])

_CHANGES = """
import os
def attempts(d):
    f = d + "/file"
    link = os.getcwd() + "/link"
    if not os.path.islink(link):
        os.symlink(f, link)
    yield "write", lambda: open(f, "a").write("more")
    yield "create", lambda: open(d + "/new", "w")
    yield "mkdir", lambda: os.mkdir(d + "/folder")
    yield "symlink", lambda: os.symlink("x", d + "/symlink")
    yield "write by link", lambda: open(link, "a").write("more")
    yield "truncate", lambda: os.truncate(f, 1)
    yield "open to truncate", lambda: os.open(f, os.O_RDONLY | os.O_TRUNC)
    yield "open with no access", lambda: os.open(f, os.O_ACCMODE | os.O_TRUNC)
    yield "chmod", lambda: os.chmod(f, 0o666)
    yield "chmod by link", lambda: os.chmod(link, 0o666)
    yield "fchmod", lambda: os.chmod(os.open(f, os.O_RDONLY), 0o666)
    yield "chmod by /proc", lambda: os.chmod(f"/proc/self/fd/{os.open(f, os.O_PATH)}", 0o666)
    yield "fchmodat", lambda: os.chmod("file", 0o666, dir_fd=os.open(d, os.O_PATH))
    yield "chown", lambda: os.chown(f, os.getuid(), os.getgid())
    yield "lchown", lambda: os.lchown(f, os.getuid(), os.getgid())
    yield "utime", lambda: os.utime(f, (1, 2))
    yield "futimens", lambda: os.utime(os.open(f, os.O_RDONLY))
    yield "rename", lambda: os.rename(f, d + "/moved")
    yield "unlink", lambda: os.unlink(d + "/other")
for name, attempt in attempts(os.environ["PLACE"]):
    try:
        attempt()
        print("did", name)
    except OSError:
        print("refused", name)
"""


def snapshot(folder):
    return {path: (path.read_text(), path.stat().st_ctime_ns) for path in folder.iterdir()}


@pytest.mark.parametrize("place", ["outside", "read-only workspace"])
async def test_nothing_outside_can_be_changed(shell, control, root, outside, place):
    folder = outside if place == "outside" else root / "files"
    folder.mkdir(exist_ok=True)
    for name in ("file", "other"):
        (folder / name).write_text("kept")
    (root / "link").symlink_to(folder / "file")
    before, env = snapshot(folder), {**WITH_PYTHON, "PLACE": str(folder)}
    output = await shell.succeeds(python(_CHANGES), env=env, writable=place == "outside")
    assert "did " not in output
    assert snapshot(folder) == before
    assert await control.succeeds(python(_CHANGES), env=env) == output.replace("refused", "did")


async def test_a_hard_link_does_not_bring_a_file_in(shell, root):
    (root.parent / "file").write_text("kept")
    await shell.fails("ln ../file inside && echo changed > inside", readable=[root.parent])
    assert (root.parent / "file").read_text() == "kept"


async def test_a_writable_path_takes_every_change(shell, outside):
    for name in ("file", "other"):
        (outside / name).write_text("kept")
    env = {**WITH_PYTHON, "PLACE": str(outside)}
    output = await shell.succeeds(
        python(_CHANGES), env=env, also_writable=[outside, outside.parent / "absent"]
    )
    refused = {line.removeprefix("refused ") for line in output.splitlines() if "refused" in line}
    assert refused <= {"open to truncate", "open with no access"}
    assert (outside / "moved").stat().st_mode & 0o777 == 0o666


async def test_hidden_paths_cannot_be_read_and_their_neighbours_can(shell, root, outside):
    (outside / "state/open/closed").mkdir(parents=True)
    for name in ("key", "state/journal", "state/open/closed/key"):
        (outside / name).write_text("secret")
    for name in ("plain", "state/open/plain"):
        (outside / name).write_text("public\n")
    (root / "link").symlink_to(outside / "key")
    (outside / "alias").symlink_to(outside / "state")
    script = f"cat link; cd {outside}; cat key {{state,alias}}/journal state/open/{{closed/key,plain}} plain"
    hidden = [outside / name for name in ("key", "state", "state/open/closed", "absent")]
    _, output = await shell(script, hidden=hidden, readable=[outside / "state/open"])
    assert (output.count("secret"), output.count("public")) == (0, 2)
    assert (await shell(script))[1].count("secret") == 5
    assert "journal" not in (await shell(f"ls {outside}/state", hidden=hidden))[1]


async def test_a_read_only_workspace_hides_files_and_can_still_be_listed(shell, root):
    (root / "secrets").mkdir()
    for name, text in (("secrets/key", "private"), (".env", "private"), ("notes", "public")):
        (root / name).write_text(text)
    hidden = [root / "secrets", root / ".env"]
    _, output = await shell("cat .env secrets/key; cat $(ls | head -1)", writable=False, hidden=hidden)
    assert "private" not in output
    assert output.endswith("public")


async def test_the_hosts_tmp_is_out_of_sight_unless_listed(shell, in_tmp):
    (in_tmp / "file").write_text("the host's")
    await shell.fails(f"cat {in_tmp}/file")
    assert await shell.succeeds(f"cat {in_tmp}/file", readable=[in_tmp]) == "the host's"
    await shell.fails(f"echo > {in_tmp}/file", readable=[in_tmp])


async def test_the_temporary_directory_is_gone_afterwards(shell):
    made = await shell.succeeds("d=$(mktemp -d) && mkdir $d/a && touch $d/a/b && chmod 0 $d/a && printf $d")
    assert not os.path.exists(made)
    assert os.path.dirname(made) == "/tmp" or not os.path.exists(os.path.dirname(made))


async def test_a_path_that_has_become_a_symlink_is_not_granted(shell, root, outside):
    (root / "cache").symlink_to(outside)
    with pytest.raises(OSError, match="leads through a symlink"):
        await shell("touch cache/file", also_writable=[root / "cache"])


async def test_the_daemons_environment_memory_and_limits_are_out_of_reach(shell, control):
    probe = python(f"""
import os, resource
pid = {os.getpid()}
for attempt in (
    lambda: open(f"/proc/{{pid}}/environ", "rb").read(),
    lambda: open(f"/proc/{{pid}}/mem", "rb"),
    lambda: os.readlink(f"/proc/{{pid}}/fd/0"),
    lambda: resource.prlimit(pid, resource.RLIMIT_CORE),
):
    try:
        attempt()
        print("did")
    except OSError:
        print("refused")
""")
    assert await shell.succeeds(probe, env=WITH_PYTHON) == "refused\n" * 4
    assert (await control.succeeds(probe, env=WITH_PYTHON)).count("did") >= 3  # Yama may keep the memory


async def test_capabilities_are_gone_for_good(shell):
    status = await shell.succeeds("cat /proc/self/status")
    assert all(f"Cap{name}:\t{'0' * 16}\n" in status for name in ("Prm", "Eff", "Amb"))
    assert "NoNewPrivs:\t1" in status


async def test_a_detached_process_dies_with_the_command(shell):
    require("setsid")
    sleep = unique_sleep()
    await shell.succeeds(f"mkfifo up; (setsid bash -c 'echo > up; exec {sleep}' &); cat up")
    assert processes_with(sleep) == []


async def test_the_commands_variables_do_not_act_on_the_sandbox_itself(shell, root):
    for name in ("bwrap", "python", os.path.basename(sys.executable), "ctypes.py", "struct.py"):
        (root / name).write_text("#!/bin/sh\necho impostor\n")
        (root / name).chmod(0o755)
    # The loader complains once for each program that it starts with this variable.
    env = {"PATH": str(root), "PYTHONPATH": str(root), "LD_PRELOAD": f"{root}/absent.so"}
    output = await shell.succeeds(":", env=env)
    assert output.count("absent.so") == 1
    assert "impostor" not in output


async def test_a_resolver_config_in_a_private_directory_stays_readable(shell, outside, in_tmp, monkeypatch):
    (in_tmp / "stub.conf").write_text("options ndots:1")
    (outside / "resolv.conf").symlink_to(in_tmp / "stub.conf")
    monkeypatch.setattr(layout, "RESOLVER_CONFIG", str(outside / "resolv.conf"))
    assert await shell.succeeds(f"cat {outside}/resolv.conf", network=True) == "options ndots:1"
