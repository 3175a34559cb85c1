"""Reading a file that may be anything, and text as people save it. This blocks."""

import os
import stat
from pathlib import Path

from adapters.common.paths import shown
from ports.errors import UsageError
from ports.text import wide_encoding


def read_text(path: str, most_bytes: int) -> str:
    """With no byte order mark, and "\\n" for every line end. Raises FileNotFoundError or UsageError."""
    return decode_text(read_bytes(path, most_bytes), path)


def read_bytes(path: str, most_bytes: int) -> bytes:
    """All of a regular file. Raises FileNotFoundError or UsageError."""
    try:
        # Looks first, because merely opening a device can act on it.
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise UsageError(f"{shown(path)} is not a regular file")
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            content = file.read(most_bytes + 1) or b""
    except FileNotFoundError:
        raise
    except NotADirectoryError as error:
        raise FileNotFoundError(2, error.strerror, path) from None
    except OSError as error:
        raise UsageError(f"cannot read {shown(path)}: {error.strerror}") from None
    if len(content) > most_bytes:
        raise UsageError(f"{shown(path)} is over {most_bytes:,} bytes; shorten it")
    return content


def read_regular(path: Path, limit: int) -> bytes | None:
    """Up to `limit` bytes of a regular file. None for anything else, so that a FIFO cannot hang us."""
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
            return file.read(limit) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else None
    except (OSError, ValueError):
        return None


def decode_text(content: bytes, source: str) -> str:
    encoding = wide_encoding(content) or "utf-8"
    try:
        text = _with_newlines(content.decode(encoding).lstrip("\ufeff"))
    except UnicodeDecodeError as error:
        before = _with_newlines(content[: error.start].decode(encoding, errors="replace"))
        raise _not_text(source, before, f"this is not {encoding.upper()} text") from None
    if "\0" in text:
        raise _not_text(source, text.partition("\0")[0], "it holds a NUL byte")
    return text


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _not_text(source: str, before: str, problem: str) -> UsageError:
    line = before.count("\n") + 1
    return UsageError(f"{shown(source)}, line {line}: {problem}; save the file as UTF-8")
