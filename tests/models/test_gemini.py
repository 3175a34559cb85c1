import pytest

from adapters.models.gemini.signatures import PLACEHOLDER_SIGNATURE
from tests.models.streams import event, gemini_parts, stream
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

API = "gemini"


def signatures(body):
    return [part.get("thoughtSignature") for part in body["contents"][1]["parts"]]


def test_only_the_first_of_parallel_calls_is_signed():
    own = read(API, stream(API, thought="Hmm.", calls=[("a", "ls", "{}"), ("b", "ls", "{}")]))
    foreign = exchange(said(call(1), call(2)))
    assert signatures(encoded(API, exchange(own))) == ["SIGNED", None]
    assert signatures(encoded(API, exchange(own), signed_from=2)) == [PLACEHOLDER_SIGNATURE, None]
    assert signatures(encoded(API, foreign)) == [PLACEHOLDER_SIGNATURE, None]
    assert signatures(encoded(API, foreign, model="gemini-2.5-pro")) == [None, None]


def test_a_signature_stays_on_its_own_part():
    last = {"text": "", "thoughtSignature": "S"}
    reply = read(API, [gemini_parts({"text": "a"}), gemini_parts({"text": "b"}, last, finishReason="STOP")])
    assert encoded(API, [user("Go."), reply, user("More.")])["contents"][1]["parts"] == [{"text": "ab"}, last]


def test_every_call_is_answered_in_one_turn_with_the_id_it_came_with():
    reply = read(API, stream(API, calls=[("a", "ls", "{}"), (None, "ls", "{}")]))
    body = encoded(API, [user("Go."), reply, results(reply, "Denied.", is_error=True), user("Also.")])
    answer = {"name": "ls", "response": {"error": "Denied."}}
    assert body["contents"][2]["parts"] == [
        {"functionResponse": {"id": "a", **answer}},
        {"functionResponse": answer},
    ]


def test_a_call_turn_follows_a_user_turn():
    reply = said(call(1))
    body = encoded(API, [user("Go."), said("Cut sh", origin=None), reply, results(reply)])
    assert values_of("role", body) == ["user", "model", "user"]


@pytest.mark.parametrize(("model", "turns"), [("gemini-3-flash", 3), ("gemini-2.5-flash", 4)])
def test_older_models_get_a_results_images_in_a_turn_of_their_own(model, turns):
    reply = said(call(1))
    contents = encoded(API, [user("Go."), reply, results(reply, images=(PIXEL,))], model=model)["contents"]
    assert (len(contents), values_of("data", contents[-1])) == (turns, [PIXEL.data])


def test_schemas_go_in_the_field_that_takes_json_schema():
    assert set(encoded(API)["tools"][0]["functionDeclarations"][0]) == {
        "name",
        "description",
        "parametersJsonSchema",
    }


@pytest.mark.parametrize(
    ("chunk", "kind"),
    [
        (gemini_parts(finishReason="MALFORMED_FUNCTION_CALL"), "bad_generation"),
        (gemini_parts({"text": "Let me"}, finishReason="MALFORMED_FUNCTION_CALL"), "bad_generation"),
        (gemini_parts(finishReason="MISSING_THOUGHT_SIGNATURE"), "stale_signature"),
        (gemini_parts({"text": "Hel"}, finishReason="OTHER"), "unavailable"),
        (event({"promptFeedback": {"blockReason": "SAFETY"}}), "refusal"),
    ],
)
def test_a_200_with_nothing_usable_fails(chunk, kind):
    assert read_failure(API, [chunk]).kind == kind
