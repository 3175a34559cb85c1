"""OpenAI Responses."""

from collections.abc import Iterator

from agentd.testing.dialect import Frame, with_cut_call
from agentd.testing.failure import Failure
from agentd.testing.openai_shared import OpenAiDialect
from agentd.testing.request import Entry, Request, texts_of
from agentd.testing.responses import rendering, rules
from agentd.testing.responses.tools import offered
from ports.script import ScriptedReply
from ports.values import JsonObject


class Responses(OpenAiDialect):
    api = "openai-responses"
    route = "/v1/responses"

    def read(self, body: JsonObject) -> Iterator[Entry]:
        yield from (("tool", name) for name, _ in offered(body))
        yield from (("system", text) for text in texts_of(body.get("instructions")))
        items = body["input"]
        for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
            if item.get("type") == "additional_tools":
                continue
            if (role := item.get("role")) in ("user", "system", "developer"):
                yield from (("user" if role == "user" else "system", t) for t in texts_of(item["content"]))
            elif item.get("type") in ("function_call_output", "custom_tool_call_output"):
                yield "result", "\n".join(texts_of(item["output"]))
            else:
                yield "reply", ""

    def check(self, request: Request) -> None:
        rules.check(request, self.flavor)

    def malformed_call(self, request: Request, reply: ScriptedReply) -> ScriptedReply:
        return with_cut_call(request, reply)

    def fails_in_stream(self, reply: ScriptedReply) -> bool:
        return reply.fault == "overflow" or super().fails_in_stream(reply)

    def whole(self, request: Request, reply: ScriptedReply) -> object:
        return rendering.Response(request, reply, self.flavor).whole()

    def stream(self, request: Request, reply: ScriptedReply, failure: Failure | None) -> Iterator[Frame]:
        return rendering.Response(request, reply, self.flavor).stream(failure)
