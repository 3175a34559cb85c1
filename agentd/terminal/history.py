"""What the user has typed in chats, kept where only they can read it."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from prompt_toolkit.history import History

_KEPT = 1000
_LONGEST = 20_000  # characters; a larger paste is in the journal anyway


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


class PrivateHistory(History):
    """One JSON string a line. If the file cannot be used, the history lasts as long as the chat."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def load_history_strings(self) -> Iterator[str]:
        lines: list[bytes] = []
        with suppress(OSError):
            lines = self._path.read_bytes().splitlines()
            if len(lines) > 2 * _KEPT:
                self._write("wb", b"\n".join(lines[-_KEPT:]))
        for line in reversed(lines[-_KEPT:]):
            with suppress(ValueError, RecursionError):
                if isinstance(entry := json.loads(line), str):
                    yield entry

    def store_string(self, string: str) -> None:
        """As in a shell, a leading space keeps it out."""
        if not string.startswith(" ") and len(string) <= _LONGEST:
            with suppress(OSError):
                self._write("ab", json.dumps(string).encode())

    def _write(self, mode: str, lines: bytes) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self._path, mode, opener=_privately) as file:
            file.write(lines + b"\n")
