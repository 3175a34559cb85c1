"""A plan's replies as HTTP chunks, one for each event, from the test server's renderers."""

import itertools
import re

import msgspec

from agentd.testing.anthropic import Anthropic
from agentd.testing.chat import Chat
from agentd.testing.flavors import FLAVORS
from agentd.testing.gemini import Gemini
from agentd.testing.request import Request
from agentd.testing.responses import Responses
from ports.script import ScriptedCall, ScriptedReply, ScriptedUsage, tokens_in
from ports.values import JsonObject

from .plans import MODELS, WORD, Plan

_OPENAI = FLAVORS["openai"]
_ROUTES = {
    "/chat/completions": Chat(_OPENAI),
    "/responses": Responses(_OPENAI),
    "/messages": Anthropic(_OPENAI),
    ":streamGenerateContent": Gemini(_OPENAI),
}
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
_TEXT = "§"  # the renderers cut a text into eight deltas at most, so this one's delta is multiplied
_SEQUENCE = re.compile(rb'(?<="sequence_number":)\d+')


def is_model_route(path: str) -> bool:
    return path.endswith(tuple(_ROUTES))


class Replies:
    """Parses only a plan's first request, for the settings that replies echo."""

    def __init__(self, plan: Plan, path: str, first_body: bytes) -> None:
        self._plan = plan
        self._dialect = dialect = next(one for route, one in _ROUTES.items() if path.endswith(route))
        body = msgspec.json.decode(first_body, type=JsonObject)
        model = body.get("model", MODELS[dialect.api])
        self._request = Request(dialect.api, model, path, True, 0, {}, b"", body, dialect.read)

    def chunks(self, request_size: int, *, last: bool) -> tuple[list[bytes], int]:
        """The whole response, and how many of its chunks it takes to send the first delta of text."""
        plan, mark, word = self._plan, _TEXT.encode(), WORD.encode()
        reply = ScriptedReply(
            text=_TEXT,
            reasoning=plan.reasoning,
            calls=() if last else (ScriptedCall(plan.tool, plan.arguments),),
            usage=ScriptedUsage(input_tokens=tokens_in(request_size), output_tokens=plan.deltas),
        )
        events: list[bytes] = []
        opening = 0
        for frame in self._dialect.stream(self._request, reply, None):
            if frame.role == "delta" and mark in frame.data:
                opening = len(events) + 1
                events += [frame.data.replace(mark, word)] * plan.deltas
            else:
                events.append(frame.data.replace(mark, word * plan.deltas))
        if self._dialect.api == "openai-responses":
            numbers = itertools.count()
            events = [_SEQUENCE.sub(b"%d" % next(numbers), event, 1) for event in events]
        chunks = [b"%x\r\n%b\r\n" % (len(event), event) for event in events]
        chunks[0] = _HEAD + chunks[0]
        chunks[-1] += b"0\r\n\r\n"
        return chunks, opening
