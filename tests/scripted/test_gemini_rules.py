import base64

import pytest

from tests.scripted.wire import (
    GONE,
    OPENINGS,
    PNG,
    SCHEMA,
    WORKING,
    assert_rule,
    cases,
    edited,
    post,
    second_step,
)

API = "gemini"
REPLY = "contents.1.parts"  # thought, text and two calls
RESULTS = "contents.2.parts"
SIGNATURE = f"{REPLY}.2.thoughtSignature"
FUNCTION = "tools.0.functionDeclarations.0"
PROMPT = {"role": "user", "parts": [{"text": "Next"}]}
PLACEHOLDER = base64.b64encode(b"skip_thought_signature_validator").decode()
OPENAPI = {f"{FUNCTION}.parametersJsonSchema": GONE, f"{FUNCTION}.parameters": SCHEMA}
IMAGE = {"contents.0.parts.1+": {"inline_data": {"mime_type": "image/png", "data": PNG}}}
IDS = {f"{REPLY}.2.functionCall.id": "a", f"{RESULTS}.0.functionResponse.id": "a"}


def split(index):
    def one_turn_per_part(contents):
        turns = [{**contents[index], "parts": [part]} for part in contents[index]["parts"]]
        return [*contents[:index], *turns, *contents[index + 1 :]]

    return {"contents": one_turn_per_part}


def signature_moved(parts):
    parts[3]["thoughtSignature"] = parts[2]["thoughtSignature"]
    return parts


RULES = {
    "unanswered call": ({}, {f"{RESULTS}.1": GONE}, "number of function response parts"),
    "results in two turns": (split(1), split(5), "number of function response parts"),
    "text before results": ({}, {"contents.2+": PROMPT}, "number of function response parts"),
    "call turn first": ({}, {"contents.0": GONE}, "function call turn comes immediately after"),
    "stray results": ({}, {"contents.1": GONE}, "function response turn comes immediately after"),
    "result name": ({}, {f"{RESULTS}.0.functionResponse.name": GONE}, "name"),
    "result of another tool": ({}, {f"{RESULTS}.0.functionResponse.name": "grep"}, "name and id"),
    "result object": ({}, {f"{RESULTS}.0.functionResponse.response": "ok"}, "expected object"),
    "id not echoed": (IDS, {f"{RESULTS}.0.functionResponse.id": GONE}, "name and id"),
    "unsigned call": ({SIGNATURE: PLACEHOLDER}, {SIGNATURE: GONE}, "missing a thought_signature"),
    "current turn only": ({SIGNATURE: GONE, "contents.3+": PROMPT}, {"contents.3": GONE}, "missing a"),
    "foreign signature": ({}, {SIGNATURE: "gAAAAABo"}, "Corrupted"),
    "signature on another part": ({}, {REPLY: signature_moved}, "Corrupted"),
    "no parts": ({f"{REPLY}.1.text": ""}, {"contents.0.parts": []}, "must not be empty"),
    "empty part": ({}, {f"{REPLY}.1": {}}, "oneof"),
    "role": ({"contents.0.role": GONE}, {"contents.1.role": "assistant"}, "valid role"),
    "name": ({f"{FUNCTION}.name": "docs.find:1"}, {f"{FUNCTION}.name": "1find"}, "Invalid function name"),
    "closed schema": (
        OPENAPI,
        {f"{FUNCTION}.parameters.additionalProperties": False},
        "additionalProperties",
    ),
    "nested $schema": (OPENAPI, {f"{FUNCTION}.parameters.properties.command.$schema": "x"}, "$schema"),
    "both schemas": (
        {f"{FUNCTION}.parametersJsonSchema.additionalProperties": False},
        {f"{FUNCTION}.parameters": SCHEMA},
        "mutually exclusive",
    ),
    "budget with level": (
        {"generationConfig": {"thinkingConfig": {"thinking_level": "low"}}},
        {"generationConfig.thinkingConfig.thinkingBudget": 0},
        "only one of",
    ),
    "image data": (IMAGE, {"contents.0.parts.1.inline_data.data": "not base64!"}, "base64"),
    "gif": (IMAGE, {"contents.0.parts.1.inline_data.mime_type": "image/gif"}, "Unsupported MIME type"),
    "unknown parameter": ({"system_instruction": {"parts": {"text": "Hi"}}}, {"stream": False}, '"stream"'),
    "unknown field": ({}, {f"{REPLY}.1.type": "text"}, 'Unknown name "type"'),
}


@pytest.mark.parametrize(**cases(RULES))
def test_rule(serve, good, broken, complaint):
    assert_rule(serve, API, good, broken, complaint)


def test_only_the_first_call_is_signed_and_older_models_do_not_want_it_back(serve):
    server = serve([WORKING, "Done."])
    body = second_step(server, API)
    assert ["thoughtSignature" in part for part in body["contents"][1]["parts"]] == [
        False,
        False,
        True,
        False,
    ]
    assert post(server, API, edited(body, {SIGNATURE: GONE}), model="gemini-2.5-pro")[0] == 200


def test_a_scripted_id_is_sent(serve):
    server = serve([{"calls": [{"name": "bash", "id": "a"}]}])
    _, reply = post(server, API, OPENINGS[API])
    assert reply["candidates"][0]["content"]["parts"][0]["functionCall"] == {
        "name": "bash",
        "args": {},
        "id": "a",
    }
