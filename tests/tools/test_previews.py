import subprocess

import pytest

from tests.sandbox.support import require

LONG = "".join(f"line {n}\n" for n in range(20_000))


async def preview(bench, content):
    arguments = {"path": "a", "content": content}
    action = await bench.plan("write_file", **arguments)
    return await bench.tools["write_file"].preview(arguments, action, bench.workspace, {})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, "new\n"),
        ("a\n", "a"),
        ("a", "a\nb\n"),
        ("a\r\nb\r\n", "a\nb\r\n"),
        ("a\rb\x0cc\n", "a\rb\x0cd\n"),
        ("a\n" * 9, "a\n" * 10),
        (LONG, LONG.replace("line 15000\n", "changed\n").replace("line 15100\n", "")),
    ],
    ids=range(7),
)
async def test_git_applies_the_diff_and_gets_the_new_content(bench, before, after):
    require("git")
    if before is not None:
        bench.put("a", before)
    diff = (await preview(bench, after)).diff
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=diff.encode(), cwd=bench.root, check=True)
    assert (bench.root / "a").read_bytes() == after.encode()


@pytest.mark.parametrize("before", [b"\0binary", LONG[::-1].encode()], ids=["binary", "all different"])
async def test_what_cannot_be_shown_whole_has_no_diff_but_still_a_basis(bench, before):
    bench.put("a", before)
    first = await preview(bench, LONG)
    bench.put("a", before + b"x")
    assert (first.diff, first.basis == (await preview(bench, LONG)).basis) == (None, False)
