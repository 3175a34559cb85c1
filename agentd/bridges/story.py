"""A turn's events and deltas as a person would follow them, whether the model is ours or a CLI."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from agentd.bridges.wording import Piece, Wording
from agentd.client._wire import Json

_KINDS = ("reasoning", "text")
_ALLOWED = "Allowed. Its result goes to the agent that asked."
_REMEMBERED = 1 << 20  # characters of what a CLI has said in this step


@dataclass(frozen=True, slots=True)
class Step:
    number: int


@dataclass(frozen=True, slots=True)
class Words:
    kind: str  # text or reasoning
    message_id: str
    text: str
    replaces: str | None = None  # an earlier message, which was wrong
    gap: str = ""  # if all that it lacked was this


@dataclass(frozen=True, slots=True)
class WordsEnd:
    kind: str


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: Json
    is_running: bool = False


@dataclass(frozen=True, slots=True)
class CallEnd:
    call: Call
    text: str
    is_error: bool


@dataclass(frozen=True, slots=True)
class Notice:
    text: str
    in_passing: bool = False  # it can come in the middle of a message, and matters only for the moment


Beat: TypeAlias = Step | Words | WordsEnd | Call | CallEnd | Notice


class Story:
    def __init__(self, turn_id: str) -> None:
        self.open_calls: dict[str, Call] = {}  # by the id that events use
        self._turn_id = turn_id
        self._wordings = {kind: Wording() for kind in _KINDS}
        self._message_ids: dict[str, str] = {}
        self._messages = self._steps = 0
        self._replying = self._joined_late = False
        self._torn_after: int | None = None  # deltas that follow this event were not heard from their start
        self._reported = self._last_text = ""

    def joined_late(self) -> None:
        self._joined_late = True

    def hear(self, item: Json) -> Iterator[Beat]:
        if item["type"] == "delta":
            yield from self._delta(item)
            return
        data = item["data"]
        match item["type"]:
            case "model.replied":
                yield from self._replied(data)
            case "model.reported":
                yield from self._activity(data["activity"], item["seq"])
            case "model.interrupted" if not self._reported:
                yield from self._settle("text", data["text"])
            case "model.failed" | "turn.resumed":
                for wording in self._wordings.values():
                    wording.start_again()
                if data.get("next", "give_up") != "give_up":
                    yield Notice(f"{data['message']} ({data['next']})", in_passing=True)
            case "plan.proposed":
                yield self._call(data["call_id"], Call(data["call_id"], "plan", {"plan": self._last_text}))
            case "tool.finished":
                result = data["result"]
                yield from self._end(result["call_id"], result["text"], result["is_error"])
            case "child.asked":  # an approval names its call, so that must have been told
                asked = data["request"]
                call = Call(asked["call_id"], asked["tool"], asked["arguments"])
                yield self._call(asked["approval_id"], call)
            case "child.answered":
                allowed = as_own(item)["data"]["decision"] == "allow"
                yield from self._end(data["approval_id"], _ALLOWED if allowed else "Not run.", not allowed)
            case "turn.accepted":
                yield from map(Notice, data["settings"]["bounds"].get("notices", ()))
            case "turn.warned":
                yield Notice(data["text"])
            case "answer.refused":
                yield Notice(f"Sent back by {data['source']}: {data['feedback']}")
            case "history.compacted":
                yield Notice("The conversation was compacted.", in_passing=True)

    def _delta(self, delta: Json) -> Iterator[Beat]:
        if delta["kind"] == "output":
            return
        if self._joined_late:
            self._joined_late, self._torn_after = False, delta["after"]
        if delta["after"] != self._torn_after:
            yield from self._step()
            yield from self._tell(delta["kind"], self._wordings[delta["kind"]].hear(delta["text"]))

    def _replied(self, data: Json) -> Iterator[Beat]:
        yield from self._step()
        parts = data["message"]["parts"]
        said = {kind: "".join(part["text"] for part in parts if part["type"] == kind) for kind in _KINDS}
        # A CLI's reply repeats what it has reported on the way.
        is_repeat = self._reported and _squeezed(said["text"]) in self._reported
        for kind in _KINDS:
            yield from self._settle(kind, None if is_repeat else said[kind])
        self._last_text = said["text"]
        self._replying, self._reported = False, ""
        for part in parts:
            if part["type"] == "tool_call":
                yield self._call(part["id"], Call(part["id"], part["name"], part["arguments"]))

    def _activity(self, activity: Json, seq: int) -> Iterator[Beat]:
        kind, text, theirs = activity["kind"], activity.get("text", ""), activity.get("call_id") or ""
        yield from self._step()
        if kind in _KINDS and not activity.get("subagent"):
            yield from self._settle(kind, text)
            if kind == "text":
                self._reported = (self._reported + _squeezed(text))[-_REMEMBERED:]
        elif kind == "tool_call":  # a vendor's ids repeat from turn to turn
            name, arguments = activity.get("tool") or "tool", activity.get("arguments") or {}
            yield self._call(theirs, Call(f"{self._turn_id}-call-{seq}", name, arguments, is_running=True))
        elif kind == "tool_result":
            yield from self._end(theirs, text, activity.get("is_error", False))
        elif kind == "refusal":
            yield from self._end(theirs, text, True)
            yield Notice(f"{activity.get('tool') or 'A call'} was blocked: {text}")
        elif kind in ("rate_limit", "notice"):
            yield Notice(text, in_passing=True)

    def _step(self) -> Iterator[Beat]:
        if not self._replying:
            self._replying, self._steps = True, self._steps + 1
            yield Step(self._steps)

    def _settle(self, kind: str, whole: str | None) -> Iterator[Beat]:
        if whole is not None:
            # Providers store reasoning in other words than they stream it, or not at all.
            pieces = self._wordings[kind].settle(whole)
            yield from self._tell(kind, (piece for piece in pieces if kind == "text" or not piece.replaces))
        self._wordings[kind] = Wording()
        if self._message_ids.pop(kind, None):
            yield WordsEnd(kind)

    def _tell(self, kind: str, pieces: Iterator[Piece]) -> Iterator[Beat]:
        for piece in pieces:
            wrong = self._message_ids.pop(kind) if piece.replaces else None
            if kind not in self._message_ids:
                self._messages += 1
                self._message_ids[kind] = f"{self._turn_id}-{kind}-{self._messages}"
            yield Words(kind, self._message_ids[kind], piece.text, wrong, piece.gap)

    def _call(self, key: str, call: Call) -> Call:
        self.open_calls[key] = call
        return call

    def _end(self, key: str, text: str, is_error: bool) -> Iterator[Beat]:
        if call := self.open_calls.pop(key, None):  # a steer can join after the reply that made it
            yield CallEnd(call, text, is_error)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def as_own(item: Json) -> Json:
    """A descendant's approval as if it were the turn's, since it goes to the same person."""
    data = item.get("data", {})
    if item["type"] == "child.asked":
        return {**item, "type": "approval.requested", "data": {**data["request"], "label": data["label"]}}
    if item["type"] == "child.answered":
        unanswered = {"approval_id": data["approval_id"], "decision": "deny", "lapsed": True}
        return {**item, "type": "approval.decided", "data": data["decision"] or unanswered}
    return item
