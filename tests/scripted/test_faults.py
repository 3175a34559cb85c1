import http.client
import json

import pytest

from tests.scripted.wire import OPENINGS, opened, payloads, post, streamed

pytestmark = pytest.mark.parametrize("api", list(OPENINGS))

END_MARKERS = {
    "openai-chat": (b'"finish_reason":"', b"[DONE]"),
    "openai-responses": (b"response.completed",),
    "anthropic": (b"message_delta", b"message_stop"),
    "gemini": (b"finishReason",),
}


def has_ended(api, stream):
    return any(marker in stream for marker in END_MARKERS[api])


def read_until(response, text):
    stream = b""
    while text not in stream:
        line = response.readline()
        assert line, stream
        stream += line
    return stream


def test_an_error_has_the_dialects_shape_and_delay(api, serve):
    server = serve([{"error": {"status": 429, "message": "Slow down", "retry_after": 1.5}}])
    with opened(server, api, stream=True) as response:
        error = json.loads(response.read())["error"]
    assert (response.status, error["message"]) == (429, "Slow down")
    if api == "gemini":
        assert (error["status"], error["details"][0]["retryDelay"]) == ("RESOURCE_EXHAUSTED", "1.5s")
        assert "retry-after" not in response.headers
    else:
        assert (
            error["type"] == "rate_limit_error"
            if api == "anthropic"
            else error["code"] == "rate_limit_exceeded"
        )
        assert (response.headers["retry-after"], response.headers["retry-after-ms"]) == ("2", "1500")


def test_overload_follows_the_text_or_is_a_status_without_a_stream(api, serve):
    server = serve([{"text": "Hel", "fault": "overloaded", "repeat": 2}])
    stream = streamed(server, api)
    assert stream.index(b'"Hel"') < stream.lower().index(b"overloaded")
    assert not has_ended(api, stream)
    assert post(server, api)[0] == (529 if api == "anthropic" else 503)


@pytest.mark.parametrize("stream", [True, False])
def test_drop_cuts_the_connection(api, stream, serve):
    server = serve([{"text": "Hel", "fault": "drop"}])
    with opened(server, api, stream=stream) as response, pytest.raises(http.client.IncompleteRead) as cut:
        response.read()
    assert (b'"Hel"' if stream else b"{") in cut.value.partial


def test_no_end_closes_cleanly_without_a_marker(api, serve):
    stream = streamed(serve([{"text": "Hel", "fault": "no_end"}]), api)
    assert "Hel" in json.dumps(payloads(stream)[-1])
    assert not has_ended(api, stream)


@pytest.mark.parametrize("pause", [{"fault": "stall"}, {"hold": True}])
def test_a_silent_stream_lasts_until_shutdown(api, pause, serve):
    server = serve([{"text": "Hel", **pause}])
    with opened(server, api, stream=True) as response:
        stream = read_until(response, b'"Hel"')
        server.__exit__()
        with pytest.raises(http.client.IncompleteRead) as cut:
            response.read()
    assert not has_ended(api, stream + cut.value.partial)


def test_release_frees_only_the_replies_held_so_far(api, serve):
    server = serve([{"text": "Hello", "hold": True, "repeat": 2}])
    with opened(server, api, stream=True) as first:
        read_until(first, b'"Hell"')
        server.release()
        assert has_ended(api, first.read())
    with opened(server, api, stream=True) as second:
        read_until(second, b'"Hell"')
        server.__exit__()
        with pytest.raises(http.client.IncompleteRead) as cut:
            second.read()
    assert not cut.value.partial.strip()


def test_empty_ends_normally_with_no_content(api, serve):
    stream = streamed(serve([{"fault": "empty"}]), api)
    assert has_ended(api, stream)
    assert b'"text"' not in stream
    assert (
        len(payloads(stream)) == {"openai-chat": 2, "openai-responses": 3, "anthropic": 4, "gemini": 1}[api]
    )


FORMS = {
    "overflow": [
        (400, b"maximum context length"),
        (200, b"context_length_exceeded"),
        (400, b"prompt is too long"),
        (400, b"input token count"),
    ],
    "quota": [(429, b"insufficient_quota"), (429, b"insufficient_quota"), (400, b"credit"), (429, b"PerDay")],
    "stale_signature": [
        (400, b"invalid_encrypted_content"),
        (400, b"invalid_encrypted_content"),
        (400, b"Invalid `signature`"),
        (400, b"thought signature"),
    ],
    "malformed_call": [
        (400, b"tool_use_failed"),
        (200, b'"arguments":"{\\"cut\\": \\"sho"'),
        (200, b'"partial_json":"{\\"cu"'),
        (200, b"MALFORMED_FUNCTION_CALL"),
    ],
}


@pytest.mark.parametrize("fault", FORMS)
def test_a_fault_takes_the_dialects_form_and_uses_up_its_reply(api, fault, serve):
    status, sign = FORMS[fault][list(OPENINGS).index(api)]
    server = serve([{"fault": fault}, "Done."])
    with opened(server, api, stream=True) as response:
        assert response.status == status
        assert sign in response.read()
    assert "Done." in json.dumps(post(server, api)[1])
    assert server.violations == []


def test_raw_arguments_are_sent_as_they_stand(api, serve):
    stream = streamed(serve([{"calls": [{"name": "bash", "arguments": "{cut"}]}]), api)
    assert (b"MALFORMED_FUNCTION_CALL" if api == "gemini" else b'"{cut"') in stream
