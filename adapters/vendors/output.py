"""From a CLI's bytes to items that are safe to store."""

import json
import re
from collections.abc import Iterable, Iterator

from adapters.vendors.reader import CallEnded, Delta, Item, Reader
from ports.activity import Activity
from ports.masks import Masker
from ports.values import JsonObject, well_formed

LONGEST_LINE = 32 << 20
_LONGEST_TEXT = 16_000  # characters, of what is only reported
_MOST_STRAY_LINES = 200
_COMPLAINT_BYTES = 8000
_ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))"
_ESCAPES = re.compile(_ESCAPE)
_NOT_CAUSES = re.compile(r"\s+at |\s*$|WARNING: proceeding|Reading prompt from")


class Output:
    def __init__(self, reader: Reader, secrets: Iterable[str] = ()) -> None:
        self._reader = reader
        self._masker = Masker[str]({})
        self.hide(secrets)
        self._line = bytearray()
        self._too_long = False
        self._stray_lines = 0
        self._errors = b""

    def hide(self, secrets: Iterable[str]) -> None:
        added = {secret: "[hidden]" for secret in secrets if len(secret) >= 8}
        self._masker = Masker(self._masker.masks | added)

    def feed_diary(self, entries: Iterable[JsonObject]) -> Iterator[Item]:
        for entry in entries:
            yield from map(self._storable, self._reader.read(entry, from_diary=True))

    def feed(self, chunk: bytes) -> Iterator[Item]:
        *ended, rest = chunk.split(b"\n")
        for piece in ended:
            self._extend(piece)
            yield from self.end_line()
        self._extend(rest)

    def end_line(self) -> Iterator[Item]:
        line, too_long = self._line.decode(errors="replace").lstrip("\ufeff"), self._too_long
        self._line, self._too_long = bytearray(), False
        if too_long:
            yield Activity("notice", f"skipped a line of output of over {LONGEST_LINE >> 20} MiB")
        elif (frame := parse_object(_ESCAPES.sub("", line) if "\x1b" in line else line)) is not None:
            yield from map(self._storable, self._reader.read(frame))
        elif line.strip() and self._stray_lines < _MOST_STRAY_LINES:
            self._stray_lines += 1
            yield self._storable(Activity("terminal", line.rstrip("\r")))

    def feed_errors(self, chunk: bytes) -> None:
        self._errors = (self._errors + chunk)[-_COMPLAINT_BYTES:]

    @property
    def complaint(self) -> str:
        """The last of its stderr, less stack traces."""
        lines = _ESCAPES.sub("", self.clean(self._errors.decode(errors="replace"))).splitlines()
        return " ".join([line.strip() for line in lines if not _NOT_CAUSES.match(line)][-6:])[-1000:]

    def clean(self, text: str) -> str:
        return well_formed(self._masker(text))

    def _extend(self, piece: bytes) -> None:
        self._too_long = self._too_long or len(self._line) + len(piece) > LONGEST_LINE
        if self._too_long:
            self._line.clear()
        else:
            self._line += piece

    def _storable(self, item: Item) -> Item:
        if isinstance(item, CallEnded):
            return item
        if isinstance(item, Delta):
            return Delta(item.kind, self.clean(str(item.text)))
        text = self.clean(str(item.text))
        if len(text) > _LONGEST_TEXT and (item.kind != "text" or item.subagent):
            text = f"{text[:_LONGEST_TEXT]}\n[and {len(text) - _LONGEST_TEXT:,} more characters]"
        arguments = None
        if isinstance(item.arguments, dict):
            encoded = self.clean(json.dumps(item.arguments, ensure_ascii=False))
            short = len(encoded) <= _LONGEST_TEXT
            arguments = parse_object(encoded) if short else {"beginning": encoded[:_LONGEST_TEXT]}
        call_id, tool, subagent = (
            None if name is None else well_formed(str(name)[:200])
            for name in (item.call_id, item.tool, item.subagent)
        )
        return Activity(item.kind, text, call_id, tool, arguments, bool(item.is_error), subagent)


def parse_object(text: str | bytes) -> JsonObject | None:
    try:
        value = json.loads(text, parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
