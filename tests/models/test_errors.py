import time
import traceback
from email.utils import formatdate
from typing import get_args

import pytest

from adapters.models.classify import classify
from tests.models.replay import Answer, error
from tests.models.streams import event
from tests.models.support import KEY


def body(message, **fields):
    return {"error": {"message": message, **fields}}


def google_limit(quota_id):
    details = [{"violations": [{"quotaId": quota_id}]}, {"retryDelay": "1.5s"}]
    return body(
        "You exceeded your current quota, check your billing.", status="RESOURCE_EXHAUSTED", details=details
    )


@pytest.mark.parametrize(
    ("status", "content", "kind"),
    [
        (403, body("Not for your region"), "auth"),
        (400, body("API key not valid.", details=[{"reason": "API_KEY_INVALID"}]), "auth"),
        (404, {"error": "model 'x' not found"}, "model_not_found"),
        (400, body("x is not a valid model ID"), "model_not_found"),
        (422, {"detail": [{"msg": "Extra inputs are not permitted"}]}, "bad_request"),
        (400, body("This model's maximum context length is 8 tokens"), "context_overflow"),
        (400, body("prompt is too long: 9 tokens > 8 maximum"), "context_overflow"),
        (400, body("input length and `max_tokens` exceed context limit"), "context_overflow"),
        (500, body("too big", type="exceed_context_size_error"), "context_overflow"),
        (400, body("dimensions exceed max allowed size for many-image requests"), "context_overflow"),
        (413, "<html>", "context_overflow"),
        (429, body("Request too large for m on tokens per min"), "context_overflow"),
        (400, body("Provider returned error", metadata={"raw": "prompt is too long"}), "context_overflow"),
        (429, body("No funds", code="insufficient_quota"), "quota"),
        (400, body("Your credit balance is too low"), "quota"),
        (402, "", "quota"),
        (429, google_limit("RequestsPerDayPerProject"), "quota"),
        (429, google_limit("RequestsPerMinutePerProject"), "rate_limit"),
        (429, body("This would exceed the rate limit; reduce the prompt length"), "rate_limit"),
        (400, body("Filtered", code="content_filter"), "refusal"),
        (403, body("Your input was flagged"), "refusal"),
        (400, body("No", code="tool_use_failed"), "bad_generation"),
        (400, body("No", code="invalid_encrypted_content"), "stale_signature"),
        (400, body("messages.1.content.0: Invalid `signature` in `thinking` block"), "stale_signature"),
        (400, body("Corrupted thought signature."), "stale_signature"),
        (408, "", "unavailable"),
        (529, body("Overloaded"), "unavailable"),
        (502, None, "unavailable"),
        (None, body("No", type="invalid_request_error"), "bad_request"),
        (None, body("No", type="authentication_error"), "auth"),
        (None, body("Something new"), "unavailable"),
    ],
)
def test_kinds(status, content, kind):
    assert classify(status, content).kind == kind


def test_a_failed_response_is_retried_only_for_the_codes_that_can_pass():
    from openai.types.responses import ResponseError

    codes = get_args(ResponseError.model_fields["code"].annotation)
    kinds = {code: classify(None, {"code": code, "message": "No"}).kind for code in codes}
    passing = {code for code in codes if kinds[code] in ("unavailable", "rate_limit")}
    assert passing == {"server_error", "rate_limit_exceeded", "vector_store_timeout"}
    assert {kinds[code] for code in codes if "policy" in code} == {"refusal"}


@pytest.mark.parametrize(
    ("headers", "content", "delay"),
    [
        ({"retry-after-ms": "250", "retry-after": "9"}, "", 0.25),
        ({"retry-after": "86400"}, "", 86400),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, "", 0),
        ({"retry-after": "nan"}, "", None),
        ({"retry-after": "-1"}, "", None),
        ({"retry-after": "soon"}, body("Please try again in 20ms."), 0.02),
        ({}, google_limit("RequestsPerMinute"), 1.5),
    ],
)
def test_delays(headers, content, delay):
    assert classify(429, content, headers).retry_after == delay


def test_a_delay_can_be_a_date():
    headers = {"retry-after": formatdate(time.time() + 86400, usegmt=True)}
    assert classify(503, "", headers).retry_after == pytest.approx(86400, rel=0.01)


def test_the_servers_advice_on_retrying_is_taken():
    assert classify(400, "", {"x-should-retry": "true"}).kind == "unavailable"
    assert classify(500, "", {"x-should-retry": "false"}).kind == "bad_request"


@pytest.mark.parametrize(("status", "kind"), [(429, "rate_limit"), (503, "unavailable")])
async def test_the_sdk_does_not_retry(client, server, status, kind):
    failure = await client.failure(error(status, body("Later"), retry_after="3"))
    assert (failure.kind, failure.retry_after, len(server.requests)) == (kind, 3, 1)


async def test_a_wrong_key_names_its_variable(client):
    failure = await client.failure(error(401, body("Unauthorised")))
    assert failure.kind == "auth"
    assert str(failure).startswith("p/m: HTTP 401: Unauthorised. Check the key in P_KEY")


@pytest.mark.parametrize(
    "answer",
    [
        error(401, body(f"Bad key {KEY}")),
        error(500, body("x" * 680 + KEY)),
        event(body(KEY)),
        f"<p>{KEY}".encode(),
    ],
    ids=["status", "at the cut", "stream", "page"],
)
async def test_an_echoed_key_is_hidden(client, answer):
    shown = "".join(traceback.format_exception(await client.failure(answer)))
    assert KEY[:8] not in shown
    assert "[hidden]" in shown


async def test_a_message_is_one_short_storable_line(client):
    message = str(await client.failure(error(400, body("a\n\x1b[31m\ud800" + "b" * 9000))))
    assert message.isprintable()
    assert len(message.encode()) < 1000


async def test_an_endless_error_body_is_not_read_to_its_end(client, server):
    assert (await client.failure(Answer([b"x" * 2**16] * 3, 502, then="hold"))).kind == "unavailable"
    await server.client_left.wait()


async def test_the_status_stands_when_its_body_breaks_off(client):
    assert (await client.failure(Answer(b'{"err', 401, then="drop"))).kind == "auth"


async def test_a_redirect_is_reported_and_not_followed(client, server):
    failure = await client.failure(error(307, b"", location=f"{server.url}/moved"))
    assert "/moved; set base_url" in str(failure)
    assert len(server.requests) == 1
