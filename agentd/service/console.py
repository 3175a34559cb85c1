"""What the socket needs of the web console."""

from typing import Protocol


class ConsoleDoor(Protocol):
    pass
