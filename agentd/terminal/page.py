"""What is finished, and waits to be printed above the rows that still change."""

from collections import deque
from typing import Literal

from rich.console import RenderableType
from rich.text import Text

from agentd.terminal.ink import marked

Kind = Literal["row", "block"]

_MOST_HELD = 10_000  # while a person is being asked, and nothing is printed


class Page:
    """A blank line sets each block apart. Rows follow one another closely."""

    def __init__(self) -> None:
        self._unprinted: deque[RenderableType] = deque(maxlen=_MOST_HELD)
        self._last: Kind | None = None

    def gap_before(self, kind: Kind) -> list[RenderableType]:
        return [Text()] if self._last and "block" in (kind, self._last) else []

    def add(self, kind: Kind, *renderables: RenderableType) -> None:
        if renderables:
            self._unprinted += (*self.gap_before(kind), *renderables)
            self._last = kind

    def note(self, text: str, style: str = "dim", mark: str = "·") -> None:
        self.add("row", marked(mark, text, style))

    def warn(self, text: str) -> None:
        self.note(text, "yellow", "!")

    def take(self) -> list[RenderableType]:
        return [self._unprinted.popleft() for _ in range(len(self._unprinted))]
