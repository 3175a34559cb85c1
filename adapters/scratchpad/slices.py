"""Reading part of an entry, in bounded memory however long its lines are. It blocks."""

from contextlib import closing

from adapters.scratchpad.keeper import Content, Indexed, Keeper
from ports.blobs import CHUNK_BYTES
from ports.errors import UsageError
from ports.scratchpad import Piece


def read_piece(
    keeper: Keeper, entry_id: str, most_bytes: int, skip_lines: int, num_lines: int, skip_bytes: int = 0
) -> Piece:
    if min(most_bytes, skip_lines, num_lines, skip_bytes) < 0:
        raise UsageError("A number of lines or bytes cannot be negative")
    entry, file = keeper.open_entry(entry_id)
    with closing(file):
        if entry.is_binary and (skip_lines or num_lines):
            raise UsageError(f"Entry {entry.id} is binary ({entry.mime_type}), and has no lines")
        start = _after_lines(file, 0, skip_lines)
        end = _after_lines(file, start, num_lines) if num_lines else entry.size
        start = min(start + skip_bytes, end)
        file.seek(start)
        return Piece(entry, file.read(min(most_bytes, end - start)), end - start > most_bytes)


def _after_lines(file: Content, offset: int, count: int) -> int:
    if count and isinstance(file, Indexed):
        offset, count = file.leap(offset, count)
    file.seek(offset)
    while count and (chunk := file.read(CHUNK_BYTES - offset % CHUNK_BYTES)):  # one of a blob's at a time
        if (breaks := chunk.count(b"\n")) >= count:
            return offset + len(chunk) - len(chunk.split(b"\n", count)[-1])
        offset, count = offset + len(chunk), count - breaks
    return offset
