"""Histories that would fail on every later request, tried in every dialect."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from ports.messages import Image, Origin, Reasoning
from ports.tools import ToolSpec
from tests.models.streams import APIS, stream
from tests.models.support import (
    LS,
    PIXEL,
    call,
    encoded,
    encoder_for,
    exchange,
    read,
    request_for,
    results,
    said,
    user,
    values_of,
    wire_ids,
)

SIGNING_APIS = pytest.mark.parametrize("api", APIS[1:])


def signed_reply(api):
    return read(api, stream(api, "Look.", thought="Private.", calls=[("a", "ls", "{}"), ("b", "ls", "{}")]))


def test_repeated_missing_and_illegal_ids_become_unique_and_legal(api):
    wire = ["fine_1", "fine_1", "", "", "functions.ls:0", "x" * 200, "é"]
    history = exchange(*(said(call(number, wire_id)) for number, wire_id in enumerate(wire)))
    asked, answered = wire_ids(api, encoded(api, history))
    assert asked == answered == wire_ids(api, encoded(api, history))[0]
    assert len(set(asked)) == len(wire)
    assert asked[0] == "fine_1"
    assert all(re.fullmatch(r"[!-~]{1,40}" if api == "openai-chat" else r"[\w-]{1,40}", one) for one in asked)


def test_blank_text_is_never_sent(api):
    reply = said("\n", call(1))
    body = encoded(api, [user(" "), user("", "Go."), reply, results(reply, "")], system=" ")
    texts = [text for key in ("text", "content", "output", "instructions") for text in values_of(key, body)]
    assert all(text.strip() for text in texts if isinstance(text, str))
    assert "(no output)" in json.dumps(body)


@SIGNING_APIS
def test_signed_reasoning_goes_back_to_its_own_model(api):
    assert json.dumps(encoded(api, exchange(signed_reply(api)))).count('"SIGNED"') == 1


@pytest.mark.parametrize("change", ["prefix", "model", "provider", "api", "no origin"])
def test_reasoning_goes_nowhere_else(api, change):
    origins = {
        "prefix": Origin(api, "p", "m"),
        "model": Origin(api, "p", "other"),
        "provider": Origin(api, "other", "m"),
        "api": Origin("other", "p", "m"),
    }
    history = exchange(said(*signed_reply(api).parts, origin=origins.get(change)))
    body = encoded(api, history, signed_from=2 if change == "prefix" else 0)
    assert not re.search("SIGNED|Private|rs_1|fc_0|msg_1", json.dumps(body))
    assert "Look." in json.dumps(body)
    assert wire_ids(api, body) == (["a", "b"], ["a", "b"])


@pytest.mark.parametrize("own", [False, True])
def test_a_reply_of_reasoning_alone_is_left_out(api, own):
    thought = signed_reply(api).parts[0]
    reply = said(thought, " ", origin=Origin(api, "p", "m") if own else None)
    body = encoded(api, [user("One."), reply, user("Two.")])
    assert not {"assistant", "model"} & set(values_of("role", body))
    assert "Private" not in json.dumps(body)


@pytest.mark.parametrize("api", ["anthropic", "openai-responses"])
def test_reasoning_that_nothing_follows_is_left_out(api):
    reply = signed_reply(api)
    body = encoded(api, [user("One."), said("Hi.", reply.parts[0], origin=reply.origin), user("Two.")])
    assert "SIGNED" not in json.dumps(body)


def test_no_tools_means_no_tools_field(api):
    assert "tools" not in encoded(api, exchange(said(call(1))), tools=[])


@pytest.mark.parametrize("model", ["m", "bedrock/anthropic.claude-opus-4-7"])
def test_with_no_tools_on_offer_claude_gets_earlier_calls_as_text(api, model):
    reply = said("Look.", call(1), call(2))
    body = encoded(api, [user("Go."), reply, results(reply, "Gone.", images=(PIXEL,))], model=model, tools=[])
    retold = api == "anthropic" or model != "m"
    assert [len(ids) for ids in wire_ids(api, body)] == ([0, 0] if retold else [2, 2])
    sent = json.dumps(body)
    assert [sent.count(text) for text in ("Look.", "path", "Gone.", PIXEL.data)] == [1, 2, 2, 2]


def test_a_name_that_the_model_made_up_does_not_poison_the_history(api):
    body = encoded(api, exchange(said(call(1, name="no such.tool"), call(2, name=""))))
    assert all(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name) for name in values_of("name", body))


def test_a_tool_with_an_impossible_schema_is_left_out_with_a_warning(api):
    with capture_logs() as logs:
        body = encoded(api, tools=[ToolSpec("bad", "", {"type": "string"}), LS])
    assert values_of("name", body["tools"]) == ["ls"]
    assert [log["tool"] for log in logs] == ["bad"]


@pytest.mark.parametrize("can_see", [True, False])
def test_images_in_prompts_and_results_are_sent_to_models_that_can_see(api, can_see):
    reply = said(call(1))
    history = [user("Look.", PIXEL), reply, results(reply, images=(PIXEL,))]
    body = json.dumps(encoded(api, history, settings={"images": can_see}))
    assert body.count(PIXEL.data) == (2 if can_see else 0)
    assert body.count("image was left out") == (0 if can_see else 2)


@pytest.mark.parametrize("model", ["m", "gemini-2.5-pro", "google/gemini-3-flash"])
def test_gemini_gets_a_note_for_a_gif_on_any_api(api, model):
    gif, reply = Image("image/gif", "R0lGODlh"), said(call(1))
    history = [user("Look.", gif), reply, results(reply, images=(gif, PIXEL))]
    body = json.dumps(encoded(api, history, model=model))
    refused = api == "gemini" or model != "m"
    assert (body.count(gif.data), body.count("cannot see GIF")) == ((0, 2) if refused else (2, 0))
    assert body.count(PIXEL.data) == 1


def test_a_lone_surrogate_in_the_system_prompt_is_replaced(api):
    assert "a\ufffdb" in json.dumps(encoded(api, system="a\udc80b"), ensure_ascii=False)


async def test_only_new_messages_are_encoded(client, server, api):
    memo, reply = {}, said(call(1))
    await client.ask(stream(api, "Hi"), [user("First.")], memo=memo)
    await client.ask(stream(api, "Hi"), [None, reply, results(reply)], memo=memo)
    assert b"First." in server.requests[1].raw


STEPS = st.lists(
    st.sampled_from(["prompt", "image", "answer", "cut", "own calls", "foreign calls"]), max_size=10
)


@pytest.mark.parametrize("model", ["m", "claude-sonnet-5"])
@pytest.mark.parametrize("api", APIS)
@settings(max_examples=25)
@given(steps=STEPS)
def test_each_request_extends_the_last_and_a_restart_changes_nothing(api, model, steps):
    def encode(encoder=None):
        request = request_for(f"p/{model}", history, effort="high" if model != "m" else None)
        encoder = encoder or encoder_for(api, request, {"cache_ttl": "5m"})
        return encoder, b"".join(encoder.encode(request))

    def unmarked(body):
        return body.replace(b',"cache_control":{"type":"ephemeral"}', b"")

    history = [user("Go.")]
    encoder, last = encode()
    for number, step in enumerate(steps):
        if step.endswith("calls"):
            reply = read(api, stream(api, "Look.", thought="Hmm.", calls=[("a", "ls", "{}")]), model)
            reply = reply if step == "own calls" else said(*reply.parts)
            history += [reply, results(reply, images=(PIXEL,) * (number % 2))]
        else:
            before = {"answer": [said("Done.")], "cut": [said(Reasoning("Hm"), origin=None)]}.get(step, [])
            history += [*before, user(PIXEL if step == "image" else "More.")]
        body = encode(encoder)[1]
        assert unmarked(body).startswith(unmarked(last).removesuffix(b"]}"))
        assert body == encode()[1]
        assert len(values_of("cache_control", json.loads(body))) <= 4
        last = body
