"""Gemini's generateContent."""

import json
from collections.abc import Iterator
from contextlib import suppress

from agentd.testing.dialect import Dialect
from agentd.testing.gemini import errors, rendering, rules
from agentd.testing.gemini.proto import message, repeated
from agentd.testing.request import Entry, Request
from agentd.testing.shape import Misshapen, Node
from ports.script import ScriptedReply
from ports.values import JsonObject


class Gemini(Dialect):
    api = "gemini"
    route = "/{version:v1|v1beta|v1alpha}/models/{model:.+}:{method:generateContent|streamGenerateContent}"
    key_header = "x-goog-api-key"

    misshapen = staticmethod(errors.misshapen)
    failure = staticmethod(errors.failure)
    error_body = staticmethod(errors.body)
    check = staticmethod(rules.check)
    whole = staticmethod(rendering.whole)
    stream = staticmethod(rendering.stream)

    def read(self, body: JsonObject) -> Iterator[Entry]:
        with suppress(Misshapen):
            yield from _entries(message(Node(body)))

    def malformed_call(self, request: Request, reply: ScriptedReply) -> ScriptedReply:
        return reply  # Gemini has a finish reason for it, which rendering picks

    def retry_headers(self, seconds: float) -> dict[str, str]:
        return {}  # the delay is in the body


def _entries(body: Node) -> Iterator[Entry]:
    for tool in repeated(body["tools"]):
        yield from (
            ("tool", function["name"].string()) for function in repeated(tool["functionDeclarations"])
        )
    yield from (("system", part["text"].string()) for part in repeated(body["systemInstruction"]["parts"]))
    for content in repeated(body["contents"]):
        if content["role"].value == "model":
            yield "reply", ""
            continue
        for part in repeated(content["parts"]):
            if part["text"]:
                yield "user", part["text"].string()
            elif part["functionResponse"]:
                yield "result", _result_text(part["functionResponse"]["response"].object())


def _result_text(response: JsonObject) -> str:
    """Clients wrap text in an object with one key of their choice."""
    match list(response.values()):
        case [str(text)]:
            return text
    return json.dumps(response, ensure_ascii=False)
