"""The stream quirks of compatible servers."""

import re

from tests.scripted.wire import CALLS, WORKING, payloads, post, streamed

API = "openai-chat"


def choices(stream):
    return [choice for chunk in payloads(stream) for choice in chunk.get("choices", ())]


def fragments(stream):
    return [call for choice in choices(stream) for call in choice["delta"].get("tool_calls", ())]


def test_openai_names_a_call_once_and_sends_usage_only_when_asked(serve):
    stream = streamed(serve([{"calls": CALLS[:1]}]), API)
    first, *rest = fragments(stream)
    assert first["function"] == {"name": "bash", "arguments": ""}
    assert len(rest) > 1
    assert all(each.keys() == {"index", "function"} for each in rest)
    assert b"usage" not in stream


def test_deepseek_always_reasons_before_a_call(serve):
    stream = streamed(serve([{"calls": CALLS}], flavor="deepseek"), API)
    assert choices(stream)[1]["delta"]["reasoning_content"]


def test_mistral_sends_list_content_and_nine_character_ids(serve):
    stream = streamed(serve([WORKING], flavor="mistral"), API)
    assert choices(stream)[1]["delta"]["content"][0]["type"] == "thinking"
    assert [bool(re.fullmatch(r"[a-z0-9]{9}", call["id"])) for call in fragments(stream)] == [True, True]


def test_groq_reports_a_bad_call_in_a_named_event(serve):
    stream = streamed(serve([{"reasoning": "Hm.", "fault": "malformed_call"}], flavor="groq"), API)
    assert choices(stream)[1]["delta"] == {"reasoning": "Hm."}
    assert b"event: error\n" in stream
    assert payloads(stream)[-1]["error"]["code"] == "tool_use_failed"


def test_gemini_compat_omits_index_and_id_and_finishes_with_stop(serve):
    stream = streamed(serve([{"calls": CALLS[:1]}], flavor="gemini-compat"), API)
    [call] = fragments(stream)
    assert "index" not in call
    assert call["id"] == ""
    assert choices(stream)[-1]["finish_reason"] == "stop"


def test_openrouter_comments_and_repeats_ids_within_and_across_turns(serve):
    server = serve([{"calls": CALLS[:1], "repeat": 2}], flavor="openrouter")
    stream = streamed(server, API) + streamed(server, API)
    assert stream.startswith(b": ")
    assert {(call["id"], call["function"]["name"]) for call in fragments(stream)} == {
        ("functions.bash:0", "bash")
    }


def test_openrouter_fails_after_the_finish_reason(serve):
    *_, finish, error = payloads(
        streamed(serve([{"text": "Hel", "fault": "overloaded"}], flavor="openrouter"), API)
    )
    assert (finish["choices"][0]["finish_reason"], error["error"]["code"]) == ("stop", 503)


def test_openrouter_responses_have_no_event_names(serve):
    stream = streamed(serve(["Hi"], flavor="openrouter"), "openai-responses")
    assert b"event:" not in stream
    assert stream.endswith(b"data: [DONE]\n\n")


def test_snowflake_gives_no_finish_reason(serve):
    assert {
        choice["finish_reason"] for choice in choices(streamed(serve(["Hi"], flavor="snowflake"), API))
    } == {None}


def test_llama_cpp_has_its_own_overflow_error(serve):
    _, body = post(serve(flavor="llama.cpp", context_window=5), API)
    assert (body["error"]["type"], body["error"]["n_ctx"]) == ("exceed_context_size_error", 5)
