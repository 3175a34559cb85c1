"""Reading and replacing a file that belongs to somebody else."""

import codecs
import os
import stat
from contextlib import suppress
from typing import BinaryIO

from agentd.vendor_hooks import Unusable
from ports.files import replace_file

_MOST_BYTES = 16 << 20
_CHANGED = "another program has just changed it; try again"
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
        if self.exists and not os.access(self._path, os.W_OK):
            raise Unusable("it is read-only")
        os.makedirs(os.path.dirname(self._path), exist_ok=True)
        content = self._mark + text.encode(self._encoding)
        if not replace_file(self._path, content, adjust=self._inherit, is_unchanged=self._is_unchanged):
            raise Unusable(_CHANGED)

    def remove(self) -> None:
        if not self._is_unchanged():
            raise Unusable(_CHANGED)
        os.unlink(self._path)

    def _inherit(self, draft: int) -> None:
        if self.exists:
            found = os.stat(self._path)
            with suppress(PermissionError):
                os.fchown(draft, found.st_uid, found.st_gid)
            os.fchmod(draft, stat.S_IMODE(found.st_mode))

    def _is_unchanged(self) -> bool:
        return self._read() == self._content

    def _read(self) -> bytes | None:
        try:
            with open_regular(self._path) as file:
                content = file.read(_MOST_BYTES + 1)
        except FileNotFoundError:
            return None
        if len(content) > _MOST_BYTES:
            raise Unusable(f"it is larger than {_MOST_BYTES >> 20} MiB")
        return content
