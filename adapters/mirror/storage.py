"""Where the file is, and how it is read and replaced. This blocks."""

import hashlib
import os
import stat
from contextlib import suppress

from msgspec import Struct

from adapters.common.agent_files import own_file
from adapters.common.paths import shown
from adapters.common.text_files import read_bytes
from ports import files
from ports.agent_place import Place
from ports.errors import UsageError

FILE_NAME = "session.jsonl"
MOST_BYTES = 256 * 2**20


class Snapshot(Struct, frozen=True):
    path: str  # real
    data: bytes = b""
    status: os.stat_result | None = None  # None if there is no file

    @property
    def digest(self) -> str:
        return digest_of(self.data) if self.status else ""


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def snapshot(place: Place, folder: str, *, trusted: bool) -> Snapshot:
    path = own_file(place, os.path.join(folder, FILE_NAME), trusted=trusted)
    status = _status(path)
    return Snapshot(path, read_bytes(path, MOST_BYTES), status) if status else Snapshot(path)


def replace_file(old: Snapshot, data: bytes) -> None:
    if len(data) > MOST_BYTES:
        raise UsageError(f"it would be over {MOST_BYTES:,} bytes; compact the session")
    folder, name = os.path.split(old.path)

    def inherit(draft: int) -> None:
        if old.status:
            with suppress(OSError):
                os.fchown(draft, old.status.st_uid, old.status.st_gid)
            os.fchmod(draft, stat.S_IMODE(old.status.st_mode) & 0o777)

    def is_unchanged() -> bool:
        return files.version_of(_status(old.path)) == files.version_of(old.status)

    if not files.replace_file(
        old.path, data, draft_name=f".{name}.draft", adjust=inherit, is_unchanged=is_unchanged
    ):
        raise UsageError(f"{shown(old.path)} was changed while it was being rewritten")
    files.sync_folder(folder)


def set_aside(beside: str, rejected: list[bytes]) -> str:
    """Named by its content, so that doing it again after a crash adds nothing."""
    data = b"\n".join((*rejected, b""))
    path = f"{beside}.rejected-{digest_of(data)[:12]}"
    with suppress(FileNotFoundError):
        os.unlink(path)
    replace_file(Snapshot(path), data)
    return path


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except FileNotFoundError:
        return None
