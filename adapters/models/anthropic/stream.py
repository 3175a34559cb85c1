"""Messages streams."""

from collections.abc import Iterator, Mapping

from msgspec import Struct, field

from adapters.models.arguments import read_arguments
from adapters.models.reader import Reader, joined
from adapters.models.tokens import Tokens, count
from adapters.models.wire_json import storable
from ports.messages import Opaque, Reasoning, ReplyPart, Text
from ports.model import ModelError, ModelErrorKind, OnDelta, StopReason
from ports.values import JsonObject

_STOPS: dict[str, StopReason] = {"max_tokens": "length", "refusal": "refusal"}
_FAILURES: dict[str, ModelErrorKind] = {
    "model_context_window_exceeded": "context_overflow",
    "schema_enforcement_failed": "bad_generation",
}


class _Block(Struct):
    start: JsonObject
    pieces: list[str] = field(default_factory=list)
    signature: list[str] = field(default_factory=list)


class AnthropicReader(Reader):
    def __init__(self, tool_names: Mapping[str, str], on_delta: OnDelta) -> None:
        super().__init__(tool_names, on_delta)
        self._blocks: list[_Block] = []
        self._by_index: dict[int, _Block] = {}

    def tokens(self) -> Tokens:
        usage = self._usage
        read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
        return Tokens(
            input=count(usage, "input_tokens") + read + written,
            output=count(usage, "output_tokens"),
            cache_read=read,
            cache_write=written,
            cache_write_1h=count(usage, "cache_creation", "ephemeral_1h_input_tokens"),
            reasoning=count(usage, "output_tokens_details", "thinking_tokens"),
        )

    def _read(self, event: JsonObject) -> None:
        match event.get("type"):
            case "content_block_delta":
                self._read_delta(self._by_index[event["index"]], event["delta"])
            case "content_block_start":
                self._start_block(event["index"], event["content_block"])
            case "message_start":
                self._note_usage(event["message"].get("usage"))
            case "message_delta":
                self._read_ending(event.get("usage"), event["delta"].get("stop_reason"))
            case "message_stop":
                self.complete = self.ended = True

    def _start_block(self, index: int, start: JsonObject) -> None:
        block = self._by_index[index] = _Block(start)
        self._blocks.append(block)
        if start["type"] in ("text", "thinking") and start.get(start["type"]):
            self._read_delta(block, {**start, "type": f"{start['type']}_delta"})

    def _read_delta(self, block: _Block, delta: JsonObject) -> None:
        match delta["type"]:
            case "text_delta":
                self._say("text", block.pieces, delta["text"])
            case "thinking_delta":
                self._say("reasoning", block.pieces, delta["thinking"])
            case "input_json_delta":
                block.pieces.append(delta["partial_json"])
            case "signature_delta":
                block.signature.append(delta["signature"])

    def _read_ending(self, usage: JsonObject | None, reason: str | None) -> None:
        self._note_usage(usage)
        if usage and usage.get("input_tokens") == 0 and count(usage, "cache_read_input_tokens"):
            self._usage["input_tokens"] = 0  # here a zero is a correction: all of it was cached
        if reason in _FAILURES:
            raise ModelError(_FAILURES[reason], f"the reply ended with the reason {reason!r}")
        if reason:
            self.complete = True
            self.stop = _STOPS.get(reason, "end")

    def _parts(self) -> Iterator[ReplyPart]:
        for block in self._blocks:
            start, text = block.start, joined(block.pieces)
            match start["type"]:
                case "text":
                    yield Text(text)
                case "thinking":
                    yield Reasoning(
                        text, {"signature": joined(block.signature or [start.get("signature") or ""])}
                    )
                case "redacted_thinking":
                    yield Reasoning("", storable(start))
                case "tool_use":
                    arguments, last = text or start.get("input") or "", block is self._blocks[-1]
                    yield self._call(start.get("id"), start.get("name"), arguments, {}, last=last)
                case _:
                    streamed = {"input": read_arguments(text, cut=False)[0]} if text else {}
                    yield Opaque(storable(start) | streamed)
