"""A session's entries as blobs, which every host sees alike. Everything here blocks.

Nothing is cached, so nothing goes stale or outlasts a deletion: a read fetches only the chunks that it needs.
"""

import errno
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from adapters.scratchpad.entries import Tally, random_id
from adapters.scratchpad.keeper import check_id, missing
from ports.blobs import CHUNK_BYTES, Blob, Blobs, Quota
from ports.scratchpad import Entry, ScratchpadSettings

_IDS_DRAWN = 20


class _Label(Struct, frozen=True):
    entry: Entry  # less its id, which is the blob's name
    breaks: list[int]  # of lines, in each chunk


class SharedEntries(Struct, frozen=True):
    blobs: Blobs
    session_id: str
    settings: ScratchpadSettings
    staging: Path  # for files that have no name

    def entries(self) -> list[Entry]:
        return [_Reader(self.blobs, blob).entry for blob in self.blobs.listing(self.session_id)]

    def open_entry(self, entry_id: str) -> tuple[Entry, "_Reader"]:
        reader = _Reader(self.blobs, self._find(entry_id))
        return reader.entry, reader

    def open_file(self, entry_id: str) -> tuple[Entry, IO[bytes]]:
        entry, reader = self.open_entry(entry_id)
        with ExitStack() as stack:
            file = stack.enter_context(tempfile.TemporaryFile(dir=self.staging))
            shutil.copyfileobj(reader, file, CHUNK_BYTES)
            file.seek(0)
            stack.pop_all()
        return entry, file

    def delete(self, entry_id: str) -> None:
        self.blobs.remove(self._find(entry_id))

    def draft(self) -> "_Draft":
        return _Draft(self)

    def add(self, file: IO[bytes], creator: str, ids: Sequence[str], *, evict: bool = True) -> Entry | None:
        """Under the first of those ids that is free, if any is."""
        tally, breaks = Tally(), []
        file.seek(0)
        for chunk in iter(partial(file.read, CHUNK_BYTES), b""):
            tally.add(chunk)
            breaks.append(chunk.count(b"\n"))
        file.seek(0)
        label = _Label(tally.entry("", creator), breaks)
        quota = Quota(self.settings.max_entries, self.settings.max_bytes) if evict else None
        name = self.blobs.put(self.session_id, ids, msgspec.json.encode(label), file, quota)
        return replace(label.entry, id=name) if name else None

    def _find(self, entry_id: str) -> Blob:
        check_id(entry_id)
        if blob := self.blobs.find(self.session_id, entry_id):
            return blob
        raise missing(entry_id)


class _Draft:
    """It gathers on this host, so that a stream never waits for the database."""

    def __init__(self, entries: SharedEntries) -> None:
        self._entries = entries
        self._file = tempfile.TemporaryFile(dir=entries.staging)  # noqa: SIM115

    def write(self, data: bytes) -> None:
        self._file.write(data)

    def publish(self, creator: str) -> Entry:
        if entry := self._entries.add(self._file, creator, [random_id() for _ in range(_IDS_DRAWN)]):
            return entry
        raise OSError(errno.ENOSPC, "it has no free id")

    def close(self) -> None:
        with suppress(OSError):  # closing flushes, and the disk may be full
            self._file.close()


class _Reader:
    def __init__(self, blobs: Blobs, blob: Blob) -> None:
        label = msgspec.json.decode(blob.label, type=_Label)
        self.entry, self._breaks = replace(label.entry, id=blob.name), label.breaks
        self._blobs, self._blob = blobs, blob
        self._offset, self._held = 0, (-1, b"")

    def seek(self, offset: int) -> None:
        self._offset = offset

    def read(self, most: int = CHUNK_BYTES) -> bytes:
        parts, end = [], min(self._offset + most, self._blob.size)
        while self._offset < end:
            index, start = divmod(self._offset, CHUNK_BYTES)
            parts.append(self._chunk(index)[start : start + end - self._offset])
            self._offset += len(parts[-1])
        return b"".join(parts)

    def leap(self, offset: int, count: int) -> tuple[int, int]:
        index, start = divmod(offset, CHUNK_BYTES)
        while count and offset < self._blob.size:
            breaks = self._chunk(index).count(b"\n", start) if start else self._breaks[index]
            if breaks >= count:
                break
            index, start, count = index + 1, 0, count - breaks
            offset = min(index * CHUNK_BYTES, self._blob.size)
        return offset, count

    def close(self) -> None:
        pass

    def _chunk(self, index: int) -> bytes:
        if self._held[0] != index:
            if (data := self._blobs.chunk(self._blob, index)) is None:
                raise missing(self.entry.id)
            self._held = index, data
        return self._held[1]
