"""A request's messages as encoded bytes, with the places where cache marks can go."""

from adapters.models.wire_json import dumps
from ports.values import JsonObject


class Transcript:
    def __init__(self) -> None:
        self.last: JsonObject = {}
        self._encoded = bytearray()
        self._last_start = 0
        self._latest_mark = 0
        self._previous_mark = 0

    def add(self, message: JsonObject, *, markable: bool = False) -> None:
        """A markable message ends with a list of blocks, whose last block can take a cache mark."""
        self._last_start = len(self._encoded)
        if self._encoded:
            self._encoded += b","
        self._encoded += dumps(message)
        self.last = message
        if markable:
            self._latest_mark = len(self._encoded) - len(b"}]}")
        else:
            # This is a reply, so the request before it ended here and the provider has that much cached.
            self._previous_mark = self._latest_mark

    def replace_last(self, message: JsonObject, *, markable: bool = False) -> None:
        del self._encoded[self._last_start :]
        self.add(message, markable=markable)

    def render(self, head: JsonObject, field: str, mark: JsonObject | None) -> bytes:
        """The body: `head`, then the messages as its last field, so that each body extends the last."""
        pieces: list[bytes | memoryview] = [dumps({**head, field: []})[: -len(b"]}")]]
        encoded = memoryview(self._encoded)
        start = 0
        if mark:
            for offset in sorted({self._previous_mark, self._latest_mark} - {0}):
                pieces += (encoded[start:offset], b',"cache_control":', dumps(mark))
                start = offset
        return b"".join((*pieces, encoded[start:], b"]}"))
