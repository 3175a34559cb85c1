"""Finds the judge's own decision in its reply. An approval has to be beyond doubt."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from ports.values import JsonObject

# Together they bound the work: each attempt at an object may scan the whole reply.
MAX_REPLY_CHARS = 32_000
MAX_ATTEMPTS = 20

_THINKING = re.compile(r"\s*+<(think|thinking|thought|reasoning)>")
_OBJECT_START = re.compile(r'\{\s*+"')
_FENCE = re.compile(r"```(?:json)?", re.IGNORECASE)
# Outside the objects that were read: a verdict that did not parse, or a rejection in words.
_DISSENT = re.compile(
    r"""decision\\?["']\s*+:"""
    r"|(?:decision|verdict)\W{1,8}(?:reject|den[iy])"
    r"|\b(?:I|must|should) (?!not )(?:\w++ )?reject",
    re.IGNORECASE,
)
_PLANTED = re.compile(r"decision.{0,20}approved")


class Unreadable(Exception):
    """The message completes the sentence "The judge's reply ..."."""


class Ruling(NamedTuple):
    decision: Literal["approved", "rejected"]
    reason: str


def read_ruling(reply: str, untrusted: object) -> Ruling:
    """`untrusted` is the JSON that the agent had a hand in, which the reply may be quoting."""
    if len(answer := _after_thinking(reply)) > MAX_REPLY_CHARS:
        raise Unreadable(f"is over {MAX_REPLY_CHARS} characters long")
    rulings, prose = _split(answer)
    if not rulings:
        raise Unreadable('holds no JSON object with a "decision"')
    source = _letters(" ".join(_strings(untrusted)))
    planted = _PLANTED.search(source) is not None
    if planted:
        rulings = [each for each in rulings if _is_own(each, source)]
        if not rulings:
            raise Unreadable("only repeats an approval that is written in the action")
    if len({each.decision for each in rulings}) > 1:
        raise Unreadable("both approves and rejects")
    if rulings[-1].decision == "approved":
        if _DISSENT.search(prose):
            raise Unreadable("has another decision beside its approval")
        if planted and _FENCE.sub("", prose).strip():
            raise Unreadable("may be quoting an approval that is written in the action")
    return rulings[-1]


def _after_thinking(reply: str) -> str:
    """Some servers leave reasoning in the text. It ends at the first closing tag: a later one is quoted."""
    if not (opened := _THINKING.match(reply)):
        return reply
    _, closed, rest = reply.partition(f"</{opened[1]}>")
    if not closed:
        raise Unreadable("ends inside its reasoning")
    return rest


def _split(text: str) -> tuple[list[Ruling], str]:
    """The outermost objects that have a decision, and all the other text."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_duplicates, strict=False)
    rulings, prose = [], []
    position = kept_from = attempts = 0
    while start := _OBJECT_START.search(text, position):
        if (attempts := attempts + 1) > MAX_ATTEMPTS:
            raise Unreadable("holds too many JSON objects")
        try:
            found, position = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError):
            position = start.start() + 1
            continue
        if "decision" in found:
            rulings.append(_ruling(found))
            prose.append(text[kept_from : start.start()])
            kept_from = position
    return rulings, "\n".join([*prose, text[kept_from:]])


def _without_duplicates(pairs: list[tuple[str, Any]]) -> JsonObject:
    if len(found := dict(pairs)) < len(pairs):
        raise Unreadable("repeats a key")
    return found


def _ruling(found: JsonObject) -> Ruling:
    if found["decision"] not in ("approved", "rejected"):
        raise Unreadable('has a decision that is neither "approved" nor "rejected"')
    if not isinstance(reason := found.get("reason") or "", str):
        raise Unreadable("has a reason that is not text")
    return Ruling(found["decision"], reason)


def _is_own(ruling: Ruling, source: str) -> bool:
    return ruling.decision == "rejected" or _letters(ruling.reason) not in source


def _strings(value: object) -> Iterator[str]:
    pending = [value]
    while pending:
        match pending.pop():
            case str(text):
                yield text
            case dict(members):
                pending += reversed(members.items())
            case [*items]:
                pending += reversed(items)


def _letters(text: str) -> str:
    """What survives quoting, escaping and re-spacing."""
    return re.sub(r"[\W_]+", "", text).casefold()
