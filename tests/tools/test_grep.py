"""Every test runs with ripgrep and without it."""

import os

import anyio
import pytest

from adapters.tools import grep
from tests.sandbox.support import processes_with, require, until

BACKTRACKING = "(?=a)(a+)+$"  # the look-ahead hands it to Python even where ripgrep is installed


@pytest.fixture(autouse=True, params=["ripgrep", "python"])
def engine(request, monkeypatch, bench):
    if request.param == "python":
        monkeypatch.setenv("PATH", "/nonexistent")
        return
    require("rg")
    if "python_syntax" not in request.fixturenames:  # or Python could hide a broken ripgrep call
        monkeypatch.setattr(grep, "_PYTHON_ENGINE", ("/nonexistent",))


@pytest.fixture
def python_syntax():
    """Marks a test whose pattern ripgrep refuses."""


async def test_matches_come_in_name_order_with_dotfiles_but_not_git_binaries_or_ignored(bench):
    for name in ("b", "a/z", "a/b/c", "a.txt", ".env", ".git/config", "out/x", "a/x.log", "x.log"):
        bench.put(name, "no\nhit\n")
    bench.put("binary", b"hit\n\0")
    bench.put(".gitignore", "out/\n")
    bench.put("a/.gitignore", "*.log\n")
    os.mkfifo(bench.root / "fifo")
    found = await bench.lines("grep", pattern="hit")
    assert found == [f"{name}:2:hit" for name in (".env", "a/b/c", "a/z", "a.txt", "b", "x.log")]


@pytest.mark.parametrize(
    ("content", "pattern", "found"),
    [
        (b"a\r\nb\r\n", "^b$", "2:b"),
        (b"\xef\xbb\xbfa\n", "^a", "1:a"),
        ("\ufeffa\r\né\r\n".encode("utf-16-le"), "é", "2:é"),
        (b"caf\xe9 hit", "hit", "1:caf\ufffd hit"),
        ("x\u2028y\rÉcole".encode(), r"(?i)\bécole", "1:x\u2028y\rÉcole"),
        (b"d\n42\n", "^[[:digit:]]+$", "2:42"),
        (b"--help\n", "--help", "1:--help"),
        (b"x\n" * 5000 + b"a\0hit\n", "hit", "5001:a\0hit"),
        (b"hit" + b"x" * 300_000, "hit", f"1:hit{'x' * 397} [line cut]"),
    ],
    ids=["crlf", "bom", "utf16", "latin1", "unicode", "posix", "flag", "late-nul", "long"],
)
async def test_odd_content_and_patterns(bench, content, pattern, found):
    bench.put("file", content)
    assert await bench.text("grep", pattern=pattern) == f"file:{found}"


async def test_odd_names_are_neither_flags_nor_malformed(bench):
    for name in ("--version", "line\nbreak", os.fsdecode(b"\xff")):
        bench.put(name, "hit")
    assert await bench.lines("grep", pattern="hit") == [
        "--version:1:hit",
        "line\\x0abreak:1:hit",
        "\\xff:1:hit",
    ]


async def test_path_and_glob_narrow_the_search(bench):
    for name in ("src/a.py", "src/b.ts", "src/c.md", "d.py"):
        bench.put(name, "hit")
    assert await bench.lines("grep", pattern="hit", path="src", glob="*.{py,ts}") == [
        "src/a.py:1:hit",
        "src/b.ts:1:hit",
    ]
    assert await bench.text("grep", pattern="hit", path="d.py") == "d.py:1:hit"
    assert await bench.text("grep", pattern="hit", glob="*.rs") == "No matches."
    assert "Did you mean src?" in await bench.error("grep", pattern="hit", path="srcs")
    assert "not a readable text file" in await bench.error("grep", pattern="hit", path="/dev/zero")


async def test_a_refused_file_leaks_nothing_even_through_a_symlink_or_a_count(bench):
    bench.put("open", "hit\n" * 201)
    bench.put("secret", "hit\n" * 50)
    bench.put("vault/key", "hit")
    (bench.root / "link").symlink_to("secret")
    (bench.root / "out").symlink_to(bench.put("../outside/file", "hit").parent)
    bench.may_read = lambda path: not path.endswith(("/secret", "/vault"))
    found = await bench.lines("grep", pattern="hit")
    assert found.pop().startswith("[1 more not shown")
    assert found == [f"open:{number}:hit" for number in range(1, 201)]
    assert "does not allow" in await bench.error("grep", pattern="hit", path="secret")


async def test_a_flood_of_matches_stops_the_search(bench):
    bench.put("file", ("x" * 300 + "\n") * 20_000)
    text = await bench.text("grep", pattern="x")
    assert len(text) < 31_000
    assert "[At least 5000 more not shown" in text


async def test_an_endless_line_cannot_take_all_memory(bench, monkeypatch):
    monkeypatch.setattr(grep, "MAX_ENGINE_BYTES", 32 << 20)
    os.truncate(bench.put("file", "x" * 10_000), 1 << 30)
    assert "enormous line" in await bench.error("grep", pattern="hit")


async def test_more_files_than_fit_one_command_line(bench):
    names = [f"{number:03}{'n' * 240}" for number in range(400)]
    for name in names:
        bench.put(name, "hit" if name in names[::50] else "")
    assert await bench.lines("grep", pattern="hit") == [f"{name}:1:hit" for name in names[::50]]


async def test_the_users_ripgrep_config_and_the_turns_path_are_not_used(bench, monkeypatch):
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(bench.put("../rc", "--ignore-case\n")))
    bench.put("../bin/rg", "#!/bin/sh\nexit 9\n").chmod(0o755)
    bench.env = {"PATH": str(bench.root.parent / "bin")}
    bench.put("file", "HIT\nhit\n")
    assert await bench.text("grep", pattern="hit") == "file:2:hit"


@pytest.mark.usefixtures("python_syntax")
async def test_look_around_works_and_a_bad_pattern_is_explained(bench):
    assert "not a valid regular expression: missing )" in await bench.error("grep", pattern="call(")
    bench.put("file", "ab\nac\n")
    assert await bench.text("grep", pattern="a(?!b)") == "file:2:ac"


@pytest.mark.usefixtures("python_syntax")
async def test_endless_backtracking_meets_the_deadline(bench, monkeypatch):
    monkeypatch.setattr(grep, "SEARCH_SECONDS", 0.3)
    bench.put("file", "a" * 80 + "b")
    output = await bench.call("grep", pattern=BACKTRACKING)
    assert output.is_error
    assert "Stopped after 0.3 seconds" in output.text


@pytest.mark.usefixtures("python_syntax")
async def test_a_cancel_ends_the_search_and_its_process(bench):
    path = str(bench.put("file", "a" * 80 + "b"))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: bench.call("grep", pattern=BACKTRACKING))
        await until(lambda: any("search_child" in line for line in processes_with(path)))
        tasks.cancel_scope.cancel()
    assert processes_with(path) == []


@pytest.mark.parametrize(
    ("path", "glob", "found"),
    [
        (".", "tests/", ["src/tests/b", "tests/deep/c"]),
        (".", "!tests", ["src/a"]),
        (".", "!/tests/", ["src/a", "src/tests/b"]),
        ("tests", "!tests", ["tests/deep/c"]),
    ],
)
async def test_a_glob_for_a_directory_covers_what_it_holds(bench, path, glob, found):
    for name in ("src/a", "src/tests/b", "tests/deep/c"):
        bench.put(name, "hit")
    assert await bench.lines("grep", pattern="hit", path=path, glob=glob) == [
        f"{name}:1:hit" for name in found
    ]


async def test_an_escaped_line_break_is_not_taken_to_show_absence(bench, python_syntax):
    bench.put("file", "a\nb\n")
    assert "cannot span lines" in await bench.text("grep", pattern=r"a\nb")
