"""From a search engine's output, `path NUL line:text LF`, to a bounded report."""

import os

from adapters.common.paths import display

MAX_MATCHES = 200
MAX_CHARACTERS = 30_000
MAX_LINE_CHARACTERS = 400
MAX_COUNTED = 5000  # matches left out, after which the search stops
_FIELD_BYTES = 8192  # more than any path, and more than is shown of any line


class MatchReport:
    def __init__(self, root: str) -> None:
        self._root = root
        self._rows: list[str] = []
        self._characters = 0
        self._left_out = 0

    @property
    def full(self) -> bool:
        return self._left_out >= MAX_COUNTED

    def add(self, path: bytes, match: bytes) -> None:
        if len(self._rows) >= MAX_MATCHES or self._characters >= MAX_CHARACTERS:
            self._left_out += 1
            return
        number, _, text = match.decode(errors="replace").removesuffix("\r").partition(":")
        if len(text) > MAX_LINE_CHARACTERS:
            text = text[:MAX_LINE_CHARACTERS] + " [line cut]"
        self._rows.append(f"{display(os.fsdecode(path), self._root)}:{number}:{text}")
        self._characters += len(self._rows[-1]) + 1

    def lines(self) -> list[str]:
        if not self._left_out:
            return list(self._rows)
        count = f"At least {MAX_COUNTED}" if self.full else self._left_out
        return [*self._rows, f"[{count} more not shown. Narrow the search with pattern, path or glob.]"]


class MatchParser:
    """A path may hold an LF and a line may hold a NUL, so the two fields are read in turn."""

    def __init__(self, report: MatchReport) -> None:
        self._report = report
        self._path: bytes | None = None
        self._field = b""

    def feed(self, chunk: bytes) -> None:
        position = 0
        while (end := chunk.find(b"\0" if self._path is None else b"\n", position)) >= 0:
            field, self._field = (self._field + chunk[position:end])[:_FIELD_BYTES], b""
            if self._path is None:
                self._path = field
            else:
                self._report.add(self._path, field)
                self._path = None
            position = end + 1
        self._field = (self._field + chunk[position:])[:_FIELD_BYTES]

    def unparsed(self) -> str:
        """An engine's error message has no NUL, so it ends up here."""
        return self._field.decode(errors="replace").strip()[:1000]
