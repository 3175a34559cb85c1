"""A text file that can be searched as read_file shows it, and changed without touching any other byte."""

import re
from array import array
from bisect import bisect_left
from itertools import chain, repeat

from anyio.from_thread import check_cancelled

_ENDING = re.compile(r"\r?\n")


def with_lf(text: str) -> str:
    return text.replace("\r\n", "\n")


class Document:
    def __init__(self, content: bytes, encoding: str) -> None:
        self._codec = (encoding, "surrogateescape" if encoding == "utf-8" else "surrogatepass")
        decoded = content.decode(*self._codec)
        self._mark = "\ufeff" if decoded.startswith("\ufeff") else ""
        self._raw = decoded.removeprefix(self._mark)
        self.text = with_lf(self._raw)
        # The places in `text` where an LF stands for a CRLF.
        self._crlfs = array("q", (crlf.start() - n for n, crlf in enumerate(re.finditer("\r\n", self._raw))))
        self._last_lf = self.text.rfind("\n")

    def replaced(self, old: str, new: str) -> bytes:
        """The file with each `old` replaced. Both strings have LF endings. Call it in a worker thread."""
        if not self._crlfs:
            return (self._mark + self._raw.replace(old, new)).encode(*self._codec)
        # What both strings share is left alone, so lines quoted only as context keep their endings.
        head = _shared_length(old, new)
        tail = _shared_length(old[head:][::-1], new[head:][::-1])
        lines = new[head : len(new) - tail].split("\n")
        pieces, done = [self._mark], 0
        found = self.text.find(old)
        while found >= 0:
            check_cancelled()
            start, end = self._raw_offset(found + head), self._raw_offset(found + len(old) - tail)
            pieces.append(self._raw[done:start] + lines[0])
            if len(lines) > 1:
                endings = chain(_ENDING.findall(self._raw, start, end), repeat(self._ending_at(found + head)))
                pieces.extend(ending + line for ending, line in zip(endings, lines[1:], strict=False))
            done = end
            found = self.text.find(old, found + len(old))
        return "".join([*pieces, self._raw[done:]]).encode(*self._codec)

    def _raw_offset(self, offset: int) -> int:
        return offset + bisect_left(self._crlfs, offset)

    def _ending_at(self, offset: int) -> str:
        """How this line ends or, if it does not, the one before."""
        lf = self.text.find("\n", min(offset, self._last_lf))
        return "\r\n" if self._raw[self._raw_offset(lf)] == "\r" else "\n"


def _shared_length(one: str, other: str) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
