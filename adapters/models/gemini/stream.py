"""generateContent streams. Text comes in pieces, and calls come whole."""

from collections.abc import Iterator, Mapping

from adapters.models.reader import Reader, joined, present
from adapters.models.tokens import Tokens, count
from adapters.models.wire_json import storable
from ports.messages import Opaque, Reasoning, ReplyPart, Text
from ports.model import ModelError, ModelErrorKind, OnDelta, StopReason
from ports.values import JsonObject

_BLOCKED = (
    *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR"),
    *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "ESCALATION", "PUP_LIMITED_DISABLED"),
)
_STOPS: dict[str, StopReason] = {
    "STOP": "end",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",
    **dict.fromkeys(_BLOCKED, "refusal"),
}
_FAILURES: dict[str, ModelErrorKind] = {
    "MALFORMED_FUNCTION_CALL": "bad_generation",
    "MALFORMED_RESPONSE": "bad_generation",
    "UNEXPECTED_TOOL_CALL": "bad_generation",
    "TOO_MANY_TOOL_CALLS": "bad_generation",
    "MISSING_THOUGHT_SIGNATURE": "stale_signature",
}


class GeminiReader(Reader):
    def __init__(self, tool_names: Mapping[str, str], on_delta: OnDelta) -> None:
        super().__init__(tool_names, on_delta)
        self._received: list[tuple[JsonObject, list[str]]] = []  # each part, with its text if it has any
        self._open_thought: bool | None = None  # whether the text that may be continued is a thought

    def tokens(self) -> Tokens:
        thoughts = count(self._usage, "thoughtsTokenCount")
        return Tokens(
            input=count(self._usage, "promptTokenCount"),
            output=count(self._usage, "candidatesTokenCount") + thoughts,
            cache_read=count(self._usage, "cachedContentTokenCount"),
            reasoning=thoughts,
        )

    def _read(self, event: JsonObject) -> None:
        self._note_usage(event.get("usageMetadata"))
        candidates = event.get("candidates")
        if not candidates:
            if reason := (event.get("promptFeedback") or {}).get("blockReason"):
                raise ModelError("refusal", f"the provider blocked the prompt ({reason})")
            return
        candidate = candidates[0]
        for part in (candidate.get("content") or {}).get("parts") or ():
            self._read_part(part)
        reason = candidate.get("finishReason")
        if reason in _STOPS:
            self.complete = True
            self.stop = _STOPS[reason]
        elif reason and reason != "FINISH_REASON_UNSPECIFIED":
            detail = candidate.get("finishMessage") or ""
            raise ModelError(_FAILURES.get(reason, "unavailable"), f"the reply ended with {reason}. {detail}")

    def _read_part(self, part: JsonObject) -> None:
        text, signed = part.get("text"), "thoughtSignature" in part
        if "functionCall" in part or (text is None and part.keys() - {"thoughtSignature", "thought"}):
            self._received.append((part, []))
            self._open_thought = None
        elif text or signed:
            # A signature must go back on its own part, so signed text is never merged with its neighbours.
            thought = bool(part.get("thought"))
            if signed or thought is not self._open_thought:
                self._received.append((part, []))
            self._open_thought = None if signed else thought
            self._say("reasoning" if thought else "text", self._received[-1][1], text or "")

    def _parts(self) -> Iterator[ReplyPart]:
        for part, pieces in self._received:
            native = storable(present(part, "thoughtSignature"))
            if "functionCall" in part:
                call = part["functionCall"]
                yield self._call(call.get("id"), call.get("name"), call.get("args"), native, last=False)
            elif pieces:
                yield (Reasoning if part.get("thought") else Text)(joined(pieces), native or None)
            else:
                yield Opaque(storable(part))
