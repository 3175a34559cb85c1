"""What is on the screen and in the scrollback as a turn goes."""

import pytest

from agentd.terminal.ink import Ink, width_of
from agentd.terminal.markdown import Prose
from tests.terminal.support import HOSTILE, smuggled

LONG = (
    "# Title\n\n"
    + "".join(f"Paragraph **<{n}>** here.\n\n" for n in range(15))
    + "".join(f"1. item <{n}>\n\n" for n in range(15, 20))
    + "```python\n"
    + "".join(f"x = '<{n}>'\n\n" for n in range(20, 35))
    + "```\n\n| a | b |\n|---|---|\n| <35> | <36> |\n\nThe end."
)


def rendered(source, columns=80):
    return "\n".join(Ink().rows([Prose(source)], columns))


def fail(drawn):
    drawn.event("model.failed", message="dropped", next="retry", wait=30)


def test_a_tall_answer_streams_and_ends_up_once_as_if_printed_whole(drawn):
    drawn.stream(LONG, 47)
    assert "<0>" in drawn.text
    assert "The end." in drawn.visible
    drawn.reply(LONG)
    drawn.event("turn.ended")
    whole = type(drawn)(type(drawn.view)())
    whole.reply(LONG)
    assert drawn.text == whole.text
    assert [drawn.text.count(f"<{n}>") for n in range(37)] == [1] * 37
    assert "**" not in drawn.text
    assert " 5 item <19>" in drawn.text


def test_a_retry_takes_back_what_it_can_and_disowns_the_rest(drawn):
    drawn.stream("A false start", 4)
    assert "A false start" in drawn.text
    fail(drawn)
    assert "false" not in drawn.text
    assert "! dropped (retrying in 30 s)" in drawn.text
    assert "does not count" not in drawn.text
    drawn.stream(LONG[:300], 100)
    fail(drawn)
    assert "the reply above broke off, and does not count" in drawn.text


@pytest.mark.parametrize("missed", ["the start", "the middle", "the end"])
def test_lost_deltas_lose_and_repeat_nothing(drawn, missed):
    if missed != "the start":
        drawn.stream(LONG[:300], 100)
    if missed != "the end":
        drawn.view.rejoin()
        drawn.stream(LONG[400:], 200)
    drawn.reply(LONG)
    assert [drawn.text.count(f"<{n}>") for n in range(37)] == [1] * 37


def test_a_call_shows_the_tail_of_its_output_and_then_one_line(drawn):
    drawn.reply("", {"id": "c", "name": "bash", "arguments": {"command": "make test"}})
    drawn.event("tool.started", call_id="c")
    output = "one\ntwo\n\x1b[32mthree\x1b[0m\n10%\r90%\n7 passed\n"
    drawn.stream(output, 3, "output", call_id="c")
    assert "  │ three\n  │ 90%\n  │ 7 passed\n" in drawn.text
    assert "two" not in drawn.text
    drawn.event("tool.finished", result={"call_id": "c", "text": output, "is_error": False})
    drawn.event("turn.ended")
    assert drawn.text.startswith("✓ bash make test · 7 passed")
    assert "\n" not in drawn.text


def test_many_children_never_push_live_rows_into_the_scrollback(drawn):
    for n in range(30):
        drawn.event("child.started", child_turn=n, child_session="s", label=f"<{n}>", background=False)
    assert "<0>" in drawn.visible
    assert "more rows" in drawn.visible
    assert not drawn.screen.history.top


def test_what_a_cli_says_between_its_calls_is_shown_once(drawn):
    for text in ("Looking.", "Found it."):
        drawn.stream(text, 4)
        drawn.event("model.reported", activity={"kind": "text", "text": text})
        drawn.event("model.reported", activity={"kind": "tool_call", "call_id": "c", "tool": "Read"})
        drawn.event("model.reported", activity={"kind": "tool_result", "call_id": "c", "text": "x"})
    drawn.reply("Found it.")
    assert [drawn.text.count(text) for text in ("Looking.", "Found it.", "✓ Read")] == [1, 1, 2]


@pytest.mark.parametrize("size", [3, 1000])
def test_no_control_sequence_gets_through_wherever_it_is_put(drawn, size):
    drawn.stream(HOSTILE, size, "reasoning")
    drawn.stream(HOSTILE, size)
    arguments = {"command": HOSTILE, "todos": [{"content": HOSTILE}]}
    drawn.reply(HOSTILE, *({"id": name, "name": name, "arguments": arguments} for name in (HOSTILE, "todo")))
    drawn.event("tool.started", call_id=HOSTILE)
    drawn.stream(HOSTILE, size, "output", call_id=HOSTILE)
    drawn.event("child.started", child_turn="k", child_session="s", label=HOSTILE, background=False)
    for name in (HOSTILE, "todo"):
        drawn.event("tool.finished", result={"call_id": name, "text": HOSTILE, "is_error": name != "todo"})
    drawn.event("turn.warned", text=HOSTILE)
    written = drawn.written.decode()
    assert smuggled(written) == []
    assert "\x08" not in written
    assert "f\r" not in written
    assert r"a\x1b[2Jb" in drawn.text


@pytest.mark.parametrize(
    "source",
    [
        "&#27;[2J &#x9b;2J &#x202e;x &zwj; &rlm; &ZeroWidthSpace; a&#13;b &#8;",
        "[text](https://x.example/&#x202e;%1b]8;;y) <https://x.example/%1B%E2%80%AE>",
        "![&#x202e;](x) `&#27;`\n\n```&#x202e;\n\x1b[2J\n```\n\n| &#x202e; |\n|-|\n| \x9b |",
    ],
)
def test_markdown_smuggles_nothing(source):
    assert smuggled(rendered(source)) == []
    assert not {"\r", "\x08"} & set(rendered(source))


@pytest.mark.parametrize(
    "literal",
    ["[bold red]x[/] :smile:", "[link=https://x.example]y[/link]", "<b>x</b> <!-- c --> Vec<T>", "[1]: /a"],
)
def test_markup_stays_text(literal):
    assert rendered(literal) == literal


@pytest.mark.parametrize(
    "source",
    [
        "[click](https://Z.example)",
        "> " * 30 + "Z",
        "|a" * 12 + "|\n" + "|-" * 12 + "|\n" + "|b" * 11 + "|Z|",
    ],
)
def test_a_narrow_terminal_hides_nothing(source):
    rows = rendered(source, 20).split("\n")
    assert "Z" in "".join(rows)
    assert max(map(width_of, rows)) < 20


def test_no_color_leaves_only_emphasis(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[36m" in rendered("`a` **b**")
    monkeypatch.setenv("NO_COLOR", "1")
    assert rendered("`a` **b**") == "a \x1b[1mb\x1b[0m"
