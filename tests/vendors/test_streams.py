"""What no recording shows: subagents, strange frames, long lines, and agy."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.vendors.failures import classified
from adapters.vendors.output import LONGEST_LINE, Output
from adapters.vendors.reader import CallEnded, Delta
from adapters.vendors.registry import MODULES, cli_named
from ports.activity import Activity
from ports.model import ModelError
from ports.usage import Usage

RESULT = {"type": "result", "subtype": "success", "result": "Mine."}


def read(cli, *frames):
    reader = cli_named(cli).reader(Usage())
    lines = (frame if isinstance(frame, bytes) else json.dumps(frame).encode() for frame in frames)
    output = Output(reader)
    return reader, [item for line in lines for item in output.feed(line + b"\r\n")]


def test_a_subagents_words_are_told_apart_and_never_the_answer():
    inner = {"parent_tool_use_id": "task"}
    text = {"type": "assistant", "message": {"content": [{"type": "text", "text": "Its."}]}}
    reader, items = read("claude-code", text | inner, RESULT | inner | {"result": "Its."})
    assert (items, reader.is_over) == ([Activity("text", "Its.", subagent="task")], False)
    assert isinstance(reader.verdict(0, ""), ModelError)


def test_long_lines_are_cut_or_skipped():
    block = {"type": "tool_result", "tool_use_id": "c", "content": "x" * (17 << 20)}
    frames = ({"type": "user", "message": {"content": [block]}}, b"y" * (LONGEST_LINE + 1), RESULT)
    reader, (cut, skipped) = read("claude-code", *frames)
    assert (cut.kind, len(cut.text) < 20_000, skipped.kind) == ("tool_result", True, "notice")
    assert reader.verdict(1, "") == "Mine."


def test_a_rejected_limit_is_a_spent_quota():
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 9}}
    reader, [item] = read("claude-code", limit, RESULT | {"is_error": True, "api_error_status": 429})
    assert (item.kind, item.arguments["resetsAt"], reader.verdict(1, "").kind) == ("rate_limit", 9, "quota")


def test_codex_never_answers_with_what_led_up_to_a_call():
    said = {"type": "item.completed", "item": {"type": "agent_message", "text": "I will now."}}
    call = {"type": "item.completed", "item": {"type": "command_execution", "id": "c"}}
    assert read("codex", said, call, {"type": "turn.completed"})[0].verdict(0, "") == ""


def test_codexs_diary_gives_its_scripts_and_this_runs_tokens():
    said = {"type": "item.completed", "item": {"type": "agent_message", "text": "I will now."}}
    reader, _ = read("codex", said, {"type": "turn.completed", "usage": {"input_tokens": 900}})
    entries = [
        {"type": "response_item", "payload": {"call_id": "c", "name": "exec", "input": "text(1)"}},
        {"type": "token_usage_record", "payload": {"usage": {"input_tokens": 100}}},
        {"type": "response_item", "payload": {"call_id": "c", "output": "1"}},
    ]
    call, result, ended = Output(reader).feed_diary(entries)
    assert (call.arguments, result.text, type(ended)) == ({"input": "text(1)"}, "1", CallEnded)
    assert (reader.usage.input_tokens, reader.verdict(0, "")) == (100, "")


def test_agy():
    tool = {"step_type": "tool", "state": "DONE", "step_index": 2, "tool_name": "run_command"}
    reader, items = read(
        "agy",
        {"event": "init", "conversation_id": "c1"},
        {"event": "step_update", "step_update": tool},
        {"event": "step_update", "step_update": {"step_type": "agent_response", "text_delta": "Hi"}},
        {"event": "result", "result": {"response": "Hi."}},
    )
    assert [item.kind for item in items] == ["session", "tool_call", "tool_result", "text"]
    assert reader.verdict(0, "") == "Hi."
    failed = {"status": "ERROR", "error": "not logged in", "response": "Please log in"}
    assert read("agy", {"event": "result", "result": failed})[0].verdict(0, "").kind == "auth"


WORDS = st.sampled_from(
    "type subtype message content item part state usage error result event step_update system init text "
    "assistant user tool_use tool_result item.completed turn.completed step_finish session_id sessionID id "
    "tool_id tool_name parameters status success stats tokens stream_event delta \ud800".split()
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=6,
)
FRAMES = st.builds(
    lambda kind, rest: {**rest, "type": kind, "event": kind},
    WORDS,
    st.dictionaries(WORDS, VALUES, max_size=5),
)


@given(st.lists(FRAMES | st.binary(max_size=20), max_size=4))
def test_no_frame_does_harm(frames):
    for cli in MODULES:
        reader, items = read(cli, *frames)
        stored = [item for item in items if not isinstance(item, Delta)]
        assert msgspec.json.decode(msgspec.json.encode(stored), type=list[Activity]) == stored
        assert isinstance(reader.verdict(0, ""), str | ModelError)


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("Not logged in · Please run /login", "auth"),
        ("You've hit your usage limit. Try again at 5pm.", "quota"),
        ("last status: 429, Rate limit reached for this API key", "rate_limit"),
        ("API Error: 529 the authentication service is overloaded", "unavailable"),
        ("Prompt is too long", "context_overflow"),
        ("ProviderModelNotFoundError: m", "model_not_found"),
        ('{"error": {"type": "invalid_request_error"}}', "bad_request"),
    ],
)
def test_failures_are_classified(message, kind):
    assert classified(message).kind == kind
