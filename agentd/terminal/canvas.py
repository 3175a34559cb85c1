"""Printing above a prompt_toolkit application, in the same write as its next frame."""

import sys
from collections.abc import Callable
from typing import Any

from prompt_toolkit.application import Application
from prompt_toolkit.data_structures import Size
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.output.vt100 import Vt100_Output

from agentd.terminal.ink import BEGIN_FRAME, END_FRAME, wants_colour, width_of
from agentd.terminal.screen import size_of

Painter = Callable[[int, int], tuple[list[str], list[str]]]


class Canvas(Vt100_Output):
    def __init__(self, paint: Painter) -> None:
        """`paint` takes the columns and rows, and gives the finished rows and the live ones."""
        depth = ColorDepth.DEPTH_4_BIT if wants_colour() else ColorDepth.DEPTH_1_BIT
        super().__init__(sys.stdout, _size, default_color_depth=depth, enable_bell=False, enable_cpr=False)
        self._paint = paint
        self._live: list[str] = []
        self._columns = 0
        self._in_frame = False

    def live(self) -> AnyFormattedText:
        return ANSI("\n".join(self._live))

    def flush(self) -> None:
        if not self._in_frame:
            super().flush()

    def begin_frame(self, application: Application[Any]) -> None:
        self._in_frame = True
        self.write_raw(BEGIN_FRAME)
        rows, columns = self.get_size()
        # A narrower window has folded the live rows, which prompt_toolkit does not allow for when it erases.
        folded = (
            sum(max(width_of(row) - 1, 0) // columns for row in self._live) if columns < self._columns else 0
        )
        finished, self._live = self._paint(columns, rows)
        self._columns = columns
        if finished or folded:
            application.renderer.erase()
            self.cursor_up(folded)
            self.erase_down()
            self.write_raw("".join(f"{row}\r\n" for row in finished))

    def end_frame(self, application: Application[Any]) -> None:
        self.write_raw(END_FRAME)
        self._in_frame = False
        self.flush()


def _size() -> Size:
    columns, rows = size_of(sys.stdout)
    return Size(rows, columns)
