"""What can go wrong with a reply, tried in every dialect through its SDK and a socket."""

import asyncio
import gzip
import itertools
import json
from contextlib import suppress
from unittest.mock import Mock

import msgspec
import pytest
from structlog.testing import capture_logs

from adapters.models.dialects import DIALECTS
from adapters.models.transports.keep_alive import KeepAlive
from ports.messages import AssistantMessage, Origin
from ports.model import ModelError
from ports.tools import ToolSpec
from ports.usage import Usage
from ports.values import well_formed
from tests.models.replay import Answer
from tests.models.streams import APIS, DONE, event, opening, stream
from tests.models.support import encoded, exchange, objects, request_for, user, values_of

TEXT_ARGUMENT_APIS = pytest.mark.parametrize("api", APIS[:3])


async def test_a_reply_has_its_reasoning_text_calls_and_usage(client, api):
    calls = [("a", "ls", '{"path":"x"}'), ("b", "ls", "")]
    reply = await client.ask(stream(api, "Hel", "lo", thought="Hmm.", calls=calls))
    assert client.deltas[0] == ("reasoning", "Hmm.")
    assert client.deltas[1:] in ([("text", "Hel"), ("text", "lo")], [("text", "Hello")])  # as they arrive
    assert [part.text for part in reply.message.parts[:2]] == ["Hmm.", "Hello"]
    seen = [(call.wire_id, call.name, call.arguments, call.malformed) for call in reply.message.calls]
    assert seen == [("a", "ls", {"path": "x"}, None), ("b", "ls", {}, None)]
    assert reply.message.origin == Origin(api, "p", "m")
    assert reply.usage == Usage(100, 40, 20, 5, None)


async def test_a_delta_is_delivered_before_the_stream_ends(client, server, api):
    server.add(Answer(opening(api, "Hel"), then="hold"))
    deltas = asyncio.Queue()
    task = asyncio.create_task(
        client.router.reply(request_for("p/m"), lambda _, text: deltas.put_nowait(text))
    )
    assert await deltas.get() == "Hel"
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    await server.client_left.wait()


async def test_calls_that_share_a_wire_id_stay_apart(client, api):
    reply = await client.ask(stream(api, calls=[("ls:0", "ls", '{"n":1}'), ("ls:0", "ls", '{"n":2}')]))
    assert [call.arguments for call in reply.message.calls] == [{"n": 1}, {"n": 2}]
    assert len({call.id for call in reply.message.calls}) == 2


async def test_a_finish_reason_that_promises_calls_does_not_invent_any(client, api):
    reply = await client.ask(stream(api, "Done.", stop="calls"))
    assert (reply.message.calls, reply.stop) == ((), "end")


@TEXT_ARGUMENT_APIS
@pytest.mark.parametrize(
    ("arguments", "stop"), [('{"text":"abc', "calls"), ('{"a":{}', "length"), ("", "length")]
)
async def test_cut_arguments_are_not_guessed_and_are_replayed_as_valid_json(
    client, server, api, arguments, stop
):
    reply = await client.ask(stream(api, calls=[("a", "ls", "{}"), ("b", "ls", arguments)], stop=stop))
    whole, cut = reply.message.calls
    assert whole.malformed is None
    assert cut.arguments == {}
    assert "cut off" in cut.malformed
    await client.ask(stream(api, "Sorry."), exchange(reply.message))
    body = server.requests[-1].body
    assert (values_of("arguments", body) or list(map(json.dumps, values_of("input", body)))) == ["{}", "{}"]


@pytest.mark.parametrize(
    "arguments",
    ['{"n":NaN}', '{"n":1e999}', '{"n":%s}' % ("9" * 5000), '{"n":%s}' % ("[" * 200 + "]" * 200), "[1]"],
    ids=["nan", "infinite", "huge", "deep", "not an object"],
)
async def test_arguments_that_could_not_be_stored_are_malformed(client, api, arguments):
    (call,) = (await client.ask(stream(api, calls=[("a", "ls", arguments)]))).message.calls
    assert call.malformed
    assert call.arguments == {}


async def test_nesting_beyond_the_parser_is_no_crash(client, api):
    events = stream(api, calls=[("a", "ls", '{"n":%s}' % ("[" * 50_000 + "]" * 50_000))])
    if api == "gemini":  # its arguments are part of the event itself
        assert (await client.failure(events)).kind == "bad_generation"
    else:
        assert "nested" in (await client.ask(events)).message.calls[0].malformed


async def test_broken_surrogates_reach_neither_subscribers_nor_the_journal(client, api):
    pieces = ("a\ud83d", "\ude00b", "\udc00c", "\ud83d")
    events = stream(api, *pieces, thought="\ud800?", calls=[("a", "ls", r'{"p":"\ud800"}')])
    reply = await client.ask(events)
    assert reply.message.text == client.streamed() == "a😀b\ufffdc\ufffd"
    assert reply.message.calls[0].arguments == {"p": "\ufffd"}
    assert msgspec.json.encode([reply, client.deltas])


async def test_unicode_separators_and_bad_bytes_do_not_break_a_line(client, api):
    events = b"".join(stream(api, "a<>b")).replace(b"<>", "\u2028\u2029\x85".encode() + b"\xff")
    assert (await client.ask(events)).message.text == "a\u2028\u2029\x85\ufffdb"


@pytest.mark.parametrize(
    "failure",
    [
        event({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}),
        b"event: error\ndata: Busy\n\n",
        b'error: {"code":503,"message":"Busy"}\n\n',
        json.dumps({"error": {"code": 503, "message": "Busy"}}, indent=2).encode(),
    ],
    ids=["event", "named event", "error field", "bare json"],
)
async def test_an_error_inside_a_stream_discards_the_partial_reply(client, api, failure):
    error = await client.failure([*opening(api, "Hel"), failure])
    assert error.kind == "unavailable"
    assert "Busy" in str(error)


async def test_overflow_inside_a_stream_is_not_a_passing_fault(client, api):
    details = {"code": "context_length_exceeded", "message": "Too much."}
    events = {
        "openai-chat": [event({"error": details})],
        "openai-responses": [event({"type": "response.failed", "response": {"error": details}})],
        "anthropic": [e.replace(b"end_turn", b"model_context_window_exceeded") for e in stream(api, "Hel")],
        "gemini": [
            event({"error": {"code": 400, "message": "The input token count (9) exceeds the maximum"}})
        ],
    }
    assert (await client.failure(events[api])).kind == "context_overflow"


@pytest.mark.parametrize("then", ["end", "drop"])
@pytest.mark.parametrize("tail", [b"", b'data: {"cut', b"da"])
async def test_a_stream_without_an_end_marker_can_be_retried(client, api, then, tail):
    assert (await client.failure(Answer([*opening(api, "Hel"), tail], then=then))).kind == "unavailable"


@pytest.mark.parametrize("body", [b"", b": waiting\n\n"])
async def test_a_stream_with_no_event_can_be_retried(client, body):
    assert (await client.failure(body)).kind == "unavailable"


@pytest.mark.parametrize("garbage", [b"data: {oops\n\n", b"data: [1]\n\n"])
async def test_an_unreadable_event_is_not_skipped(client, api, garbage):
    events = stream(api, "a", "b")
    events.insert(len(opening(api, "a")), garbage)
    assert "could not be read" in str(await client.failure(events))


@pytest.mark.parametrize("headers_sent", [False, True])
async def test_silence_times_out_and_closes_the_connection(connect, server, api, headers_sent):
    client = connect(api, idle_timeout=0.2)
    error = await client.failure(Answer(opening(api, "Hel") if headers_sent else None, then="hold"))
    assert error.kind == "timeout"
    assert "idle_timeout" in str(error)


async def test_a_whole_reply_survives_a_connection_that_stays_open(connect, api, monkeypatch):
    monkeypatch.setattr("adapters.models.exchange.USAGE_PATIENCE", 0.05)
    assert (await connect(api).ask(Answer(stream(api, "Hi"), then="hold"))).message.text == "Hi"


async def test_keep_alive_comments_do_not_hold_a_whole_reply_back(connect, monkeypatch):
    async def endless(self, model, body, headers, on_answer, on_chunk):
        on_answer()
        for chunk in itertools.chain(stream("openai-chat", "Hi")[:-1], itertools.repeat(b": waiting\n\n")):
            on_chunk(chunk)
            await asyncio.sleep(0)

    monkeypatch.setattr(KeepAlive, "stream", endless)
    monkeypatch.setattr("adapters.models.exchange.USAGE_PATIENCE", 0.05)
    assert (await connect("openai-chat").ask(b"")).message.text == "Hi"


async def test_the_last_event_needs_no_blank_line(client, api):
    assert (await client.ask(b"".join(stream(api, "Hi")).rstrip())).usage.output_tokens == 20


@pytest.mark.parametrize("text", [(), (" \n",)])
async def test_a_reply_with_nothing_usable_fails_and_still_reports_its_usage(client, api, text):
    error = await client.failure(stream(api, *text, thought="Hmm."))
    assert (error.kind, error.usage.output_tokens) == ("empty_reply", 20)


async def test_a_cut_reply_says_so(client, api):
    assert (await client.ask(stream(api, "Hel", stop="length"))).stop == "length"
    assert "max_output_tokens" in str(await client.failure(stream(api, thought="Hmm.", stop="length")))


async def test_a_blocked_reply_runs_no_call(client, api):
    reply = await client.ask(stream(api, "Well", calls=[("a", "ls", "{}")], stop="refusal"))
    assert (reply.stop, reply.message.calls) == ("refusal", ())
    assert (await client.failure(stream(api, stop="refusal"))).kind == "refusal"


@pytest.mark.parametrize(
    ("body", "kind", "clue"),
    [
        (b"<html>\n<title>Sign in</title>\n</html>", "bad_request", "base_url"),
        (b'{"choices":[{"message":{"content":"Hi"}}]}', "bad_request", "not an event stream"),
        (b'{"error":{"code":429,"message":"Slow down"}}', "rate_limit", "Slow down"),
    ],
)
async def test_a_200_that_is_not_a_stream_is_explained(client, body, kind, clue):
    error = await client.failure(Answer(body, headers={"content-type": "text/html"}))
    assert error.kind == kind
    assert clue in str(error)


async def test_a_compressed_stream_is_read(client, api):
    answer = Answer(gzip.compress(b"".join(stream(api, "Hi"))), headers={"content-encoding": "gzip"})
    assert (await client.ask(answer)).message.text == "Hi"


async def test_a_corrupt_compressed_stream_can_be_retried(client):
    assert (
        await client.failure(Answer(b"not gzip", headers={"content-encoding": "gzip"}))
    ).kind == "unavailable"


async def test_an_endless_line_is_cut_off(client, server):
    error = await client.failure(Answer([b"data: ", *[b"x" * 2**20] * 20], then="hold"))
    assert "grew past 16 MiB" in str(error)
    await server.client_left.wait()


@pytest.mark.parametrize("limit", ["sse.MAX_STREAM_BYTES", "reader.MAX_TEXT_CHARACTERS"])
async def test_an_endless_reply_is_cut_off(client, api, monkeypatch, limit):
    monkeypatch.setattr(f"adapters.models.{limit}", 50_000)
    assert "grew past" in str(await client.failure(Answer(opening(api, *["x" * 999] * 99), then="hold")))


@pytest.mark.parametrize("api", APIS)
def test_a_field_of_the_wrong_type_gives_a_storable_reply_or_a_model_error(api):
    events = stream(api, "Hi", thought="Hmm.", calls=[("a", "ls", '{"p":1}')])
    for number, line in enumerate(events):
        value = {} if line == DONE else json.loads(line.partition(b"data:")[2])
        for found, key in [(inner, name) for inner in objects(value) for name in inner]:
            original = found[key]
            for odd in (None, True, -1, float("nan"), "", "\ud800", [], [[7]], {}, {"x": {}}):
                found[key] = odd
                deltas = []
                reader = DIALECTS[api][1]({}, lambda _, text, seen=deltas: seen.append(text))
                with suppress(ModelError):
                    reader.feed(b"".join([*events[:number], event(value), *events[number + 1 :]]))
                    reply = AssistantMessage(reader.finish(), Origin(api, "p", "m"))
                    assert msgspec.json.decode(msgspec.json.encode(reply), type=AssistantMessage) == reply
                    assert encoded(api, exchange(reply))
                assert well_formed("".join(deltas)) == "".join(deltas)
                assert reader.tokens().input >= 0
            found[key] = original


@pytest.mark.parametrize("bug", [KeyError, BrokenPipeError])
async def test_a_subscribers_bug_is_not_blamed_on_the_provider(client, server, api, bug):
    server.add(stream(api, "Hi"))
    with pytest.raises(bug):
        await client.router.reply(request_for("p/m"), Mock(side_effect=bug))


async def test_an_illegal_tool_name_is_mapped_there_and_back(client, server, api):
    tools = [ToolSpec("s" * 60 + name, "", {"type": "object"}) for name in (".docs.find", ".docs/find")]
    await client.ask(stream(api, "Hi"), tools=tools)
    sent = values_of("name", server.requests[0].body["tools"])
    assert len(set(sent)) == 2
    assert all(name.isidentifier() and len(name) <= 64 for name in sent)
    reply = await client.ask(stream(api, calls=[("a", sent[1], "{}")]), tools=tools)
    assert reply.message.calls[0].name == tools[1].name
    await client.ask(stream(api, "Hi"), exchange(reply.message), tools=tools)
    assert set(values_of("name", server.requests[-1].body)) == set(sent)


async def test_input_that_the_server_silently_dropped_is_reported_once(client, api):
    history, memo = [user("word " * 16_000)], {}
    with capture_logs() as logs:
        await client.ask(stream(api, "Hi", usage=(16_000, 15_000, 1, 0)), history, memo=memo)
        assert logs == []
        for _ in range(2):
            await client.ask(stream(api, "Hi", usage=(2050, 0, 1, 0)), history, memo=memo)
    assert [(log["log_level"], log["reported_tokens"]) for log in logs] == [("warning", 2050)]
