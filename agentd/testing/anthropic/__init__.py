"""Anthropic Messages."""

from collections.abc import Iterator

from agentd.testing.anthropic import errors, rendering, rules
from agentd.testing.dialect import Dialect, with_cut_call
from agentd.testing.request import Entry, texts_of
from ports.values import JsonObject


class Anthropic(Dialect):
    api = "anthropic"
    route = "/v1/messages"
    key_header = "x-api-key"

    misshapen = staticmethod(errors.misshapen)
    failure = staticmethod(errors.failure)
    error_body = staticmethod(errors.body)
    check = staticmethod(rules.check)
    whole = staticmethod(rendering.whole)
    stream = staticmethod(rendering.stream)
    malformed_call = staticmethod(with_cut_call)

    def read(self, body: JsonObject) -> Iterator[Entry]:
        for tool in body.get("tools") or ():
            yield "tool", tool.get("name") or tool["type"]
        yield from (("system", text) for text in texts_of(body.get("system")))
        for message in body["messages"]:
            content = message.get("content")
            if message["role"] == "assistant":
                yield "reply", ""
                continue
            for block in content if isinstance(content, list) else ():
                if block["type"] == "tool_result":
                    yield "result", "\n".join(texts_of(block.get("content")))
            yield from (("user" if message["role"] == "user" else "system", t) for t in texts_of(content))
