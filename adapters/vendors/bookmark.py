"""What is kept of a CLI's session between its runs."""

import hashlib
from collections.abc import Sequence

import msgspec

from ports.messages import Message
from ports.usage import Usage
from ports.values import JsonObject, Value


class Bookmark(Value, frozen=True, omit_defaults=True):
    session: str | None = None  # the vendor's
    seen: int = 0  # how many of our messages that session is known to hold
    digest: str = ""  # of those
    sent: int = 0  # how many it has been given. Those beyond `seen` may be lost
    unsent: int = 0  # with no session: where the results are that an earlier one was never given
    queued: tuple[str, ...] = ()  # steers among those seen, which it has not taken up
    system: str = ""  # a digest of the last system prompt that it was told
    counted: Usage = Usage()  # by a CLI that accumulates
    uncounted: str = ""  # the first turn that has spent beyond that

    @classmethod
    def of(cls, kept: JsonObject | None, messages: Sequence[Message]) -> "Bookmark":
        """A blank one, if the history is no longer the one that the session holds."""
        try:
            mark = msgspec.convert(kept or {}, cls)
        except msgspec.ValidationError:
            return cls()
        holds = mark.seen <= len(messages) and Digest().up_to(messages, mark.seen) == mark.digest
        return mark if mark.session and holds else cls()

    def counted_before(self, turn_id: str | None) -> Usage | None:
        """None if the CLI's next total may include what another turn spent."""
        return self.counted if self.uncounted in ("", turn_id) else None

    def kept(self) -> JsonObject:
        kept: JsonObject = msgspec.to_builtins(self)
        return kept


class Digest:
    """Of a history that only grows, so each message is hashed once."""

    def __init__(self) -> None:
        self._hash, self._count = hashlib.sha256(), 0

    def up_to(self, messages: Sequence[Message], count: int) -> str:
        for message in messages[self._count : count]:
            self._hash.update(msgspec.json.encode(message))
        self._count = count
        return self._hash.hexdigest()[:16] if count else ""


def digest_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
