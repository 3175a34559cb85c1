"""From one run's frames to activities, usage and a verdict."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from adapters.vendors.failures import classified
from ports.activity import Activity
from ports.model import ModelError, StopReason
from ports.usage import Usage
from ports.values import JsonObject

_SESSION_ID = re.compile(r"\w[\w.:-]{0,199}", re.ASCII)  # it becomes an argument


@dataclass(frozen=True, slots=True)
class Delta:
    kind: Literal["text", "reasoning"]
    text: str


class CallEnded:
    """From a reader whose tool results do not cover every call."""


Item: TypeAlias = Activity | Delta | CallEnded


class Reader(ABC):
    marks_calls = False  # with CallEnded

    def __init__(self, before: Usage | None) -> None:
        self.before = before
        self.accumulated: Usage | None = None  # as the CLI counts it over the whole session, once it has said
        self.usage = Usage()  # of this run, so far
        self.answer: str | None = None  # set only once the CLI has said that it succeeded
        self.stop: StopReason = "end"
        self.failure: ModelError | None = None
        self.is_over = False  # it has nothing more to say, and should now exit
        self.is_hopeless = False  # it is retrying what cannot succeed
        self.unread = 1  # messages on its stdin that it has not taken up
        self._session: str | None = None

    def read(self, frame: JsonObject, *, from_diary: bool = False) -> list[Item]:
        """A frame that is unknown, or not of the known shape, means nothing."""
        try:
            return list(self._read_diary(frame) if from_diary else self._read(frame))
        except (LookupError, TypeError, ValueError, AttributeError):
            return []

    @abstractmethod
    def _read(self, frame: JsonObject) -> Iterator[Item]: ...

    def _read_diary(self, entry: JsonObject) -> Iterator[Item]:
        """Entries are in order among themselves, but not with the frames."""
        return iter(())

    def verdict(self, code: int, complaint: str) -> str | ModelError:
        """The answer, or why there is none. The exit code never makes one."""
        if self.failure:
            return self.failure
        if self.answer is not None:
            return self.answer
        message = f"it exited with code {code} and no verdict" + (f": {complaint}" if complaint else "")
        # One that gives up before it has a session would do the same again.
        return classified(message, otherwise="unavailable" if self._session or code > 128 else "bad_request")

    def _in_session(self, session: object) -> Iterator[Item]:
        if self._session is None and isinstance(session, str) and _SESSION_ID.fullmatch(session):
            self._session = session
            yield Activity("session", session)

    def _retrying(self, message: str, status: object = None) -> Iterator[Item]:
        error = classified(message, status)
        if error.kind in ("auth", "quota"):
            self.failure, self.is_hopeless = error, True
        yield Activity("rate_limit" if error.kind in ("rate_limit", "quota") else "notice", message)


def said(kind: Literal["text", "reasoning"], text: str) -> Iterator[Item]:
    """From a CLI that gives no deltas."""
    if text.strip():
        yield Delta(kind, text)
        yield Activity(kind, text)


def count(table: Any, key: str) -> int:
    value = table.get(key) if isinstance(table, dict) else None
    return value if isinstance(value, int) and 0 <= value < 2**53 else 0


def price(value: object) -> float | None:
    """CLIs say 0 when they do not know."""
    return float(value) if isinstance(value, int | float) and 0 < value < 1e9 else None


def text_of(content: Any) -> str:
    """Of a string, or of a list of content blocks."""
    if isinstance(content, list):
        return "\n".join(text_of(block.get("text")) for block in content if isinstance(block, dict))
    return content if isinstance(content, str) else ""


def since(now: Usage, before: Usage) -> Usage:
    cost = now.cost_usd
    return Usage(
        max(now.input_tokens - before.input_tokens, 0),
        max(now.cached_tokens - before.cached_tokens, 0),
        max(now.output_tokens - before.output_tokens, 0),
        max(now.reasoning_tokens - before.reasoning_tokens, 0),
        None if cost is None else max(round(cost - (before.cost_usd or 0), 12), 0),
    )
