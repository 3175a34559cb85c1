"""The ordinary work that must succeed under every confining kind."""

import os
import subprocess
import venv

import pytest

from tests.sandbox.support import LANDLOCKS, WITH_PYTHON, abi_of, require

pytestmark = pytest.mark.parametrize("kind", ["bubblewrap", *LANDLOCKS])


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


async def test_git_and_pytest_work(shell, root, outside):
    require("git")
    (root / "test_it.py").write_text("def test_it(tmp_path):\n    assert tmp_path.is_dir()\n")
    (root / ".env").write_text("KEY=1")
    (outside / ".gitconfig").write_text("[user]\nname = Hidden\n")
    subprocess.run("git init -q && git add test_it.py", shell=True, cwd=root, check=True, capture_output=True)
    options = {
        "hidden": [root / ".env", outside / ".gitconfig"],
        "env": {**WITH_PYTHON, "HOME": str(outside), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
    }
    script = "echo '# more' >> test_it.py; git status --short && git diff && python -m pytest"
    output = await shell.succeeds(script, read_only=[root / ".git", root / ".agentd"], **options)
    assert output.startswith("AM test_it.py\n?? .env\ndiff")
    assert "+# more" in output
    assert "1 passed" in output

    script = "git config user.name A && git config user.email a@example.com && git commit -qam Done"
    await shell.succeeds(script, read_only=[root / ".agentd"], **options)
    assert subprocess.check_output(["git", "log", "--format=%an %s"], cwd=root) == b"A Done\n"


async def test_files_keep_their_modes_and_times_through_the_usual_tools(shell, root, kind):
    require("tar")
    script = """set -e
        mkdir a b c; echo text > a/file; chmod 750 a/file; touch -d @1000 a/file; ln -s /usr a/link
        touch -h -d @2000 a/link; cp -a a/. b; tar c -C b . | tar xp -C c; mv c/file moved; cat <(echo piped)
        echo direct > /dev/stdout; stat -c '%a %Y' moved c/link"""
    assert await shell.succeeds(script) == "piped\ndirect\n750 1000\n777 2000\n"
    if kind == "bubblewrap" or abi_of(kind) > 1:
        await shell.succeeds("ln moved a/linked")


async def test_multiprocessing_works(shell, root):
    (root / "work.py").write_text(
        "import multiprocessing\n"
        "if __name__ == '__main__':\n"
        "    for method in ('fork', 'forkserver'):\n"
        "        with multiprocessing.get_context(method).Pool(1) as pool:\n"
        "            print(pool.map(abs, [-1, -2]))\n"
        "    with multiprocessing.Manager() as manager:\n"
        "        print(manager.list([3]))\n"
    )
    assert await shell.succeeds("python -S work.py", env=WITH_PYTHON) == "[1, 2]\n[1, 2]\n[3]\n"


@pytest.mark.parametrize("place", ["in_tmp", "outside"])
async def test_a_virtualenv_in_a_hidden_place_works_but_is_not_writable(shell, place, request):
    base = request.getfixturevalue(place) / ".environments"
    venv.create(base / "venv", symlinks=True)
    (base / "link").symlink_to("venv")
    (base / "key").write_text("secret")
    for name in ("venv", "link"):
        script = f"python -c 'import sys; print(sys.prefix)'; cat {base}/key; touch {base}/venv/bin/new"
        output = await shell.fails(script, env={"PATH": f"{base}/{name}/bin:{os.defpath}"}, hidden=[base])
        assert output.startswith(f"{base}/{name}\n")
        assert "secret" not in output
        assert not (base / "venv/bin/new").exists()


async def test_a_toolchain_under_a_hidden_home_directory_works_and_shows_no_more(shell, outside):
    program(outside / ".tools/v1/bin/first", 'cat "${0%/*}/../lib/data" "${0%/*}/../token"')
    program(outside / ".local/bin/second", 'cat "${0%/*}/../lib/data" "${0%/*}/../token"')
    program(outside / ".flat/third", "echo secret")
    for folder in (outside / ".tools/v1", outside / ".local"):
        (folder / "lib").mkdir()
        (folder / "lib/data").write_text("library\n")
        (folder / "token").write_text("secret\n")
    hidden = [outside / name for name in (".tools", ".tools/v1/token", ".local", ".flat")]
    path = f"{outside}/.tools/v1/bin:{outside}/.local/bin:{outside}/.flat:{os.defpath}"
    _, output = await shell("first; second; third", env={"PATH": path}, hidden=hidden)
    assert (output.count("library"), output.count("secret")) == (2, 0)


async def test_a_path_entry_that_a_command_could_redirect_shows_nothing(shell, root, outside, in_tmp):
    for folder in (outside / ".hidden/inner", outside / "cache", outside / "venv/bin"):
        folder.mkdir(parents=True)
    (outside / ".hidden/inner/key").write_text("secret")
    (in_tmp / "key").write_text("secret")
    (root / "bin").symlink_to(outside / ".hidden/inner")
    (root / "tmp").symlink_to(in_tmp)
    (outside / "cache/bin").symlink_to(outside / ".hidden/inner")
    (outside / "indirect").symlink_to(root / "bin")
    (outside / "venv/pyvenv.cfg").touch()
    (outside / "venv/bin/python").symlink_to(root / "bin/key")
    entries = (
        "/tmp",
        root / "bin",
        root / "tmp",
        *(outside / n for n in ("cache/bin", "indirect", "venv/bin")),
    )
    output = await shell.fails(
        f"cat {outside}/.hidden/inner/key {in_tmp}/key",
        env={"PATH": ":".join(map(str, (*entries, os.defpath)))},
        hidden=[outside / ".hidden"],
        also_writable=[outside / "cache"],
    )
    assert "secret" not in output
