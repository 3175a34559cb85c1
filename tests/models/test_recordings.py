"""Real traffic, recorded from the providers."""

import json
import os
import random
from pathlib import Path

import msgspec
import pytest

from adapters.models.dialects import DIALECTS
from ports.messages import AssistantMessage, Reasoning
from ports.model import ModelError
from tests.models.replay import error
from tests.models.streams import APIS, stream
from tests.models.support import encoded, results, user, values_of, wire_ids

ROOT = Path(__file__).resolve().parents[2] / "../shared/data/recordings"
INDEX = json.loads((ROOT / "index.json").read_text())["files"] if (ROOT / "index.json").exists() else {}
STREAMS = [name for name in INDEX if name.endswith(".sse")]
ERRORS = [name for name in INDEX if INDEX[name]["status"] != 200]

KIND_BY_NAME = {
    "tool-use-failed": "bad_generation",
    "name-suggestion": "model_not_found",
    "error-404": "model_not_found",
    "error-429": "rate_limit",
    "modified-history": "stale_signature",
}


def kind_of(name):
    return next((kind for clue, kind in KIND_BY_NAME.items() if clue in name), "bad_request")


def load(name):
    path = ROOT / name
    return (
        name.partition("/")[0],
        path.read_bytes(),
        json.loads(path.with_suffix(".expected.json").read_text()),
    )


def splittings(data):
    yield [data]
    yield [data[at : at + 1] for at in range(len(data))]
    for seed in range(4):
        cuts = sorted(random.Random(seed).sample(range(len(data)), len(data) // 5 ** (seed + 1)))
        yield [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def check(api, expected, deltas, message, tokens):
    """`message` is None after an error. `tokens` are input, cached, output and reasoning."""
    assert (message is None) == expected["error"]
    for channel in ("text", "reasoning"):
        assert "".join(text for kind, text in deltas if kind == channel) == expected[channel]
    if message:
        assert message.text == expected["text"]
        assert (
            "".join(part.text for part in message.parts if isinstance(part, Reasoning))
            == expected["reasoning"]
        )
        assert [{"name": call.name, "arguments": call.arguments} for call in message.calls] == expected[
            "tool_calls"
        ]
        assert not any(call.malformed for call in message.calls)
    sent, cached, received, reasoning = tokens
    assert sent - (cached if api == "anthropic" else 0) == (expected["input_tokens"] or 0)
    assert received - (reasoning if api == "gemini" else 0) == (expected["output_tokens"] or 0)


def test_the_recordings_are_present():
    if not INDEX and "CI" not in os.environ:
        pytest.skip(f"there are no provider recordings in {ROOT.resolve()}")
    assert {name.partition("/")[0] for name in STREAMS} == set(APIS), f"recordings are missing from {ROOT}"
    assert len(STREAMS) + len(ERRORS) == len(INDEX)


def for_each(names):
    absent = pytest.param(None, marks=pytest.mark.skip(reason="there are no provider recordings"))
    return pytest.mark.parametrize("name", names or [absent])


@for_each(STREAMS)
def test_a_stream_reads_the_same_however_it_is_split(name):
    api, data, expected = load(name)
    for chunks in splittings(data):
        deltas = []
        reader = DIALECTS[api][1]({}, lambda *delta, seen=deltas: seen.append(delta))
        try:
            for chunk in chunks:
                reader.feed(chunk)
            message = AssistantMessage(reader.finish())
        except ModelError:
            message = None
        tokens = reader.tokens()
        check(
            api, expected, deltas, message, (tokens.input, tokens.cache_read, tokens.output, tokens.reasoning)
        )


@for_each(STREAMS)
async def test_a_stream_reads_through_the_sdk_and_its_reply_can_be_sent_back(name, connect, server):
    api, data, expected = load(name)
    client = connect(api)
    chunks = list(splittings(data))[-2]
    if expected["error"]:
        failure = await client.failure(chunks)
        assert failure.kind == kind_of(name)
        check(
            api,
            expected,
            client.deltas,
            None,
            msgspec.structs.astuple(failure.usage)[:4] if failure.usage else [0] * 4,
        )
        return
    reply = await client.ask(chunks)
    check(api, expected, client.deltas, reply.message, msgspec.structs.astuple(reply.usage)[:4])

    stored = msgspec.json.decode(msgspec.json.encode(reply.message), type=AssistantMessage)
    history = [user("Go."), stored, results(stored) if stored.calls else user("And then?")]
    await client.ask(stream(api, "Done."), history)
    for key in ("signature", "thoughtSignature", "encrypted_content"):
        signatures = list(filter(None, values_of(key, msgspec.to_builtins(stored))))
        assert list(filter(None, values_of(key, server.requests[-1].body))) == signatures
        for other in set(APIS) - {api}:
            assert not any(signature in json.dumps(encoded(other, history)) for signature in signatures)
    for other in set(APIS) - {api}:
        asked, answered = wire_ids(other, encoded(other, history))
        assert asked == answered
        assert len(set(asked)) == len(stored.calls)


@for_each(ERRORS)
async def test_an_error_is_classified_and_quoted(name, connect):
    data = (ROOT / name).read_bytes()
    failure = await connect(name.partition("/")[0]).failure(error(INDEX[name]["status"], data))
    assert failure.kind == kind_of(name)
    assert json.loads(data)["error"]["message"][:30] in str(failure)
