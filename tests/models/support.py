"""Short ways to build histories, and to reach an encoder or a reader without a socket."""

import json

import pytest

from adapters.models.dialects import DIALECTS
from adapters.models.provider import resolve_provider
from adapters.models.target import Target
from ports.messages import (
    AssistantMessage,
    Image,
    Origin,
    Text,
    ToolCall,
    ToolResult,
    ToolResults,
    UserMessage,
)
from ports.model import ModelError, ModelRequest
from ports.model_choice import ModelChoice
from ports.providers import ModelSettings, ProviderSettings
from ports.tools import ToolSpec

KEY = "dummy-key-0123456789"
PIXEL = Image(
    "image/png",
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
)
LS = ToolSpec("ls", "List files.", {"type": "object", "properties": {"path": {"type": "string"}}})
ELSEWHERE = Origin("anthropic", "elsewhere", "other")


def user(*parts):
    return UserMessage(tuple(Text(part) if isinstance(part, str) else part for part in parts))


def said(*parts, origin=ELSEWHERE):
    return AssistantMessage(tuple(Text(part) if isinstance(part, str) else part for part in parts), origin)


def call(number, wire_id="", name="ls"):
    return ToolCall(f"call_ours{number}", name, {"path": "."}, wire_id)


def results(reply, text="a.txt", **fields):
    return ToolResults(tuple(ToolResult(part.id, part.name, text, **fields) for part in reply.calls))


def exchange(*replies):
    """A prompt, then each reply with its results."""
    return [user("Go."), *(message for reply in replies for message in (reply, results(reply)))]


def request_for(name, messages=None, *, effort=None, system="Be brief.", tools=(LS,), **fields):
    return ModelRequest(ModelChoice(name, effort), system, tools, messages or [user("Go.")], **fields)


def encoder_for(api, request, provider=None, settings=None):
    table = ProviderSettings(**{"api": api, "base_url": "http://127.0.0.1:1", **(provider or {})})
    model = request.model.name.partition("/")[2]
    target = Target(resolve_provider("p", table, {}), model, ModelSettings(**settings or {}))
    return DIALECTS[api][0](target, request)


def encoded(api, messages=None, *, model="m", provider=None, settings=None, **fields):
    request = request_for(f"p/{model}", messages, **fields)
    return json.loads(b"".join(encoder_for(api, request, provider, settings).encode(request)))


def read(api, chunks, model="m"):
    """The reply, as the model that `encoded` addresses would have made it."""
    reader = DIALECTS[api][1]({}, lambda channel, text: None)
    for chunk in chunks:
        reader.feed(chunk)
    return AssistantMessage(reader.finish(), Origin(api, "p", model))


def read_failure(api, chunks):
    with pytest.raises(ModelError) as caught:
        read(api, chunks)
    return caught.value


def objects(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from objects(inner)


def values_of(key, body):
    return [found[key] for found in objects(body) if key in found]


def wire_ids(api, body):
    """The ids on the calls, and the ids on the results."""
    match api:
        case "openai-chat":
            calls = [part["id"] for batch in values_of("tool_calls", body) for part in batch]
            return calls, values_of("tool_call_id", body)
        case "openai-responses":
            kinds = ("function_call", "function_call_output")
            return tuple(
                [item["call_id"] for item in body["input"] if item["type"] == kind] for kind in kinds
            )
        case "anthropic":
            return values_of("id", body), values_of("tool_use_id", body)
    return tuple(
        [part["id"] for part in values_of(key, body)] for key in ("functionCall", "functionResponse")
    )
