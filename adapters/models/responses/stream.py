"""Responses streams. Deltas are for subscribers; a finished item is the authority on its content."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from typing import Any, TypedDict

import msgspec
from msgspec import Struct, field

from adapters.models.classify import classify
from adapters.models.reader import Channel, Reader, joined, present
from adapters.models.tokens import Tokens, openai_tokens
from adapters.models.wire_json import loads, storable
from ports.messages import Opaque, Reasoning, ReplyPart, Text
from ports.model import OnDelta
from ports.values import JsonObject

_DELTAS: dict[str, tuple[str, Channel | None]] = {
    "response.output_text.delta": ("message", "text"),
    "response.refusal.delta": ("message", "text"),
    "response.reasoning_summary_text.delta": ("reasoning", "reasoning"),
    "response.reasoning_text.delta": ("reasoning", "reasoning"),
    "response.function_call_arguments.delta": ("function_call", None),
}
_CHANNELS: dict[str, Channel] = {"message": "text", "reasoning": "reasoning"}
_ENDINGS = ("response.completed", "response.incomplete", "response.failed")


class _Response(TypedDict, total=False):
    status: Any
    usage: Any
    output: Any
    error: Any
    incomplete_details: Any


class _Event(TypedDict, total=False):
    """What is read of an event. Three events of each reply also repeat the request's tools."""

    type: Any
    delta: Any
    output_index: Any
    item_id: Any
    item: Any
    response: _Response
    error: None


_decode_needed = msgspec.json.Decoder(_Event).decode


class _Output(Struct):
    item: JsonObject
    index: int | None = None
    id: str | None = None
    pieces: list[str] = field(default_factory=list)
    done: bool = False

    def may_go_on_as(self, index: int | None, item_id: str | None) -> bool:
        labels = ((self.index, index), (self.id, item_id))
        return not self.done and all(None in pair or pair[0] == pair[1] for pair in labels)


class ResponsesReader(Reader):
    def __init__(self, tool_names: Mapping[str, str], on_delta: OnDelta) -> None:
        super().__init__(tool_names, on_delta)
        self._outputs: list[_Output] = []
        self._by_key: dict[int | str | None, _Output] = {}

    def tokens(self) -> Tokens:
        return openai_tokens(self._usage, "input_tokens", "output_tokens")

    @staticmethod
    def _decode(data: bytes | str) -> Any:
        """An error is decoded whole, as is whatever has an unusual shape."""
        try:
            event = _decode_needed(data)
        except (msgspec.DecodeError, UnicodeError):
            return loads(data)
        return loads(data) if event.get("type") == "error" else event

    def _read(self, event: JsonObject) -> None:
        kind = event.get("type", "")
        if delta := _DELTAS.get(kind):
            item_type, channel = delta
            output = self._output(event.get("output_index"), event.get("item_id"), item_type)
            if channel:
                self._say(channel, output.pieces, event["delta"])
            else:
                output.pieces.append(event["delta"])
        elif kind in ("response.output_item.added", "response.output_item.done"):
            item = event["item"]
            output = self._output(event.get("output_index"), _item_id(item), item["type"])
            output.item = item
            if kind.endswith("done"):
                self._settle(output, item)
        elif kind in _ENDINGS:
            self._read_ending(kind, event.get("response") or {})
        elif kind == "error":
            raise classify(None, event)

    def _output(self, index: int | None, item_id: str | None, item_type: str) -> _Output:
        """The output that an event is about. Some servers send no index, and some no steady id."""
        output = self._by_key.get(item_id if index is None else index)
        if output is None and self._outputs and self._outputs[-1].may_go_on_as(index, item_id):
            output = self._outputs[-1]
        if (
            output is None
            or output.item["type"] != item_type
            or (output.done and _item_id(output.item) != item_id)
        ):
            output = self._open(item_type)
        if output.index is None and index is not None:
            output.index, self._by_key[index] = index, output
        if output.id is None and item_id is not None:
            output.id, self._by_key[item_id] = item_id, output
        return output

    def _open(self, item_type: str) -> _Output:
        self._outputs.append(_Output({"type": item_type}))
        return self._outputs[-1]

    def _settle(self, output: _Output, item: JsonObject) -> None:
        output.item, output.done = item, True
        if not output.pieces and (channel := _CHANNELS.get(item["type"])):
            self._say(channel, output.pieces, _text_of(item))

    def _read_ending(self, kind: str, response: JsonObject) -> None:
        self._note_usage(response.get("usage"))
        if kind == "response.failed" or response.get("status") == "failed":
            raise classify(None, response.get("error") or "the response failed")
        self.complete = self.ended = True
        if kind == "response.incomplete" or response.get("status") == "incomplete":
            reason = (response.get("incomplete_details") or {}).get("reason")
            self.stop = "refusal" if reason == "content_filter" else "length"
        self._read_final_items(response.get("output") or [])

    def _read_final_items(self, items: list[JsonObject]) -> None:
        """Take what the stream left out. Items pair up by type and order, since ids may have changed."""
        streamed: defaultdict[str, deque[_Output]] = defaultdict(deque)
        for output in self._outputs:
            streamed[output.item["type"]].append(output)
        # More text could repeat what was streamed, and late reasoning would be out of its place.
        closed = {"reasoning", *streamed.keys() - {"function_call"}} if streamed else set()
        for item in items:
            if peers := streamed[item["type"]]:
                if not (output := peers.popleft()).done:
                    self._settle(output, item)
            elif item["type"] not in closed:
                self._settle(self._open(item["type"]), item)

    def _parts(self) -> Iterator[ReplyPart]:
        for output in self._outputs:
            item, streamed = output.item, joined(output.pieces)
            if item["type"] == "function_call":
                stated = item.get("arguments")
                arguments = (stated or streamed) if output.done else (streamed or stated or "")
                native, last = present(item, "id", "namespace"), output is self._outputs[-1]
                yield self._call(item.get("call_id"), item.get("name"), arguments, native, last=last)
            elif item["type"] == "message":
                if any(block.get("type") == "refusal" for block in item.get("content") or ()):
                    self.stop = "refusal"
                text = _text_of(item) if output.done else ""
                yield Text(text or streamed, storable(present(item, "id", "phase")) or None)
            elif item["type"] == "reasoning":
                kept = {
                    "summary": [],
                    **present(item, "type", "id", "summary", "content", "encrypted_content"),
                }
                # Before the item is done, its encrypted content may be only a part.
                yield Reasoning(streamed, storable(kept) if output.done else None)
            elif output.done:
                yield Opaque(storable(item))


def _item_id(item: JsonObject) -> str | None:
    return item.get("id") or item.get("call_id")


def _text_of(item: JsonObject) -> str:
    blocks = item.get("summary") or item.get("content") or ()
    return joined(block.get("text") or block.get("refusal") or "" for block in blocks)
