"""A request's messages as encoded bytes, with the places where cache marks can go."""

from typing import TypeAlias

from adapters.models.wire_json import dumps
from ports.values import JsonObject

Body: TypeAlias = list[bytes]  # to be sent one after another

BLOCK_BYTES = 64 << 10
_JOINED_BLOCKS = 8  # each block costs a system call in every later request


class Transcript:
    """What can no longer change is set aside in blocks, so that no step copies the whole history."""

    def __init__(self) -> None:
        self.last: JsonObject = {}
        self._blocks: list[bytes] = []
        self._small_blocks = 0  # at the end of those
        self._tail = bytearray()  # the offsets below are in this
        self._last_start = 0
        self._latest_mark = 0
        self._previous_mark = 0

    def add(self, message: JsonObject, *, markable: bool = False) -> None:
        """A markable message ends with a list of blocks, whose last block can take a cache mark."""
        self._last_start = len(self._tail)
        if self._tail or self._blocks:
            self._tail += b","
        self._tail += dumps(message)
        self.last = message
        if markable:
            self._latest_mark = len(self._tail) - len(b"}]}")
        else:
            # This is a reply, so the request before it ended here and the provider has that much cached.
            self._previous_mark = self._latest_mark

    def replace_last(self, message: JsonObject, *, markable: bool = False) -> None:
        del self._tail[self._last_start :]
        self.add(message, markable=markable)

    def render(self, head: JsonObject, field: str, mark: JsonObject | None) -> Body:
        """`head`, then the messages as its last field, so that each body extends the last."""
        self._set_aside()
        opening, tail, start = dumps({**head, field: []})[: -len(b"]}")], memoryview(self._tail), 0
        pieces: list[bytes | memoryview] = []
        if mark:
            for offset in sorted({self._previous_mark, self._latest_mark} - {0}):
                pieces += (tail[start:offset], b',"cache_control":', dumps(mark))
                start = offset
        pieces += (tail[start:], b"]}")
        return [opening, *self._blocks, b"".join(pieces)] if self._blocks else [b"".join((opening, *pieces))]

    def _set_aside(self) -> None:
        marks = filter(None, (self._previous_mark, self._latest_mark))
        settled = min((self._last_start, *marks)) - 1  # an offset of 0 stands for no mark
        if settled >= BLOCK_BYTES:
            self._keep(bytes(self._tail[:settled]))
            del self._tail[:settled]
            self._last_start -= settled
            self._latest_mark = max(0, self._latest_mark - settled)
            self._previous_mark = max(0, self._previous_mark - settled)

    def _keep(self, block: bytes) -> None:
        self._blocks.append(block)
        self._small_blocks += 1
        if self._small_blocks == _JOINED_BLOCKS:
            self._blocks[-_JOINED_BLOCKS:] = [b"".join(self._blocks[-_JOINED_BLOCKS:])]
            self._small_blocks = 0
