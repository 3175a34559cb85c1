"""A bound on a label whose values come from models and clients."""

from collections.abc import Collection

OTHER = "other"
_LONGEST = 120


class Label:
    """A name gets a series only once it has proved real, so made-up ones cannot use the room up."""

    def __init__(self, room: int) -> None:
        self.configured: Collection[str] = ()
        self._room = room
        self._known: set[str] = set()

    def of(self, name: str, *, is_real: bool) -> str:
        if is_real and len(self._known) < self._room and len(name) <= _LONGEST:
            self._known.add(name)
        return name if name in self._known or name in self.configured else OTHER
