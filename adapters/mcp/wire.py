"""What the two transports have in common."""

from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol, TypeAlias

LARGEST_MESSAGE = 16 << 20
UNKNOWN = "The call may have had its effect. Check before repeating it."

Streams: TypeAlias = tuple[Any, Any]  # to read and to write; the SDK keeps their types private


class Transport(Protocol):
    @property
    def remarks(self) -> str:
        """What else is known of a failure, to follow its message."""

    def open(self) -> AbstractAsyncContextManager[Streams]: ...
