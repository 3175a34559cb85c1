"""Printing above a prompt_toolkit application, in the same write as its next frame."""

import sys
from collections.abc import Callable
from itertools import zip_longest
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
        self._widths: list[int] = []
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
        finished, self._live = self._paint(columns, rows)
        before, self._widths = self._widths, [width_of(row) for row in self._live]
        # A narrower window has folded the live rows, which prompt_toolkit does not allow for when it erases.
        folded = sum(max(width - 1, 0) // columns for width in before) if columns < self._columns else 0
        self._columns = columns
        # tmux folds a row by the longest that it has been, unless it was erased whole.
        shrunk = any(new < old for old, new in zip_longest(before, self._widths, fillvalue=0))
        if finished or folded or shrunk:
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
