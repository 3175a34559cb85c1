"""What reading a streamed reply involves in every dialect."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

from adapters.models.arguments import read_arguments
from adapters.models.classify import classify, decode_error
from adapters.models.sse import Framer
from adapters.models.tokens import Tokens
from adapters.models.wire_json import loads, storable
from ports.messages import ReplyPart, Text, ToolCall
from ports.model import ModelError, OnDelta, StopReason
from ports.values import JsonObject, new_id, well_formed

Channel: TypeAlias = Literal["text", "reasoning"]

MAX_TEXT_CHARACTERS = 8_000_000

# What reading an event raises when it does not have its dialect's shape.
_MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


class Reader(ABC):
    """Bytes in, deltas and reply parts out, with no I/O. Its ModelErrors name only the cause."""

    def __init__(self, tool_names: Mapping[str, str], on_delta: OnDelta) -> None:
        self.complete = False  # the reply is whole, though usage or an error may follow
        self.ended = False  # nothing more is expected
        self.events = 0
        self.thought_field: str | None = None  # where a compatible server puts reasoning, if not as usual
        self.stop: StopReason = "end"
        self._usage: JsonObject = {}
        self._tool_names = tool_names
        self._on_delta = on_delta
        self._framer = Framer()
        self._characters = 0
        self._deltas: list[tuple[Channel, list[str]]] = []  # what arrives together is passed on as one
        self._half_pairs: dict[Channel, str] = {}

    _decode = staticmethod(loads)

    @abstractmethod
    def _read(self, event: JsonObject) -> None: ...

    @abstractmethod
    def _parts(self) -> Iterable[ReplyPart]: ...

    @abstractmethod
    def tokens(self) -> Tokens:
        """What the provider has reported so far."""

    def feed(self, chunk: bytes) -> None:
        self._read_all(self._framer.feed(chunk))

    def finish(self) -> tuple[ReplyPart, ...]:
        """Call once no more bytes will come."""
        self._read_all([data for data in self._framer.close() if _is_whole(data)])
        self._check_ending()
        for channel in self._half_pairs:
            self._on_delta(channel, "\ufffd")
        try:
            parts = tuple(self._parts())
        except _MISSHAPEN as problem:
            raise ModelError("unavailable", f"the reply could not be read ({problem})") from None
        if self.stop == "refusal":
            parts = tuple(part for part in parts if not isinstance(part, ToolCall))
        if any(
            isinstance(part, ToolCall) or (isinstance(part, Text) and part.text.strip()) for part in parts
        ):
            return parts
        if self.stop == "refusal":
            raise ModelError("refusal", "the provider blocked the reply")
        if self.stop == "length":
            raise ModelError(
                "empty_reply",
                "the output limit came before any answer; raise max_output_tokens or lower the effort",
            )
        raise ModelError("empty_reply", "the reply had neither text nor a tool call")

    def _read_all(self, events: list[bytes]) -> None:
        self.events += len(events)
        try:
            for data in events:
                if len(data) < 12 and data.strip() in (b"[DONE]", b""):
                    if data.strip():
                        self._done()
                    continue
                event = self._decode(data)
                self._read(event)
                if event.get("error"):
                    raise classify(None, event)
        except RecursionError:
            raise ModelError("bad_generation", "the reply holds JSON that is nested too deeply") from None
        except _MISSHAPEN:
            text = data.decode(errors="replace")
            raise ModelError(
                "unavailable", f"the stream held an event that could not be read: {text}"
            ) from None
        finally:
            # Delivered outside the `try`, so that a subscriber's bug is not blamed on the provider.
            for channel, pieces in self._deltas:
                self._on_delta(channel, "".join(pieces))
            self._deltas.clear()
        if self._framer.failure is not None:
            raise classify(None, decode_error(self._framer.failure))

    def _done(self) -> None:
        """`[DONE]` arrived. Only in Chat does that alone show the reply to be whole."""
        self.ended = True

    def raise_stray_error(self) -> None:
        """Gemini and some gateways write an error as bare JSON, outside any event."""
        stray = decode_error(bytes(self._framer.stray))
        if isinstance(stray, dict) and (stray.get("error") or stray.get("object") == "error"):
            raise classify(None, stray)

    def _check_ending(self) -> None:
        self.raise_stray_error()
        if self.complete:
            return
        start = self._framer.stray.removeprefix(b"\xef\xbb\xbf").strip()
        if not self.events and not any(field.startswith(start) for field in (b"data:", b"event:")):
            raise ModelError(
                "bad_request",
                "the answer is not an event stream; check the provider's base_url and api. "
                f"It began: {start.decode(errors='replace')}",
            )
        raise ModelError("unavailable", "the stream ended before the reply was complete")

    def _say(self, channel: Channel, pieces: list[str], text: str) -> None:
        """Keep a piece of text and pass it on, holding back the first half of a split surrogate pair."""
        pieces.append(text)
        self._characters += len(text)
        if self._characters > MAX_TEXT_CHARACTERS:
            raise ModelError("unavailable", f"the reply grew past {MAX_TEXT_CHARACTERS:,} characters")
        if self._half_pairs or not text.isascii():
            text = self._half_pairs.pop(channel, "") + text
            if "\ud800" <= text[-1:] <= "\udbff":
                text, self._half_pairs[channel] = text[:-1], text[-1]
            text = well_formed(text)
        if text and self._deltas and self._deltas[-1][0] == channel:
            self._deltas[-1][1].append(text)
        elif text:
            self._deltas.append((channel, [text]))

    def _note_usage(self, usage: Any) -> None:
        """Later reports replace earlier ones, figure by figure: the last may leave some out."""
        if isinstance(usage, dict):
            self._usage.update((key, value) for key, value in usage.items() if value)

    def _call(self, wire_id: Any, name: Any, raw: Any, native: JsonObject, *, last: bool) -> ToolCall:
        arguments, malformed = read_arguments(raw, cut=last and self.stop == "length")
        name = well_formed(name or "")
        if not name:
            arguments, malformed = {}, "The call names no tool."
        return ToolCall(
            id=new_id("call"),
            name=self._tool_names.get(name, name),
            arguments=arguments,
            wire_id=well_formed(str(wire_id or "")),
            malformed=malformed,
            native=storable(native) or None,
        )


def joined(pieces: Iterable[str]) -> str:
    return well_formed("".join(pieces))


def present(source: JsonObject, *keys: str) -> JsonObject:
    return {key: source[key] for key in keys if source.get(key)}


def _is_whole(data: bytes) -> bool:
    return data.strip() == b"[DONE]" or isinstance(decode_error(data), dict)
