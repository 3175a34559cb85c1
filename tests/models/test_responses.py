import pytest

from tests.models.streams import DONE, event, opening, stream
from tests.models.support import call, encoded, exchange, read, read_failure, said, values_of

API = "openai-responses"
CALLS = [("a", "ls", "{}")]


def items(*replies):
    return [(item["type"], item.get("id")) for item in encoded(API, exchange(*replies))["input"][1:]]


def test_requests_are_stateless_and_tools_are_not_strict():
    body = encoded(API)
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    assert (body["tools"][0]["name"], body["tools"][0]["strict"]) == ("ls", False)
    assert "include" not in encoded(API, model="gpt-4.1")


def test_items_go_back_in_order_with_their_ids():
    reply = read(API, stream(API, "Look.", thought="Hmm.", calls=CALLS))
    assert items(reply)[:3] == [("reasoning", "rs_1"), ("message", "msg_1"), ("function_call", "fc_0")]


@pytest.mark.parametrize(
    "events",
    [
        stream(API, "\n", thought="Hmm.", calls=CALLS),
        [line.replace(b'"SIGNED"', b"null") for line in stream(API, thought="Hmm.", calls=CALLS)],
        [line for line in stream(API, thought="Hmm.", calls=CALLS) if b"SIGNED" not in line],
    ],
    ids=["its follower is blank", "it is a bare id", "it never finished"],
)
def test_reasoning_that_cannot_go_back_takes_the_item_ids_with_it(events):
    assert items(read(API, events)) == [("function_call", None), ("function_call_output", None)]


def test_an_item_id_is_sent_once():
    replies = [read(API, stream(API, thought="Hmm.", calls=CALLS)) for _ in range(2)]
    assert [item_id for _, item_id in items(*replies) if item_id] == ["rs_1", "fc_0"]


def test_no_message_comes_between_a_foreign_call_and_its_result():
    kinds = [kind for kind, _ in items(said(call(1), "And.", call(2)))]
    assert kinds == ["message", *["function_call"] * 2, *["function_call_output"] * 2]


def test_a_messages_phase_goes_back():
    events = [
        line.replace(b'"msg_1"', b'"msg_1","phase":"commentary"') for line in stream(API, "Hm.", calls=CALLS)
    ]
    assert values_of("phase", encoded(API, exchange(read(API, events)))) == ["commentary"]


def test_items_that_come_only_in_the_last_event_are_read():
    output = [
        {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]},
        {"type": "function_call", "call_id": "a", "name": "ls", "arguments": '{"p":1}'},
    ]
    reply = read(API, [event({"type": "response.completed", "response": {"output": output}})])
    assert (reply.text, reply.calls[0].arguments) == ("Hi", {"p": 1})


def test_an_item_reported_done_twice_is_one_call():
    events = stream(API, calls=CALLS)
    assert len(read(API, [*events[:-1], *events[-2:]]).calls) == 1


def test_done_alone_does_not_complete_a_response():
    assert read_failure(API, [*opening(API, "Hel"), DONE]).kind == "unavailable"


def test_a_flat_error_event_is_classified():
    failure = read_failure(
        API, [event({"type": "error", "code": "rate_limit_exceeded", "message": "Try again in 2s"})]
    )
    assert (failure.kind, failure.retry_after) == ("rate_limit", 2)


def test_a_server_that_sends_no_index_is_read():
    def item(stage, **fields):
        return event({"type": f"response.output_item.{stage}", "item": fields})

    first, second = ({"type": "function_call", "call_id": name, "name": name} for name in "ab")
    events = [
        item("added", type="message", id="m"),
        event({"type": "response.output_text.delta", "item_id": "m", "delta": "Hi"}),
        *(item("added", **one) for one in (first, second)),
        item("done", type="message", id="m"),
        *(item("done", **one, arguments="{}") for one in (first, second)),
        event({"type": "response.completed", "response": {}}),
    ]
    reply = read(API, events)
    assert (reply.text, [call.name for call in reply.calls]) == ("Hi", ["a", "b"])


MESSAGE = {"type": "message", "id": "m", "content": [{"type": "output_text", "text": "Hi"}]}
CALL = {"type": "function_call", "id": "f", "call_id": "a", "name": "ls", "arguments": '{"p":1}'}


def hi(**labels):
    return {"type": "response.output_text.delta", "delta": "Hi", **labels}


def staged(stage, item, **labels):
    return {"type": f"response.output_item.{stage}", "item": item, **labels}


def completed(*output):
    return {"type": "response.completed", "response": {"output": output}}


TERSE = {
    "unlabelled deltas": [hi(), staged("done", MESSAGE), staged("done", CALL), completed()],
    "an index only at the end": [
        hi(item_id="m"),
        staged("done", MESSAGE, output_index=0),
        staged("done", CALL, output_index=1),
        completed(MESSAGE, CALL),
    ],
    "an index only in deltas": [hi(output_index=0), staged("done", MESSAGE), completed(MESSAGE, CALL)],
    "the call only in the last event": [hi(output_index=0, item_id="m"), completed(MESSAGE, CALL)],
    "the text only in the last event": [staged("done", CALL), completed(MESSAGE, CALL)],
    "the name only in the last event": [
        hi(),
        {"type": "response.function_call_arguments.delta", "delta": '{"p":1}'},
        completed(MESSAGE, CALL),
    ],
    "a call that is never done": [hi(), staged("added", CALL), completed()],
    "other ids in the last event": [
        staged("done", MESSAGE),
        staged("done", CALL),
        completed(MESSAGE | {"id": "n"}, CALL | {"id": "g"}),
    ],
    "a bare last event": [hi(), staged("done", CALL), {"type": "response.completed"}],
}


@pytest.mark.parametrize("style", TERSE)
def test_a_terse_stream_loses_nothing_and_repeats_nothing(style):
    reply = read(API, map(event, TERSE[style]))
    assert (reply.text, [(call.name, call.arguments) for call in reply.calls]) == ("Hi", [("ls", {"p": 1})])
