import os
import random
import subprocess

import anyio
import pytest

from ports.sandbox import Workspace
from tests.sandbox.support import require


async def test_the_tree_is_sorted_and_shows_only_what_it_may(bench):
    for name in ("b", "a/x", "a.txt", ".env", ".git/HEAD", "secret", "vault/key", os.fsdecode(b"\xff")):
        bench.put(name)
    (bench.root / "empty").mkdir()
    (bench.root / "link").symlink_to(bench.put("../outside/file").parent)
    bench.may_read = lambda path: not path.endswith(("/secret", "/vault"))
    assert await bench.lines("list_files") == [".env", "a/", "a/x", "a.txt", "b", "empty/", "link", "\\xff"]
    assert await bench.text("list_files", path="b") == "b"
    assert "No files found" in await bench.text("list_files", path="empty")


@pytest.mark.parametrize(
    ("path", "glob", "found"),
    [
        (".", "*.py", "a.py src/b.py src/deep/c.py"),
        (".", "**/*.py", "a.py src/b.py src/deep/c.py"),
        (".", "./*.py", "a.py"),
        (".", "src/*.py", "src/b.py"),
        (".", "src/**/*.py", "src/b.py src/deep/c.py"),
        (".", "src/deep/**", "src/deep/c.py"),
        (".", "[^ab].{py,md}", "src/d.md src/deep/c.py"),
        (".", "!*.py", "src/ src/d.md src/deep/"),
        (".", "{root}/src/*.md", "src/d.md"),
        ("src", "deep/*", "src/deep/c.py"),
        ("src", "src/*.py", "src/b.py"),
    ],
)
async def test_globs(bench, path, glob, found):
    for name in ("a.py", "src/b.py", "src/deep/c.py", "src/d.md"):
        bench.put(name)
    assert (
        await bench.lines("list_files", path=path, glob=glob.replace("{root}", str(bench.root)))
        == found.split()
    )


async def test_a_big_tree_keeps_its_shape(bench):
    for number in range(450):
        bench.put(f"a/{number}.py")
    bench.put("z/deep/main.py")
    assert await bench.lines("list_files") == [
        "a/ [450 entries not shown]",
        *("z/", "z/deep/", "z/deep/main.py"),
        "[At least 450 more not shown. Narrow the listing with path or glob.]",
    ]
    bench.put("top.py")
    matched = await bench.lines("list_files", glob="*.py")
    assert (len(matched), matched[-2]) == (401, "top.py")
    assert matched[-1].startswith("[At least 52 more")
    bench.put("a/zz/file")
    assert "a/zz/ [1 entry not shown]" in await bench.lines("list_files", path="a")


@pytest.mark.parametrize("seed", range(3))
async def test_ignoring_agrees_with_git(bench, seed):
    chance = random.Random(seed)
    directories = ["", "a/", "b/", "a/b/", "a/b/a/", "b/c.log/"]
    patterns = [
        "*.log",
        "/x",
        "x",
        "a",
        "a/",
        "b/",
        "/b",
        "a/b",
        "**/b/x",
        "a/**",
        "a/**/x",
        "a/*",
        "*",
        "*/",
        "[xy]",
        "[!x]",
        "?",
        "\\#h",
        "#h",
        "\\!i",
        "**/a/**",
    ]
    require("git")
    for directory in directories:
        for name in ("x", "y", "z.log", "#h", "!i"):
            bench.put(directory + name)
    subprocess.run(["git", "init", "-q"], cwd=bench.root, check=True, capture_output=True)
    for _ in range(20):
        for name in (".git/info/exclude", ".gitignore", "a/.gitignore"):
            lines = [chance.choice(["", "!"]) + pattern for pattern in chance.sample(patterns, 3)]
            bench.put(name, chance.choice(["\n", "\r\n", " \n"]).join(lines))
        expected = subprocess.check_output(
            ["git", "ls-files", "-o", "--exclude-standard"], cwd=bench.root, text=True
        )
        listed = [line for line in await bench.lines("list_files") if not line.endswith(("/", "left out."))]
        assert sorted(listed) == sorted(expected.split())


async def test_rules_from_above_apply_unless_the_path_is_itself_ignored(bench):
    for name in (".git/HEAD", "src/a.py", "src/a.log", "out/b.log"):
        bench.put(name)
    bench.put(".gitignore", "*.log\nout\n")
    assert await bench.text("list_files", path="src") == "src/a.py"
    assert await bench.text("list_files", path="out") == "out/b.log"
    bench.workspace = Workspace(str(bench.root / "src"))
    assert await bench.text("list_files") == "a.py"


async def test_no_pattern_or_ignore_file_hangs_the_walk(bench):
    slow = "*a" * 30 + "*b"
    bench.put("a" * 200)
    bench.put(".gitignore", f"{slow}\n{'**/' * 40}b\n[\n[z-a]\n\\\n!\n/\n")
    (bench.root / "sub").mkdir()
    os.mkfifo(bench.root / "sub/.gitignore")
    assert "No files found" in await bench.text("list_files", glob=slow)
    assert "alternatives" in await bench.error("list_files", glob="{a,b}" * 40)


async def test_a_cancel_stops_the_walk(bench):
    for number in range(20):
        bench.put(str(number))
    visited = []
    with anyio.CancelScope() as scope:

        def cancel(path):
            visited.append(path)
            anyio.from_thread.run_sync(scope.cancel)
            return True

        bench.may_read = cancel
        await bench.call("list_files")
    assert scope.cancelled_caught
    assert len(visited) == 1
