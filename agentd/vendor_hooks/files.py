"""Reading and replacing a file that belongs to somebody else."""

import codecs
import os
import stat
from contextlib import suppress
from typing import BinaryIO

from agentd.vendor_hooks import Unusable

_MOST_BYTES = 16 << 20
_MARKS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be", codecs.BOM_UTF8: "utf-8"}


def open_regular(path: str) -> BinaryIO:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise Unusable("it is not a regular file")
    return open(descriptor, "rb")


class SettingsFile:
    """Its text, without a byte order mark. An absent file has none."""

    def __init__(self, path: str) -> None:
        self._path = os.path.realpath(path)
        self._content = self._read()
        self.exists = self._content is not None
        content = self._content or b""
        self._mark = next(filter(content.startswith, _MARKS), b"")
        self._encoding = _MARKS.get(self._mark, "utf-8")
        try:
            self.text = content.removeprefix(self._mark).decode(self._encoding)
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise Unusable(f"it is not {self._encoding.upper()} (at line {line})") from None

    def replace(self, text: str) -> None:
        """At once, behind any symlink, and with the same mode and owner."""
        import tempfile

        if self.exists and not os.access(self._path, os.W_OK):
            raise Unusable("it is read-only")
        folder = os.path.dirname(self._path)
        os.makedirs(folder, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=folder, prefix=".agentd-")
        try:
            with open(descriptor, "wb") as file:
                file.write(self._mark + text.encode(self._encoding))
                file.flush()
                if self.exists:
                    found = os.stat(self._path)
                    with suppress(PermissionError):
                        os.fchown(descriptor, found.st_uid, found.st_gid)
                    os.fchmod(descriptor, stat.S_IMODE(found.st_mode))
                os.fsync(descriptor)
            self._refuse_if_changed()
            os.replace(draft, self._path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)

    def remove(self) -> None:
        self._refuse_if_changed()
        os.unlink(self._path)

    def _refuse_if_changed(self) -> None:
        if self._read() != self._content:
            raise Unusable("another program has just changed it; try again")

    def _read(self) -> bytes | None:
        try:
            with open_regular(self._path) as file:
                content = file.read(_MOST_BYTES + 1)
        except FileNotFoundError:
            return None
        if len(content) > _MOST_BYTES:
            raise Unusable(f"it is larger than {_MOST_BYTES >> 20} MiB")
        return content
