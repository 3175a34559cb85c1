import pytest

from tests.scripted.wire import (
    GONE,
    OPENINGS,
    PNG,
    USER,
    WORKING,
    assert_rule,
    cases,
    edited,
    payloads,
    post,
    second_step,
    streamed,
)

API = "openai-responses"
# The input is: user, reasoning, message, two calls, two outputs.
WITHOUT_IDS = {"input.2.id": GONE, "input.3.id": GONE, "input.4.id": GONE}


def image(url):
    return {"input.5.output": [{"type": "input_image", "image_url": url}]}


RULES = {
    "unanswered call": ({}, {"input.6": GONE}, "No tool output found"),
    "stray output": ({}, {"input.6.call_id": "other"}, "No tool call found"),
    "repeated output": ({}, {"input": lambda all: [*all, all[-1]]}, "No tool call found"),
    "reasoning alone": ({}, {"input": lambda all: [*all[:2], USER]}, "required following item"),
    "reasoning last": ({}, {"input": lambda all: all[:2]}, "required following item"),
    "another follower": ({}, {"input.2": GONE}, "required following item"),
    "call without reasoning": ({"input.2.id": GONE}, {"input.1": GONE}, "required 'reasoning' item"),
    "calls need no ids": ({**WITHOUT_IDS, "input.1": GONE}, {"input.2.id": "call_1"}, "begins with 'fc'"),
    "repeated item": ({}, {"input": lambda all: [*all, all[2]]}, "Duplicate item"),
    "reasoning id": ({}, {"input.1.id": GONE}, "input[1].id"),
    "reasoning summary": ({"input.1.summary": []}, {"input.1.summary": GONE}, "input[1].summary"),
    "altered reasoning": ({}, {"input.1.encrypted_content": lambda blob: blob[:-1]}, "could not be verified"),
    "long call id": ({}, {"input.3.call_id": "x" * 65}, "1 to 64"),
    "nested tool": ({}, {"tools.0": {"type": "function", "function": {"name": "a"}}}, "tools[0].name"),
    "dotted name": ({}, {"tools.0.name": "docs.find"}, "tools[0].name"),
    "array items": ({}, {"tools.0.parameters.properties.all": {"type": "array"}}, "missing items"),
    "strict and open": ({"tools.0.strict": False}, {"tools.0.strict": True}, "additionalProperties"),
    "assistant part": ({"input.2.phase": GONE}, {"input.2.content.0.type": "input_text"}, "'output_text'"),
    "user part": ({}, {"input.0.content": [{"type": "text", "text": "Hi"}]}, "'input_text'"),
    "bare image": (image(f"data:image/png;base64,{PNG}"), image(PNG), "data URL"),
    "unknown parameter": ({"max_output_tokens": 16}, {"max_tokens": 16}, "Unknown parameter"),
    "small limit": ({}, {"max_output_tokens": 15}, "max_output_tokens"),
    "unknown field": ({}, {"input.5.is_error": True}, "input[5].is_error"),
    "unknown previous response": ({}, {"previous_response_id": "resp_1"}, "not found"),
}


@pytest.mark.parametrize(**cases(RULES))
def test_rule(serve, good, broken, complaint):
    assert_rule(serve, API, good, broken, complaint)


def test_a_bare_id_is_not_found_without_storage(serve):
    assert_rule(serve, API, {}, {"input.1.encrypted_content": GONE}, "not persisted", status=404)


def test_deepseek_refuses_a_message_between_unanswered_calls(serve):
    remark = {"role": "assistant", "content": "Also:"}
    assert_rule(serve, API, {}, {"input.4+": remark}, "No tool output found", flavor="deepseek")


def test_stored_items_need_no_encrypted_content(serve):
    server = serve([WORKING, "Done."])
    body = second_step(server, API, edited(OPENINGS[API], {"store": GONE, "include": GONE}))
    assert "encrypted_content" not in body["input"][1]
    assert post(server, API, edited(body, {"input.2.id": GONE}))[0] == 400
    assert post(server, API, body)[0] == 200


def test_outputs_may_answer_a_previous_response(serve):
    server = serve([WORKING, "Done."])
    _, first = post(server, API, {"model": "m", "input": "Hi"})
    output = {"type": "function_call_output", "call_id": first["output"][-1]["call_id"], "output": "ok"}
    assert post(server, API, {"model": "m", "input": [output], "previous_response_id": first["id"]})[0] == 200


def test_only_the_finished_copy_of_reasoning_verifies(serve):
    server = serve([{"reasoning": "Hm.", "text": "Hello"}, "Done."])
    added, done, _, message = (event["item"] for event in payloads(streamed(server, API)) if "item" in event)
    _, error = post(server, API, {**OPENINGS[API], "input": [USER, added, message, USER]})
    assert error["error"]["code"] == "invalid_encrypted_content"
    assert post(server, API, {**OPENINGS[API], "input": [USER, done, message, USER]})[0] == 200
