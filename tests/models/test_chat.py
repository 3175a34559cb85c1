import pytest

from adapters.models.gemini.signatures import PLACEHOLDER_SIGNATURE
from tests.models.streams import DONE, chat_delta, event, stream
from tests.models.support import (
    PIXEL,
    call,
    encoded,
    exchange,
    read,
    read_failure,
    results,
    said,
    user,
    values_of,
)

API = "openai-chat"


def at(host):
    return {"base_url": f"https://{host}/v1"}


def fragment(name=None, arguments=None, **labels):
    return chat_delta(tool_calls=[{**labels, "function": {"name": name, "arguments": arguments}}])


FRAGMENTS = {
    "no index": [fragment("ls", '{"p":1}', id="a"), fragment("ls", '{"p":2}', id="b")],
    "no index, continued bare": [
        fragment("ls", '{"p"', id="a"),
        fragment(None, ":1}"),
        fragment("ls", '{"p":2}', id="b"),
    ],
    "no index, interleaved": [
        fragment("ls", '{"p"', id="a"),
        fragment("ls", '{"p":2}', id="b"),
        fragment(None, ":1}", id="a"),
    ],
    "id and name repeated": [
        fragment("ls", '{"p"', id="a", index=0),
        fragment("ls", ":1}", id="a", index=0),
        fragment("ls", '{"p":2}', id="b", index=1),
    ],
    "one index for all": [
        fragment("ls", '{"p":1}', id="a", index=0),
        fragment("ls", '{"p":2}', id="b", index=0),
    ],
    "empty ids": [fragment("ls", '{"p":1}', id=""), fragment("ls", '{"p":2}', id="")],
    "a new id in each chunk": [
        fragment("ls", '{"p"', id="a", index=0),
        fragment(None, ":1}", id="z", index=0),
        fragment("ls", '{"p":2}', id="b", index=1),
    ],
    "objects as arguments": [fragment("ls", {"p": 1}, index=0), fragment("ls", {"p": 2}, index=1)],
    "an empty object before and after": [
        *(fragment("ls", piece, id="a", index=0) for piece in ("{}", '{"p"', ":1}")),
        *(fragment("ls", piece, id="b", index=1) for piece in ('{"p":2}', "{}")),
    ],
    "the arguments again at the end": [
        *(fragment("ls", piece, id="a", index=0) for piece in ('{"p"', ":1}", '{"p":1}')),
        fragment("ls", '{"p":2}', id="b", index=1),
    ],
    "the name comes late": [
        fragment(None, '{"p":1}', index=3),
        fragment("ls", index=3),
        fragment("ls", '{"p":2}', index=4),
    ],
}


@pytest.mark.parametrize("style", FRAGMENTS)
def test_call_fragments_are_put_together(style):
    calls = read(API, [*FRAGMENTS[style], DONE]).calls
    assert [(call.name, call.arguments) for call in calls] == [("ls", {"p": 1}), ("ls", {"p": 2})]


@pytest.mark.parametrize(
    ("pieces", "arguments"),
    [
        (('{"p":', "{}", "}"), {"p": {}}),
        (('{"p":"{}', "{}", '"}'), {"p": "{}{}"}),
        (('{"p":1}', '{"p":2}'), {}),
    ],
    ids=["an inner object", "inside a string", "two that differ are not guessed at"],
)
def test_only_filler_is_dropped_from_arguments(pieces, arguments):
    (call,) = read(API, [*(fragment("ls", piece, id="a", index=0) for piece in pieces), DONE]).calls
    assert (call.arguments, bool(call.malformed)) == (arguments, not arguments)


def test_a_call_with_no_name_is_malformed():
    assert "no tool" in read(API, [fragment(None, "{}", id="a"), DONE]).calls[0].malformed


@pytest.mark.parametrize("marker", [DONE, chat_delta("stop")])
def test_either_end_marker_is_enough(marker):
    assert read(API, [chat_delta(content="Hi"), marker]).text == "Hi"


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        ([chat_delta("stop"), event({"error": {"code": 429, "message": "Later"}})], "rate_limit"),
        ([chat_delta("error")], "unavailable"),
        ([event({"choices": [{"finish_reason": "error", "error": {"code": 402}}]})], "quota"),
        (
            [event({"object": "error", "code": 400, "message": "maximum context length is 9"})],
            "context_overflow",
        ),
        ([chat_delta("function_call_filter: MALFORMED_FUNCTION_CALL")], "bad_generation"),
    ],
)
def test_an_error_at_or_after_the_finish_reason_fails_the_reply(ending, kind):
    assert read_failure(API, [chat_delta(content="Hi"), *ending, DONE]).kind == kind


def test_list_valued_content_holds_reasoning_and_text():
    content = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]},
        {"type": "text", "text": "Hi"},
    ]
    assert [part.text for part in read(API, [chat_delta(content=content), DONE]).parts] == ["Hmm.", "Hi"]


@pytest.mark.parametrize(
    ("provider", "expected"),
    [
        ({}, {"reasoning_content": "Hmm."}),
        (at("api.deepseek.com"), {"reasoning_content": "Hmm."}),
        (at("api.cerebras.ai"), {"reasoning": "Hmm."}),
        (at("api.groq.com"), {}),
        (at("api.mistral.ai"), {}),
        (at("api.groq.com") | {"reasoning_field": "reasoning"}, {"reasoning": "Hmm."}),
    ],
)
def test_reasoning_goes_back_in_the_field_that_the_server_takes(provider, expected):
    reply = read(API, stream(API, thought="Hmm.", calls=[("a", "ls", "{}")]))
    message = encoded(API, exchange(reply), provider=provider)["messages"][2]
    assert {key: value for key, value in message.items() if key.startswith("reasoning")} == expected


def test_deepseek_gets_a_stand_in_for_a_foreign_calls_reasoning():
    assert values_of(
        "reasoning_content", encoded(API, exchange(said(call(1))), provider=at("api.deepseek.com"))
    ) == [" "]
    assert values_of("reasoning_content", encoded(API, exchange(said(call(1))))) == []


def test_signed_reasoning_details_go_back_whole():
    block = {"type": "reasoning.text", "index": 0}
    sealed = {"type": "reasoning.encrypted", "data": "X", "index": 0}
    details = [
        block | {"text": "Hm", "signature": ""},
        block | {"text": "m."},
        block | {"signature": "S"},
        sealed,
    ]
    reply = read(API, [*(chat_delta(reasoning_details=[one]) for one in details), fragment("ls", "{}"), DONE])
    assert reply.parts[0].text == "Hmm."
    body = encoded(API, exchange(reply), provider=at("openrouter.ai"))
    assert values_of("reasoning_details", body) == [[block | {"text": "Hmm.", "signature": "S"}, sealed]]


def test_gemini_gets_its_signature_back_or_else_the_placeholder():
    extra = {"google": {"thought_signature": "S"}}
    own = read(API, [fragment("ls", "{}", id="", extra_content=extra), DONE], "gemini-3-flash")
    body = encoded(API, exchange(own, said(call(1), call(2))), model="gemini-3-flash")
    assert values_of("thought_signature", body) == ["S", PLACEHOLDER_SIGNATURE]


def test_mistral_gets_nine_character_ids_and_alternating_roles():
    history = [
        user("Context."),
        *exchange(said(call(1, "functions.ls:0"), call(2, "abcDEF123"))),
        user("Also."),
    ]
    body = encoded(API, history, provider=at("api.mistral.ai"))
    assert values_of("role", body) == ["system", "user", "assistant", "tool", "tool", "assistant", "user"]
    assert body["messages"][1]["content"] == "Context.\n\nGo."
    assert all(len(one) == 9 and one.isalnum() for one in values_of("tool_call_id", body))
    assert "stream_options" not in body


def test_images_follow_the_last_result_of_their_batch():
    reply = said(call(1), call(2))
    body = encoded(API, [user("Go."), reply, results(reply, images=(PIXEL,))])
    assert values_of("role", body) == ["system", "user", "assistant", "tool", "tool", "user"]


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("api.openai.com", {"max_completion_tokens": 9, "reasoning_effort": "low", "prompt_cache_key": "s1"}),
        ("openrouter.ai", {"max_tokens": 9, "reasoning": {"effort": "low"}}),
        ("notopenrouter.ai", {"max_tokens": 9, "reasoning_effort": "low"}),
    ],
)
def test_parameters_suit_the_host(host, expected):
    body = encoded(API, provider=at(host), settings={"max_output_tokens": 9}, effort="low", session_id="s1")
    usual = {"model", "stream", "stream_options", "tools", "messages"}
    assert {key: value for key, value in body.items() if key not in usual} == expected


@pytest.mark.parametrize("model", ["o3", "gpt-5.4", "gpt-6.2-sol"])
def test_a_reasoning_model_behind_any_gateway_gets_the_limit_that_it_takes(model):
    body = encoded(API, model=model, settings={"max_output_tokens": 9})
    assert (body["max_completion_tokens"], "max_tokens" in body) == (9, False)


def test_a_model_that_refuses_the_system_role_gets_the_prompt_as_a_user():
    assert values_of("role", encoded(API, model="o1-mini")) == ["user", "user"]


@pytest.mark.parametrize(("model", "marks"), [("anthropic/claude-sonnet-5", 3), ("openai/gpt-5", 0)])
def test_only_claude_gets_cache_marks_through_openrouter(model, marks):
    body = encoded(API, exchange(said(call(1)), said(call(2))), model=model, provider=at("openrouter.ai"))
    assert values_of("cache_control", body) == [{"type": "ephemeral"}] * marks


async def test_reasoning_counted_only_in_the_total_is_output(connect):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 30, "prompt_cache_hit_tokens": 4}
    reply = await connect(API).ask([chat_delta(content="Hi"), event({"usage": usage}), DONE])
    assert (reply.usage.output_tokens, reply.usage.cached_tokens) == (20, 4)
