"""Follows the JSON lines that a CLI appends to a file in its home, for what its stream leaves out."""

import itertools
from contextlib import suppress
from pathlib import Path

from adapters.vendors.home import Folders
from adapters.vendors.output import parse_object
from ports.values import JsonObject

_MOST_BYTES = 8 << 20  # at a time. A longer line is skipped
_MOST_FILES = 256


class Diary:
    """Everything here blocks."""

    def __init__(self, folders: Folders, pattern: str) -> None:
        """What the files hold already is from earlier runs."""
        self._folders, self._pattern = folders, pattern
        self._read = self._sizes()

    def news(self) -> list[JsonObject]:
        lines: list[bytes] = []
        for path, size in self._sizes().items():
            if size > (start := self._read.get(path, 0)):
                data = self._folders.read(path, _MOST_BYTES, start)
                whole = data.rfind(b"\n") + 1
                self._read[path] = start + (whole or (len(data) if len(data) == _MOST_BYTES else 0))
                lines += data[:whole].splitlines()
        return [entry for entry in map(parse_object, lines) if entry]

    def _sizes(self) -> dict[Path, int]:
        sizes = {}
        with suppress(OSError):
            for path in itertools.islice(self._folders.home.glob(self._pattern), _MOST_FILES):
                sizes[path] = path.lstat().st_size
        return sizes
