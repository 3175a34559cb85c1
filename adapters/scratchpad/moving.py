"""Copying a session's entries from files to blobs, as its journal moves. It blocks."""

import hashlib
from contextlib import closing
from functools import partial

from adapters.scratchpad.keeper import Content, Keeper
from adapters.scratchpad.shared import SharedEntries
from ports.blobs import CHUNK_BYTES
from ports.errors import StorageError


def copy_entries(source: Keeper, target: SharedEntries) -> int:
    """Under their own ids, oldest first. Each is read back. Returns their number."""
    ids = dict.fromkeys(entry.id for entry in source.entries())
    for entry_id in ids:
        entry, file = source.open_file(entry_id)
        with file:
            target.add(file, entry.created_by, [entry_id], evict=False)
            with closing(target.open_entry(entry_id)[1]) as copy:
                if _digest(copy) != _digest(file):
                    raise StorageError(
                        f"the copy of entry {entry_id} of session {target.session_id} differs, and nothing"
                        " was kept"
                    )
    return len(ids)


def _digest(content: Content) -> bytes:
    digest = hashlib.sha256()
    content.seek(0)
    for chunk in iter(partial(content.read, CHUNK_BYTES), b""):
        digest.update(chunk)
    return digest.digest()
