import pytest

from ports.messages import Opaque, Origin, Reasoning
from tests.models.streams import event, stream
from tests.models.support import call, encoded, exchange, read, results, said, user, values_of

API = "anthropic"
BUDGETED = "claude-haiku-4-5"


def own(thought):
    return read(API, stream(API, thought=thought, calls=[("a", "ls", "{}")]), BUDGETED)


@pytest.mark.parametrize(
    ("history", "signed_from", "thinks"),
    [
        (exchange(own("Hmm.")), 0, True),
        (exchange(own("Hmm."), own(None)), 0, True),
        (exchange(own("Hmm.")), 3, False),
        (exchange(said(call(1))), 0, False),
        (exchange(said(call(1)), own(None)), 0, False),
        ([*exchange(said(call(1))), user("A reminder.")], 0, False),
        ([*exchange(said(call(1))), said("Done."), user("Next.")], 0, True),
    ],
)
def test_budgeted_thinking_waits_while_the_tool_turn_has_no_thinking_block(history, signed_from, thinks):
    assert (
        "thinking" in encoded(API, history, model=BUDGETED, effort="high", signed_from=signed_from)
    ) == thinks


@pytest.mark.parametrize(("limit", "budget"), [(4096, [3072]), (1000, [])])
def test_the_budget_stays_below_the_output_limit(limit, budget):
    body = encoded(API, model=BUDGETED, effort="max", settings={"max_output_tokens": limit})
    assert values_of("budget_tokens", body) == budget


def test_provider_blocks_go_back_unchanged_and_in_order():
    blocks = [
        {"type": "thinking", "thinking": "", "signature": "S"},
        {"type": "redacted_thinking", "data": "X"},
        {"type": "server_tool_use", "id": "s", "name": "search", "input": {}},
        {"type": "tool_use", "id": "a", "name": "ls", "input": {"p": 1}},
    ]
    events = [
        event({"type": "content_block_start", "index": n, "content_block": b}) for n, b in enumerate(blocks)
    ]
    reply = read(API, [*events, event({"type": "message_stop"})])
    assert isinstance(reply.parts[2], Opaque)
    assert encoded(API, exchange(reply))["messages"][1]["content"] == blocks


@pytest.mark.parametrize(("model", "sent"), [(BUDGETED, []), ("kimi", ["Hmm."])])
def test_unsigned_thinking_goes_back_only_to_compatible_servers(model, sent):
    reply = said(Reasoning("Hmm.", {"signature": ""}), call(1), origin=Origin(API, "p", model))
    assert values_of("thinking", encoded(API, exchange(reply), model=model)) == sent


@pytest.mark.parametrize("ttl", ["5m", "1h"])
def test_four_marks_with_one_lifetime_end_the_tools_the_prompt_and_the_last_two_requests(ttl):
    body = encoded(
        API, [*exchange(own("A."), own("B."), own("C.")), user("Also.")], provider={"cache_ttl": ttl}
    )
    ends = [body["tools"], body["system"], body["messages"][4]["content"], body["messages"][-1]["content"]]
    marks = values_of("cache_control", body)
    assert marks == [blocks[-1]["cache_control"] for blocks in ends]
    assert {mark.get("ttl", "5m") for mark in marks} == {ttl}


def test_marks_can_be_turned_off():
    assert values_of("cache_control", encoded(API, provider={"cache_ttl": "off"})) == []


def test_a_failed_result_is_flagged():
    reply = said(call(1))
    assert values_of("is_error", encoded(API, [user("Go."), reply, results(reply, is_error=True)])) == [True]
