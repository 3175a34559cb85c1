"""The mirror port: a standing session's history as a file, which other programs read and edit."""

from collections.abc import Sequence
from typing import Protocol

from ports.agent_place import Place
from ports.messages import Message
from ports.scene import Scene
from ports.values import JsonObject, Value


class Synced(Value, frozen=True):
    digest: str | None  # of the file as it is now, "" if there is none. None: it could not be synced
    # If somebody has edited the file: the history from now on. Every call in it has its result, and it
    # starts with a user's message.
    taken_in: Sequence[Message] | None = None
    warnings: tuple[str, ...] = ()
    is_locked: bool = False  # which is why it could not be synced


class Mirror(Protocol):
    async def sync(
        self,
        scene: Scene,
        history: Sequence[Message],
        digest: str,
        unmirrored: int | None,
        *,
        strip: bool = False,
        only_grew: bool = False,
    ) -> Synced:
        """Make the file and the history agree, under the file's lock, and lose nothing of either.

        `digest` is from the last sync. Unless `unmirrored` is None, the history has changed since then,
        and that many of its last messages are new. A crash may hide that a sync was done.
        `strip` also removes the providers' signatures from the file, but not from the history.
        """

    async def read(self, place: Place, trusted: bool) -> tuple[list[JsonObject], list[str]]:
        """The file's readable turns, without its lock. Raises UsageError."""
