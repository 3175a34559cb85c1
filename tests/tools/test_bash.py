import re
import tracemalloc

import anyio
import pytest

from adapters.sandbox.choose import choose_sandbox
from adapters.tools.bash import MAX_COMMAND_BYTES
from adapters.tools.capture import Capture
from ports.tools import ToolOutput
from tests.sandbox.support import processes_with, require, unique_sleep, working_sandbox
from tests.scratchpad.support import Desk, handle_in, open_under
from tests.support.waiting import eventually


@pytest.mark.parametrize("kind", ["off", "bubblewrap"])
@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("[[ a == a ]] && echo out; echo err >&2", ToolOutput("out\nerr")),
        ("true", ToolOutput("[Exit code 0, no output]")),
        ("echo no; exit 3", ToolOutput("no\n[Exit code 3]", is_error=True)),
        (r"printf 'a\xffb\xc3'", ToolOutput("a\ufffdb\ufffd")),
        ("echo fits #".ljust(MAX_COMMAND_BYTES, "x"), ToolOutput("fits")),
    ],
    ids=["output", "silent", "failure", "not-utf8", "longest"],
)
async def test_output_and_exit_code_are_reported(bench, kind, command, output):
    bench.sandbox = await working_sandbox(kind)
    assert await bench.call("bash", command=command) == output


async def test_a_leading_dash_is_a_command_and_not_an_option(bench):
    assert (await bench.call("bash", command="--version")).text.endswith("not found\n[Exit code 127]")


async def test_a_timeout_is_an_error_and_kills_the_pipeline(bench):
    sleep = unique_sleep()
    output = await bench.call("bash", command=f"{sleep} | cat", timeout=0.2)
    assert output.is_error
    assert "Timed out after 0.2 seconds" in output.text
    assert processes_with(sleep) == []


async def test_no_editor_or_pager_waits_for_a_person(bench):
    require("git")
    bench.put("file")
    await bench.text("bash", command="git init -q; git add file; git config core.editor 'sleep 300'")
    output = await bench.call("bash", command="git -c user.name=A -c user.email=a@example.com commit")
    assert "empty commit message" in output.text
    assert await bench.text("bash", command="git var GIT_PAGER; echo $GIT_TERMINAL_PROMPT") == "cat\n0"


async def test_granted_variables_win_and_any_path_finds_the_shell(bench):
    bench.env = {"PATH": "/nonexistent", "PAGER": "mine"}
    assert await bench.text("bash", command="echo $PAGER $PATH") == "mine /nonexistent"


async def test_a_flood_keeps_its_head_and_tail_and_is_all_streamed_but_never_held(bench):
    streamed = 0

    def count(text):
        nonlocal streamed
        streamed += len(text)

    bench.on_output = count
    tracemalloc.start()
    try:
        text = await bench.text("bash", command="echo first; yes | head -c 100000000; echo last")
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()
    assert text.startswith("first\ny\n")
    assert text.endswith("y\nlast")
    assert f"[{100_000_011 - 30_000} bytes cut" in text
    assert len(text) < 30_200
    assert streamed == 100_000_011


async def test_output_is_streamed_before_the_command_ends(bench):
    bench.on_output = lambda text: bench.put("seen")
    assert await bench.text("bash", command="echo early; until test -e seen; do sleep 0.01; done") == "early"


@pytest.mark.parametrize("count", [10_000, 20_000])
async def test_no_chunk_boundary_or_cut_divides_a_character(count):
    pieces = []
    capture = Capture(pieces.append)
    data = "€".encode() * count
    for start in range(0, len(data), 1001):
        capture.feed(data[start : start + 1001])
    text = await capture.finish()
    assert "".join(pieces) == "€" * count
    assert "\ufffd" not in text
    assert text.count("€") == count or f"[{3 * (count - text.count('€'))} bytes cut" in text


async def test_a_command_that_cannot_start_is_a_plain_error(bench, monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    bench.sandbox = choose_sandbox("bubblewrap")
    assert "could not start: Commands cannot be sandboxed" in await bench.error("bash", command="true")


@pytest.mark.parametrize("kind", ["off", "bubblewrap"])
@pytest.mark.parametrize("room", [2000, 60_000])
async def test_long_output_lands_whole_in_the_scratchpad_and_the_result_fits(tmp_path, kind, room):
    desk = Desk(tmp_path, room=room, sandbox=await working_sandbox(kind))
    output = await desk.call("bash", command="seq 200000; exit 3")
    assert output.is_error
    assert output.text.startswith("1\n2\n")
    assert output.text.endswith("\n200000\n[Exit code 3]")
    assert len(output.text.encode()) <= min(room, 30_000)
    assert await desk.content(handle_in(output.text)) == b"".join(b"%d\n" % n for n in range(1, 200_001))


async def test_a_timeout_keeps_the_output_and_its_note_fits(tmp_path):
    desk = Desk(tmp_path, room=1000)
    text = (await desk.call("bash", command="yes", timeout=0.5)).text
    assert handle_in(text)
    assert "Timed out" in text
    assert len(text) <= 1000


async def test_a_flood_is_cut_in_its_entry_spares_the_others_and_is_never_held(tmp_path):
    desk = Desk(tmp_path, max_mb=8)
    earlier = await desk.pad.create("cli", b"earlier")
    tracemalloc.start()
    try:
        text = await desk.text("bash", command="echo first; yes | head -c 100000000; echo last")
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
    kept = await desk.content(handle_in(text))
    head, cut, tail = re.split(rb"\n\[(\d+) bytes cut here\]\n", kept)
    assert (head[:6], tail[-5:], len(head) + int(cut) + len(tail)) == (b"first\n", b"last\n", 100_000_011)
    assert len(kept) <= 2 << 20
    assert f"{int(cut)} bytes cut" in text
    assert await desk.content(earlier.id) == b"earlier"


async def test_a_cancel_leaves_no_entry_and_no_open_file(tmp_path):
    desk = Desk(tmp_path)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: desk.call("bash", command="seq 200000; sleep 300"))
        await eventually(lambda: open_under(desk.folder))
        tasks.cancel_scope.cancel()
    assert (desk.files(), open_under(desk.folder)) == ([], [])
