"""What a model is shown of output that it cannot have whole: the head, a handle and the tail."""

import codecs
import re

from adapters.scratchpad.entries import is_binary
from ports.scratchpad import Entry

_CONTINUATION = bytes(range(0x80, 0xC0))
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")
_HINT_BYTES = 100  # for the line that says what is left out
_GLIMPSE_BYTES = 120  # of data that says nothing to a reader


def handle(entry: Entry) -> str:
    mime = f' mime="{entry.mime_type}"' if entry.is_binary else ""
    return f'<SCRATCHPAD_DATA id="{entry.id}" size="{entry.size}" lines="{entry.lines}"{mime} />'


def excerpt(head: bytes, tail: bytes, total: int, notice: str, room: int, *, kept: bool) -> str:
    """`head` and `tail` are the first and the last `room` bytes of `total`. The result fits `room`."""
    budget, binary = room - len(notice.encode()) - _HINT_BYTES, is_binary(head)
    if budget <= 0:
        return notice.encode()[:room].decode(errors="ignore")
    if binary and not _is_readable(head):
        budget = min(budget, _GLIMPSE_BYTES)
    if total <= budget and _size(whole := _shown(head, binary)) <= budget:
        return f"{whole}\n{notice}"
    first = _start(head, budget // 3, binary)
    # The verdict of a build or a test run comes last.
    last = _end(tail[max(0, len(first) + len(tail) - total) :], budget - budget // 3, binary)
    lines = first.count(b"\n")
    advice = f" To read on: get_scratchpad, skip_lines={lines}." if kept and not binary else ""
    hint = f"[{total - len(first) - len(last)} bytes not shown.{advice}]"
    return "\n".join((_shown(first, binary).removesuffix("\n"), notice, hint, _shown(last, binary)))


def whole_characters(data: bytes) -> bytes:
    """Less a character that its end divides."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    decoder.decode(data[-3:])
    return data[: len(data) - len(decoder.getstate()[0])]


def from_a_character(data: bytes) -> bytes:
    """Less a character that its start divides."""
    return data[:3].lstrip(_CONTINUATION) + data[3:]


def _start(data: bytes, budget: int, binary: bool) -> bytes:
    data = whole_characters(data[:budget])
    while (size := _size(_shown(data, binary))) > budget:
        data = whole_characters(data[: len(data) * budget // size])
    end = data.rfind(b"\n") + 1
    return data[:end] if end > len(data) // 2 else data


def _end(data: bytes, budget: int, binary: bool) -> bytes:
    data = from_a_character(data[-budget:])
    while (size := _size(_shown(data, binary))) > budget:
        data = from_a_character(data[len(data) - len(data) * budget // size :])
    start = data.find(b"\n") + 1
    return data[start:] if start < len(data) // 2 else data


def _shown(data: bytes, binary: bool) -> str:
    if not binary:
        return data.decode(errors="replace")
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", data.decode(errors="backslashreplace"))


def _is_readable(head: bytes) -> bool:
    """As are the names from `find -print0`, and a log with backspaces."""
    sample = whole_characters(head[:1000]).decode(errors="replace")
    return "\ufffd" not in sample and len(_CONTROL.findall(sample)) <= len(sample) // 2


def _size(text: str) -> int:
    return len(text.encode())
