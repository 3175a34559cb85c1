"""The latest part of a job's output, and how far the model has read."""

CAPACITY = 256 * 1024
HEAD_BYTES = 10_000
TAIL_BYTES = 20_000

_LONGEST_CHARACTER = 4


class Ring:
    """Positions count from the first byte that the job ever wrote."""

    def __init__(self) -> None:
        self._held = bytearray()
        self.end = 0
        self.read_to = 0

    def __len__(self) -> int:
        return len(self._held)

    @property
    def _start(self) -> int:
        return self.end - len(self._held)

    def feed(self, chunk: bytes) -> None:
        self.end += len(chunk)
        self._held += chunk[-CAPACITY:]
        del self._held[:-CAPACITY]

    def holds(self, text: bytes, after: int) -> bool:
        """Whether it occurs, ending past that position."""
        return self._held.find(text, max(0, after - len(text) + 1 - self._start)) >= 0

    def take(self, *, final: bool) -> str:
        """What is unread. Until `final`, a character that is still arriving stays for the next time."""
        unread = self._unread()
        dropped = self.end - self.read_to - len(unread)
        unfinished = 0 if final else _unfinished(unread)
        del unread[len(unread) - unfinished :]
        self.read_to = self.end - unfinished
        if not dropped and len(unread) <= HEAD_BYTES + TAIL_BYTES:
            return unread.decode(errors="replace")
        head = unread[: 0 if dropped else HEAD_BYTES]
        del head[len(head) - _unfinished(head) :]
        tail = _from_whole_character(unread[-TAIL_BYTES:])
        cut = dropped + len(unread) - len(head) - len(tail)
        notice = f"[{cut} bytes dropped. To keep all of a job's output, redirect it to a file.]"
        return "\n".join(filter(None, (head.decode(errors="replace"), notice, tail.decode(errors="replace"))))

    def glimpse(self, most: int) -> str:
        """The end of what is unread, which stays unread."""
        return _from_whole_character(self._unread()[-most:]).decode(errors="replace")

    def _unread(self) -> bytearray:
        return self._held[max(0, self.read_to - self._start) :]


def _continues(byte: int) -> bool:
    return byte & 0xC0 == 0x80


def _unfinished(data: bytearray) -> int:
    """How many of the last bytes are only the beginning of a character."""
    for count, byte in enumerate(reversed(data[1 - _LONGEST_CHARACTER :]), 1):
        if not _continues(byte):
            length = 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0)
            return count if count < length else 0
    return 0


def _from_whole_character(data: bytearray) -> bytearray:
    opening = data[: _LONGEST_CHARACTER - 1]
    return data[next((index for index, byte in enumerate(opening) if not _continues(byte)), len(opening)) :]
