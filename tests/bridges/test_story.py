"""Streams that a real daemon gives only by chance: lost deltas, late joins, and a vendor's activity."""

from hypothesis import given
from hypothesis import strategies as st

from agentd.bridges.ag_ui import AgUiRun
from agentd.bridges.wording import Piece, Wording
from tests.bridges.support import checked_run, messages

USAGE = {"input_tokens": 1, "cached_tokens": 0, "output_tokens": 1, "reasoning_tokens": 0}
TURN = {"session_id": "s", "turn_id": "t"}


def delta(text, kind="text", after=1):
    return {"type": "delta", "kind": kind, "text": text, "after": after}


def replied(text):
    return {"type": "model.replied", "data": {"message": {"parts": [{"type": "text", "text": text}]}}}


def reported(kind, seq=0, **activity):
    return {"type": "model.reported", "seq": seq, "data": {"activity": {"kind": kind, **activity}}}


def told(items, late=False):
    frames = []
    run = AgUiRun(frames.append)
    run.joined(TURN, late=late)
    for item in items:
        run.hear(item)
    run.finish({**TURN, "status": "completed", "error": None, "usage": USAGE})
    return checked_run(frames)


words = st.text("ab ", min_size=1, max_size=3)
noise = st.one_of(
    st.builds(delta, words, st.sampled_from(["text", "reasoning"])),
    st.just({"type": "turn.resumed", "data": {}}),
)


@given(st.lists(noise, max_size=8), st.text("ab ", max_size=8))
def test_whatever_was_streamed_the_stored_text_is_what_stands(streamed, stored):
    assert "".join(messages(told([*streamed, replied(stored)]))).strip() == stored.strip()


def test_lost_deltas_are_made_up_for_with_nothing_told_twice():
    wording = Wording()
    assert [*wording.hear("One, "), *wording.settle("One, two.")] == [Piece("One, "), Piece("two.")]
    assert [*wording.hear("One, "), *wording.hear("three.")] == [Piece("One, "), Piece("three.")]
    assert [piece.gap for piece in wording.settle("One, two, three.")] == ["two, "]


def test_a_reply_that_was_joined_in_its_middle_is_told_whole():
    frames = told([delta("two."), replied("One, two."), delta("Ne", after=5), replied("Next.")], late=True)
    assert [f["delta"] for f in frames if "delta" in f] == ["One, two.", "Ne", "xt."]


def test_what_a_vendor_reports_is_told_once():
    frames = told(
        [
            reported("session", text="abc"),
            delta("Look"),
            reported("text", text="Looking."),
            reported("tool_call", 3, call_id="0", tool="Bash", arguments={"command": "ls"}),
            reported("text", text="A subagent's aside.", subagent="0"),
            reported("tool_result", call_id="0", text="notes"),
            reported("tool_call", 6, call_id="0", tool="Write"),
            reported("refusal", call_id="0", tool="Write", text="it needed an approval"),
            reported("tool_result", call_id="0", text="denied", is_error=True),
            delta("Done."),
            reported("text", text="Done."),
            replied("Done."),
        ]
    )
    assert messages(frames) == ["Looking.", "Done."]
    results = [(f["content"], f["metadata"]["isError"]) for f in frames if f["type"] == "TOOL_CALL_RESULT"]
    assert results == [("notes", False), ("it needed an approval", True)]
