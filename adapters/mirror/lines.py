"""The file's bytes as turns, one JSON object each. A bad line costs only itself."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec
from msgspec import Struct, field

from ports.text import wide_encoding
from ports.values import JsonObject, is_deeper_than, well_formed

_ROLES = {"model": "model", "assistant": "model", "user": "user", "function": "user", "tool": "user"}
_MAX_DEPTH = 80  # leaves room for the envelopes of the journal and of a request
_TURN_START = re.compile(rb'\{\s*"(?:role|parts)"\s*:')
_MOST_SPLITS = 16


class Line(Struct, frozen=True):
    content: JsonObject
    raw: bytes
    number: int = 0

    @property
    def from_model(self) -> bool:
        return _role(self.content) == "model"

    @property
    def parts(self) -> list[JsonObject]:
        return self.content.get("parts") or []

    def with_parts(self, parts: list[JsonObject]) -> "Line":
        if parts == self.parts:
            return self
        content = {**self.content, "parts": parts}
        return Line(content, msgspec.json.encode(content), self.number)


class Faults(Struct):
    notes: list[tuple[int, str]] = field(default_factory=list)  # each with its line's number
    rejected: list[bytes] = field(default_factory=list)  # what a rewrite would drop

    def add(self, number: int, note: str, rejected: bytes = b"") -> None:
        self.notes.append((number, note))
        if rejected:
            self.rejected.append(rejected)


def new_line(role: str, parts: list[JsonObject]) -> Line:
    content = {"role": role, "parts": parts}
    return Line(content, msgspec.json.encode(content))


def joined(lines: Iterable[Line]) -> bytes:
    return b"".join(piece for line in lines for piece in (line.raw, b"\n"))


def read_lines(data: bytes, faults: Faults) -> Iterator[Line]:
    if encoding := wide_encoding(data):
        data = data.decode(encoding, errors="replace").encode()
    for number, raw in enumerate(data.splitlines(), 1):
        raw = raw.removeprefix(codecs.BOM_UTF8)
        if (content := _turn(raw)) is not None:
            yield Line(content, raw, number)
        elif raw.strip():
            yield from _salvaged(raw, number, faults)


def _salvaged(raw: bytes, number: int, faults: Faults) -> Iterator[Line]:
    """Appending after a torn line, or one with no newline, leaves whole turns at the end of it."""
    found: list[Line] = []
    end = len(raw)
    for start in reversed([match.start() for match in islice(_TURN_START.finditer(raw), _MOST_SPLITS)]):
        if (content := _turn(raw[start:end])) is not None:
            found.append(Line(content, raw[start:end], number))
            end = start
    if raw[:end].strip():
        what = "the start of this line" if found else "this line"
        faults.add(number, f"{what} is not a turn in UTF-8 JSON, and was skipped", raw[:end])
    yield from reversed(found)


def _turn(raw: bytes) -> JsonObject | None:
    try:
        try:
            content = msgspec.json.decode(raw)
        except msgspec.DecodeError:  # perhaps only for a lone surrogate or a raw tab
            loose = json.dumps(json.loads(raw.decode(), strict=False), ensure_ascii=False)
            content = msgspec.json.decode(well_formed(loose))
    except (ValueError, RecursionError, msgspec.DecodeError):
        return None
    if not isinstance(content, dict) or _role(content) is None or is_deeper_than(content, _MAX_DEPTH):
        return None
    parts = content.get("parts")
    if parts is None:
        return content if content.keys() - {"parts"} == {"role"} else None
    return content if isinstance(parts, list) and all(isinstance(part, dict) for part in parts) else None


def _role(content: JsonObject) -> str | None:
    return _ROLES.get(str(content.get("role") or "user").lower())
