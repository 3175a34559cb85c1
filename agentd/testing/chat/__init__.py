"""OpenAI Chat Completions, and the servers compatible with it."""

from collections.abc import Iterator

from agentd.testing.chat import errors, rendering, rules
from agentd.testing.dialect import Frame
from agentd.testing.failure import Cause, Failure
from agentd.testing.openai_shared import OpenAiDialect
from agentd.testing.request import Entry, Request, texts_of
from agentd.testing.shape import Misshapen
from ports.script import ScriptedReply
from ports.values import JsonObject


class Chat(OpenAiDialect):
    api = "openai-chat"
    route = "/v1/chat/completions"

    def read(self, body: JsonObject) -> Iterator[Entry]:
        for tool in body.get("tools") or ():
            yield "tool", tool[tool["type"]]["name"]
        for message in body["messages"]:
            texts = texts_of(message.get("content"))
            match message["role"]:
                case "assistant":
                    yield "reply", ""
                case "tool" | "function":
                    yield "result", "\n".join(texts)
                case role:
                    yield from (("user" if role == "user" else "system", text) for text in texts)

    def check(self, request: Request) -> None:
        rules.check(request, self.flavor)

    def misshapen(self, error: Misshapen) -> Failure:
        return errors.misshapen(error, self.flavor) or super().misshapen(error)

    def failure(self, cause: Cause, request: Request, window: int) -> Failure:
        return errors.failure(cause, request, window, self.flavor) or super().failure(cause, request, window)

    def malformed_call(self, request: Request, reply: ScriptedReply) -> Failure:
        return errors.tool_use_failed(reply)

    def error_body(self, failure: Failure) -> object:
        return errors.body(failure, self.flavor)

    def whole(self, request: Request, reply: ScriptedReply) -> object:
        return rendering.Completion(request, reply, self.flavor).whole()

    def stream(self, request: Request, reply: ScriptedReply, failure: Failure | None) -> Iterator[Frame]:
        return rendering.Completion(request, reply, self.flavor).stream(failure)
