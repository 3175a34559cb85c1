"""An entry's file: what its name says, and what its first bytes show."""

import re
import secrets
import string

from msgspec import Struct

from ports.scratchpad import Entry

OPENING_BYTES = 262  # enough to tell a media type
ID = re.compile(r"[0-9a-z]{4}")

_NAME = re.compile(rf"({ID.pattern})-(0|[1-9]\d{{0,17}})-(\w{{1,64}})\.(txt|dat)", re.ASCII)
# With any creator, a person's todo-list.txt would be an entry, and be evicted.
_LEGACY_NAME = re.compile(rf"({ID.pattern})-(create_scratchpad|run_command|cli)\.txt")


class Name(Struct, frozen=True):
    file: str
    id: str
    lines: int | None  # a legacy name does not say
    creator: str
    is_binary: bool


def parse_name(file: str) -> Name | None:
    if found := _NAME.fullmatch(file):
        return Name(file, found[1], int(found[2]), found[3], found[4] == "dat")
    if found := _LEGACY_NAME.fullmatch(file):
        return Name(file, found[1], None, found[2], False)
    return None


def file_name(entry: Entry) -> str:
    return f"{entry.id}-{entry.lines}-{entry.created_by}.{'dat' if entry.is_binary else 'txt'}"


def random_id() -> str:
    return "".join(secrets.choice(string.digits + string.ascii_lowercase) for _ in range(4))


def clean_creator(creator: str) -> str:
    return re.sub(r"\W", "_", creator[:64], flags=re.ASCII) or "tool"


def is_binary(opening: bytes) -> bool:
    return any(byte <= 8 for byte in opening[:24]) or opening.startswith(b"%PDF-")


def mime_type(opening: bytes) -> str:
    """Of binary data."""
    import filetype

    return str(filetype.guess_mime(opening[:OPENING_BYTES]) or "application/octet-stream")


class Tally:
    """Measures an entry as its bytes go by."""

    def __init__(self) -> None:
        self.size = self._breaks = 0
        self._opening = b""
        self._in_line = False

    def add(self, chunk: bytes) -> None:
        if chunk:
            self.size += len(chunk)
            self._breaks += chunk.count(b"\n")
            self._opening += chunk[: OPENING_BYTES - len(self._opening)]
            self._in_line = not chunk.endswith(b"\n")

    @property
    def lines(self) -> int:
        return self._breaks + self._in_line

    def entry(self, entry_id: str, creator: str) -> Entry:
        if is_binary(self._opening):
            return Entry(entry_id, self.size, 0, clean_creator(creator), True, mime_type(self._opening))
        return Entry(entry_id, self.size, self.lines, clean_creator(creator))
