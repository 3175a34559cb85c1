"""Chat Completions streams."""

from collections.abc import Iterator, Mapping
from typing import Any

from adapters.models.chat.calls import CallAssembler
from adapters.models.reader import Reader, joined
from adapters.models.tokens import Tokens, openai_tokens
from adapters.models.wire_json import storable
from ports.messages import Reasoning, ReplyPart, Text
from ports.model import ModelError, ModelErrorKind, OnDelta, StopReason
from ports.values import JsonObject

_STOPS: dict[str, StopReason] = {
    "length": "length",
    "model_length": "length",
    "max_tokens": "length",
    "content_filter": "refusal",
    "sensitive": "refusal",
}
_FAILURES: dict[str, ModelErrorKind] = {
    "error": "unavailable",
    "abort": "unavailable",
    "network_error": "unavailable",
    "insufficient_system_resource": "unavailable",
    "model_context_window_exceeded": "context_overflow",
    "malformed_function_call": "bad_generation",
}
_DETAIL_TEXT = {"reasoning.text": "text", "reasoning.summary": "summary"}


class ChatReader(Reader):
    def __init__(self, tool_names: Mapping[str, str], on_delta: OnDelta) -> None:
        super().__init__(tool_names, on_delta)
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._reasoning_field = "none"
        self._details: list[tuple[JsonObject, list[str]]] = []
        self._calls = CallAssembler()
        self._failure: ModelError | None = None

    def tokens(self) -> Tokens:
        return openai_tokens(self._usage, "prompt_tokens", "completion_tokens")

    def _done(self) -> None:
        self.complete = self.ended = True

    def _read(self, event: JsonObject) -> None:
        if usage := event.get("usage"):
            self._note_usage(usage)
        choices = event.get("choices")
        if not choices:
            if event.get("object") == "error":  # vLLM's unwrapped error
                event["error"] = dict(event)
            return
        choice = choices[0]
        if delta := choice.get("delta"):
            content = delta.get("content")
            if len(delta) > 1 or content is None:
                self._read_extras(delta)
            if isinstance(content, list):
                self._read_blocks(content)
            elif content:
                self._say("text", self._text, content)
        if reason := choice.get("finish_reason"):
            if choice.get("error"):
                event["error"] = choice["error"]
            self._finish_reason(reason.lower())

    def _finish_reason(self, reason: str) -> None:
        self.complete = True
        self.stop = _STOPS.get(reason, self.stop)
        if kind := _FAILURES.get(reason.rpartition(" ")[2]):
            # Raised at the end, as usage and a more telling error may still come.
            self._failure = ModelError(kind, f"the reply ended with the reason {reason!r}")

    def _read_extras(self, delta: JsonObject) -> None:
        thought = ""
        for field in ("reasoning", "reasoning_content"):
            if delta.get(field):
                thought, self._reasoning_field = delta[field], field
        if self.thought_field and not thought and isinstance(own := delta.get(self.thought_field), str):
            thought = own
        if details := delta.get("reasoning_details"):
            repeated = "".join(self._read_detail(detail) for detail in details)
            thought = thought or repeated
        if thought:
            self._say("reasoning", self._reasoning, thought)
        if refusal := delta.get("refusal"):
            self.stop = "refusal"
            self._say("text", self._text, refusal)
        for fragment in delta.get("tool_calls") or ():
            self._calls.add(fragment)

    def _read_detail(self, detail: JsonObject) -> str:
        """OpenRouter streams each signed block in pieces, and wants it back whole."""
        key = _DETAIL_TEXT.get(detail.get("type", ""))
        text = (detail.get(key) or "") if key else ""
        last = self._details[-1][0] if self._details else {}
        same_block = all(detail.get(field) == last.get(field) for field in ("type", "index"))
        if not (key and same_block) or (text and last.get("signature")):
            self._details.append((detail, []))
        block, pieces = self._details[-1]
        block.update({field: value for field, value in detail.items() if value})
        pieces.append(text)
        return text

    def _read_blocks(self, blocks: list[Any]) -> None:
        """Mistral's list-valued content."""
        for block in blocks:
            if block.get("type") == "thinking":
                for inner in block.get("thinking") or ():
                    self._say("reasoning", self._reasoning, inner.get("text") or "")
            elif block.get("type") == "text":
                self._say("text", self._text, block["text"])

    def _parts(self) -> Iterator[ReplyPart]:
        if self._failure:
            raise self._failure
        if self._details:
            for block, pieces in self._details:
                if key := _DETAIL_TEXT.get(block.get("type", "")):
                    block[key] = joined(pieces)
            details = storable([block for block, _ in self._details])
            yield Reasoning(joined(self._reasoning), {"field": "reasoning_details", "details": details})
        elif self._reasoning:
            yield Reasoning(joined(self._reasoning), {"field": self._reasoning_field})
        if self._text:
            yield Text(joined(self._text))
        calls = [call for call in self._calls.calls if call.id or call.name or call.arguments]
        for call in calls:
            yield self._call(call.id, call.name, "".join(call.arguments), call.native, last=call is calls[-1])
