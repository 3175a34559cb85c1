import pytest

from tests.scripted.wire import (
    CALLS,
    GONE,
    OPENINGS,
    PNG,
    SCHEMA,
    USER,
    assert_rule,
    cases,
    edited,
    post,
    second_step,
)

API = "anthropic"
REPLY = "messages.1.content"  # thinking, text and two calls
RESULTS = "messages.2.content"
UNSIGNED = {f"{REPLY}.0": GONE}
TEXT = {"type": "text", "text": "Hi"}
MARK = {"type": "ephemeral"}
BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
PREFILL = {"messages.3+": {"role": "assistant", "content": "So"}}
IMAGE = {
    f"{RESULTS}.0.content": [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    ]
}
SOURCE = f"{RESULTS}.0.content.0.source"
FOUR_MARKS = {
    "tools.0.cache_control": {**MARK, "ttl": "1h"},
    "system": [{"type": "text", "text": "Be brief", "cache_control": MARK}],
    "messages.0.content": [{**TEXT, "cache_control": MARK}],
    f"{RESULTS}.1.cache_control": MARK,
}


def call_id(value, index=0):
    return {f"{REPLY}.{index + 2}.id": value, f"{RESULTS}.{index}.tool_use_id": value}


def one_message_per_block(messages):
    return [
        messages[0],
        *({**each, "content": [block]} for each in messages[1:] for block in each["content"]),
    ]


RULES = {
    "property key": ({}, {"tools.0.input_schema.properties.$top": {}}, "Property keys should match"),
    "unanswered call": ({}, {f"{RESULTS}.1": GONE}, "without `tool_result` blocks"),
    "text before results": ({f"{RESULTS}.2+": TEXT}, {f"{RESULTS}.0+": TEXT}, "without `tool_result`"),
    "adjacent messages merge": ({"messages": one_message_per_block}, {"messages.6+": USER}, "without"),
    "stray result": ({}, {f"{RESULTS}.1.tool_use_id": "other"}, "unexpected `tool_use_id`"),
    "illegal id": (call_id("ls_0"), call_id("functions.ls:0"), "should match pattern"),
    "repeated id": (call_id("a"), call_id("a", 1), "must be unique"),
    "long name": ({**UNSIGNED, "tools.0.name": "x" * 128}, {"tools.0.name": "x" * 129}, "should match"),
    "repeated name": ({}, {"tools": lambda tools: tools * 2}, "must be unique"),
    "root union": ({}, {"tools.0.input_schema.anyOf": [{}]}, "top level"),
    "string arguments": ({}, {f"{REPLY}.2.input": "{}"}, "valid object"),
    "empty text": ({f"{RESULTS}.0.content": ""}, {f"{REPLY}.1.text": ""}, "must be non-empty"),
    "blank text": ({}, {f"{REPLY}.1.text": "\n"}, "non-whitespace"),
    "empty message": ({}, {"messages.0.content": []}, "non-empty content"),
    "empty error": ({f"{RESULTS}.0.is_error": True}, {f"{RESULTS}.0.content": ""}, "cannot be empty"),
    "final assistant": (
        {**UNSIGNED, **PREFILL, "model": "claude-haiku-4-5"},
        {"model": "claude-opus-5"},
        "prefill",
    ),
    "system as a message": ({}, {"messages.0+": {**USER, "role": "system"}}, "top-level `system`"),
    "altered thinking": ({}, {f"{REPLY}.0.thinking": "Other"}, "Invalid `signature`"),
    "foreign signature": ({}, {f"{REPLY}.0.signature": "gAAAAAB"}, "Invalid `signature`"),
    "foreign redacted thinking": ({}, {f"{REPLY}.0": {"type": "redacted_thinking", "data": "x"}}, "`data`"),
    "reordered thinking": ({}, {REPLY: lambda all: [all[1], all[0], *all[2:]]}, "different conversation"),
    "changed system": (FOUR_MARKS, {"system": "Be long"}, "different conversation"),
    "added tool": (
        {"tools.0.type": "custom"},
        {"tools.1+": {"name": "b", "input_schema": SCHEMA}},
        "different",
    ),
    "changed history": (
        {"messages.0.content": [TEXT]},
        {"messages.0.content": "Ho"},
        "different conversation",
    ),
    "binding needs its beta": (BUDGET, {"thinking.block_binding": {}}, "Extra inputs"),
    "tool turn without thinking": (BUDGET, UNSIGNED, "must start with a thinking block"),
    "small budget": (BUDGET, {"thinking.budget_tokens": 1023}, "1024"),
    "large budget": (BUDGET, {"thinking.budget_tokens": 2048}, "must be greater than"),
    "budget with forced choice": (
        {"thinking": {"type": "adaptive"}, "tool_choice": {"type": "any"}},
        BUDGET,
        "forces",
    ),
    "budget with temperature": (BUDGET, {"temperature": 0}, "may only be set to 1"),
    "budget on a new model": ({**UNSIGNED, "model": "claude-opus-4-7"}, BUDGET, "not supported"),
    "effort by model": (
        {**UNSIGNED, "model": "claude-opus-4-7", "output_config": {"effort": "xhigh"}},
        {"model": "claude-opus-4-6"},
        "effort level 'xhigh'",
    ),
    "five marks": (FOUR_MARKS, {"cache_control": MARK}, "Found 5"),
    "mark order": (FOUR_MARKS, {f"{RESULTS}.1.cache_control.ttl": "1h"}, "must not come after"),
    "mark on thinking": ({}, {f"{REPLY}.0.cache_control": MARK}, "Extra inputs"),
    "image type": (IMAGE, {f"{SOURCE}.media_type": "image/bmp"}, "media_type"),
    "mislabelled image": (IMAGE, {f"{SOURCE}.media_type": "image/jpeg"}, "does not match"),
    "image data": (IMAGE, {f"{SOURCE}.data": f"data:image/png;base64,{PNG}"}, "invalid base64"),
    "no limit": ({}, {"max_tokens": GONE}, "max_tokens: Field required"),
    "unknown parameter": ({"metadata": {}}, {"reasoning_effort": "low"}, "Extra inputs"),
    "unknown field": ({}, {"messages.1.reasoning_content": "Hm"}, "messages.1.reasoning_content"),
}


@pytest.mark.parametrize(**cases(RULES))
def test_rule(serve, good, broken, complaint):
    assert_rule(serve, API, good, broken, complaint)


def test_drop_block_forgives_a_changed_prefix_but_not_an_altered_block(serve):
    thinking = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
    good = {"thinking": thinking, "system": "Be long"}
    beta = {"anthropic-beta": "thinking-binding-controls-2026-08-01"}
    assert_rule(serve, API, good, {f"{REPLY}.0.thinking": "Other"}, "Invalid `signature`", headers=beta)


def test_a_budget_brings_a_signed_block_even_with_no_scripted_reasoning(serve):
    server = serve([{"calls": CALLS}, "Done."])
    body = second_step(server, API, {**OPENINGS[API], **BUDGET})
    assert body["messages"][1]["content"][0]["thinking"] == ""
    assert post(server, API, body)[0] == 200


def test_a_signature_survives_respelled_results_and_dropped_older_thinking(serve):
    server = serve([{"reasoning": "Hm.", "calls": CALLS, "repeat": 2}, "Done."])
    body = second_step(server, API, second_step(server, API))
    respelled = {f"{RESULTS}.0.content": [{"type": "text", "text": "ok"}], f"{RESULTS}.0.is_error": False}
    assert post(server, API, edited(body, {f"{RESULTS}.0.content": "no"}))[0] == 400
    assert post(server, API, edited(body, {**respelled, **UNSIGNED}))[0] == 200
