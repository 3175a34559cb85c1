import pytest

from tests.scripted.wire import GONE, PNG, USER, assert_rule, cases

FUNCTION = "tools.0.function"
CALL = "messages.1.tool_calls.0"


def call_id(value):
    return {f"{CALL}.id": value, "messages.2.tool_call_id": value}


def image(url):
    return {"messages.0.content": [{"type": "image_url", "image_url": {"url": url}}]}


def nested(schema):
    return {f"{FUNCTION}.parameters.properties.items": {"anyOf": [schema]}}


STRICT = {
    f"{FUNCTION}.strict": True,
    f"{FUNCTION}.parameters.additionalProperties": False,
    f"{FUNCTION}.parameters.required": ["command"],
}
RULES = {
    "too many tools": ({"tools": lambda one: one * 128}, {"tools": lambda all: [*all, all[0]]}, "length 128"),
    "unanswered call": ({}, {"messages.3": GONE}, "must be followed by tool messages"),
    "message before results": ({"messages.4+": USER}, {"messages.2+": USER}, "must be followed by tool"),
    "stray result": ({}, {"messages.3.tool_call_id": "other"}, "must be a response to a preceding"),
    "repeated result": ({}, {"messages": lambda all: [*all, all[-1]]}, "must be a response to a preceding"),
    "no content or calls": ({"messages.1.content": None}, {"messages.1.tool_calls": GONE}, "[1].content"),
    "empty calls": ({}, {"messages.1.tool_calls": []}, "at least one item"),
    "long id": (call_id("x" * 40), call_id("x" * 41), "tool_calls[0].id"),
    "cut arguments": ({}, {f"{CALL}.function.arguments": '{"a'}, "valid JSON"),
    "object arguments": ({}, {f"{CALL}.function.arguments": {}}, "expected string"),
    "dotted name": ({}, {f"{FUNCTION}.name": "docs.find"}, "function.name"),
    "long name": ({f"{FUNCTION}.name": "x" * 64}, {f"{FUNCTION}.name": "x" * 65}, "function.name"),
    "array items": (nested({"type": "array", "items": {}}), nested({"type": ["array"]}), "missing items"),
    "root union": ({}, {f"{FUNCTION}.parameters.oneOf": [{}]}, "top level"),
    "strict and open": (STRICT, {f"{FUNCTION}.parameters.additionalProperties": GONE}, "to be false"),
    "strict and optional": (STRICT, {f"{FUNCTION}.parameters.required": []}, "Missing 'command'"),
    "empty tools": ({"tools": GONE}, {"tools": []}, "at least one item"),
    "choice without tools": ({"tool_choice": "auto"}, {"tools": GONE}, "tool_choice"),
    "o-series limit": ({"model": "o3", "max_completion_tokens": 9}, {"max_tokens": 9}, "'max_tokens' is not"),
    "o1-mini system": ({"messages.0.role": "system"}, {"model": "o1-mini"}, "does not support 'system'"),
    "unknown parameter": ({"seed": 1}, {"thinking": {}}, "Unknown parameter: 'thinking'"),
    "unknown field": ({"messages.0.name": "ann"}, {"messages.2.is_error": True}, "messages[2].is_error"),
    "effort": ({"reasoning_effort": "xhigh"}, {"reasoning_effort": "huge"}, "reasoning_effort"),
    "effort with no reasoning": ({"model": "gpt-4.1"}, {"reasoning_effort": "low"}, "not supported with"),
    "stream options": ({}, {"stream_options": {"include_usage": True}}, "only allowed when"),
    "bare image": (image(f"data:image/png;base64,{PNG}"), image(PNG), "data URL"),
    "image in result": ({}, {"messages.2.content": [{"type": "image_url"}]}, "one of 'text'"),
}


@pytest.mark.parametrize(**cases(RULES))
def test_rule(serve, good, broken, complaint):
    assert_rule(serve, "openai-chat", good, broken, complaint)


SIGNATURE = f"{CALL}.extra_content.google.thought_signature"


@pytest.mark.parametrize(
    ("flavor", "good", "broken", "complaint", "status"),
    [
        ("deepseek", {}, {"messages.1.reasoning_content": GONE}, "Missing `reasoning_content`", 400),
        (
            "deepseek",
            {"messages.1.reasoning_content": GONE, "messages.4+": USER},
            {"messages.4": GONE},
            "Missing",
            400,
        ),
        ("mistral", {}, call_id("call_1234"), "{9}", 400),
        ("mistral", {}, {"messages.1.reasoning_content": "Hm"}, "Extra inputs", 422),
        ("groq", {}, {"messages.1.reasoning_content": "Hm"}, "is unsupported", 400),
        ("cerebras", {}, {"messages.1.reasoning_content": "Hm"}, "is unsupported", 400),
        ("gemini-compat", {}, {f"{CALL}.extra_content": GONE}, "missing a thought_signature", 400),
        ("gemini-compat", {}, {SIGNATURE: "AAAA"}, "Corrupted", 400),
        (
            "openrouter",
            {"provider": {}, "messages.1.reasoning_details": []},
            {"messages.3": GONE},
            "followed",
            400,
        ),
    ],
)
def test_flavor_rule(serve, flavor, good, broken, complaint, status):
    assert_rule(serve, "openai-chat", good, broken, complaint, flavor=flavor, status=status)
