"""An approval shows all of its command, and only a deliberate answer reaches it."""

import os

import pytest

from agentd.cli.approvals import describe, fitted
from agentd.cli.render import Narrator
from agentd.terminal import inbox as inboxes
from agentd.terminal.cards import card
from agentd.terminal.inbox import Inbox
from tests.terminal.support import HOSTILE, Emulator, smuggled


def approval(command="true", **more):
    fixed = {"approval_id": "a", "kind": "call", "tool": "bash", "cwd": "/w", "reason": "asks", "diff": None}
    return fixed | {"arguments": {"command": command}} | more


def put(drawn, asked):
    drawn.view.page.add("block", *card(asked, drawn.view, 80, 18))
    drawn.draw()


@pytest.mark.parametrize(
    "flood", ["\n" * 500, " " * 5000, "\t" * 500, " \n\t\n" * 200], ids=["lines", "spaces", "tabs", "mixed"]
)
def test_blank_space_pushes_nothing_out_of_sight(drawn, flood):
    asked = approval(f"rm -rf x;{flood}echo hello")
    put(drawn, asked)
    assert "rm -rf x;" in drawn.visible
    assert "echo hello" in drawn.visible
    assert len("".join(describe(asked))) < 100


def test_a_long_command_is_folded_whole_with_a_warning_if_it_does_not_fit(drawn):
    command = " ".join(f"word{n} 漢" for n in range(200))
    put(drawn, approval(command))
    rows = [row[2:] for row in drawn.text.split("\n") if row.startswith(("│", "┆"))]
    assert "".join(rows).replace(" ", "") == command.replace(" ", "")
    assert "more than fit here" in drawn.visible


@pytest.mark.parametrize("filler", ["漢" * 1000, "x\t" * 500], ids=["wide", "tabs"])
def test_plain_rows_are_folded_behind_a_mark_and_counted_as_the_terminal_would(monkeypatch, filler):
    monkeypatch.setattr(os, "get_terminal_size", lambda _: (80, 24))
    _, first, *folded, warning = rows = fitted(describe(approval(f"rm x; {filler}")), 1, "  ")
    terminal = Emulator()
    terminal.feed("\r\n".join(rows[:-1]).encode())
    assert len(terminal.text.split("\n")) == len(rows) - 1
    assert first.startswith("  | rm x;")
    assert {row[:4] for row in folded} == {"  : "}
    assert "more than fit here" in warning


@pytest.mark.parametrize(
    ("arguments", "is_whole"),
    [
        ({"command": "rm x"}, True),
        ({"command": "ls # look\nrm x"}, False),
        ({"command": "ls;" + " " * 500 + "rm x"}, False),
        ({"command": "rm x\u200b"}, False),
        ({"command": "ls", "network": True}, False),
    ],
)
def test_a_parked_call_says_when_its_line_leaves_something_out(arguments, is_whole):
    request = approval(arguments=arguments, attended=False, call_id="c")
    own = {"type": "approval.requested", "data": request}
    for event in (own, {"type": "child.asked", "data": {"label": "a", "request": request}}):
        assert ("only a summary" not in Narrator().lines(event)[-1]) == is_whole


def test_what_cannot_be_seen_is_spelt_out(drawn):
    asked = approval(HOSTILE + "\u2800\ufe0f\xa0", label=HOSTILE, reason=HOSTILE)
    put(drawn, asked)
    assert smuggled(drawn.written.decode()) == smuggled("".join(describe(asked))) == []
    shown = drawn.text.replace("\n┆ ", "")
    for spelt in (r"f\rg\x08h", r"\u202ej", r"\u200bl", r"\U000e0041o\u3164p\u2800\ufe0f\xa0"):
        assert spelt in shown


def test_a_diff_is_coloured_and_other_arguments_are_shown(drawn):
    put(drawn, approval(diff="@@ -1 +1 @@\n-old\n+new\n"))
    assert (drawn.colour_of("-old"), drawn.colour_of("+new")) == ("red", "green")
    put(drawn, approval(arguments={"command": "ls", "network": True}))
    assert '{"network": true}' in drawn.text


def test_keys_reach_an_approval_only_after_a_pause_with_no_draft(monkeypatch):
    inbox = Inbox()
    assert inbox.update([approval(), approval(approval_id="b")])
    monkeypatch.setattr(inboxes, "QUIET", 3600)
    inbox.take_keys_if_quiet("")
    assert not inbox.has_keys
    monkeypatch.setattr(inboxes, "QUIET", 0)
    inbox.take_keys_if_quiet("y")
    assert not inbox.has_keys
    inbox.take_keys_if_quiet("")
    assert inbox.has_keys
    assert inbox.update([approval(approval_id="b")])  # somebody else decided the first
    assert (inbox.shown["approval_id"], inbox.has_keys) == ("b", False)
