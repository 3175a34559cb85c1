"""From rich's renderables to rows for a terminal. All that is drawn passes here, and only colours pass."""

import io
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

from rich.cells import cell_len
from rich.color import ColorSystem
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.text import Text
from rich.theme import Theme

from agentd.terminal.text import clean

# Only the terminal's own sixteen colours, and no background, so that light themes work too.
_THEME = Theme(
    {
        "markdown.code": "cyan",
        "markdown.code_block": "none",
        "markdown.block_quote": "dim",
        "markdown.h1": "bold underline",
        "markdown.h2": "bold",
        "markdown.h3": "bold",
        "markdown.h4": "bold italic",
        "markdown.link": "none",
        "markdown.link_url": "blue underline",
        "markdown.list": "none",
        "markdown.item.number": "dim",
        "markdown.item.bullet": "dim",
        "markdown.table.border": "dim",
        "markdown.table.header": "bold",
    }
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_NARROWEST = 10

# Terminals that know these show what lies between them as one frame. Others ignore them.
BEGIN_FRAME, END_FRAME = "\x1b[?2026h", "\x1b[?2026l"


def wants_colour() -> bool:
    return not os.environ.get("NO_COLOR")


def width_of(row: str) -> int:
    return cell_len(_COLOUR.sub("", row))


def cropped(*parts: str | Text | tuple[str, str]) -> Text:
    """One row, however narrow the terminal."""
    return Text.assemble(*parts, no_wrap=True, overflow="ellipsis")


class Ink:
    def __init__(self) -> None:
        self._coloured = wants_colour()
        self._console = Console(file=io.StringIO(), theme=_THEME, markup=False, emoji=False, highlight=False)

    def rows(self, renderables: Iterable[RenderableType], columns: int) -> list[str]:
        """The last column stays free: terminals disagree on where the cursor is once that is written."""
        options = self._console.options.update(width=max(columns - 1, _NARROWEST))
        return [
            self._row(segments)
            for renderable in renderables
            for segments in self._console.render_lines(renderable, _own(options, renderable), pad=False)
        ]

    def _row(self, segments: list[Segment]) -> str:
        while segments and not segments[-1].text.strip(" "):
            segments.pop()
        row = ""
        for place, (text, style, _) in enumerate(segments, 1):
            text = clean(text.rstrip(" ") if place == len(segments) else text)
            if style:
                style = style.update_link(None) if style.link else style
                style = style if self._coloured else style.without_color
                text = style.render(text, color_system=ColorSystem.STANDARD)
            row += text
        return row


@dataclass(frozen=True, slots=True)
class Hanging:
    """A mark, and text that wraps clear of it."""

    mark: Text
    body: RenderableType
    repeats: bool = False

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        mark = list(self.mark.render(console))
        inner = _own(options.update(width=max(options.max_width - self.mark.cell_len, 2)), self.body)
        for place, row in enumerate(console.render_lines(self.body, inner, pad=False)):
            yield from mark if self.repeats or not place else [Segment(" " * self.mark.cell_len)]
            yield from row
            yield Segment.line()


def marked(mark: str, text: str, style: str = "") -> Hanging:
    return Hanging(Text.assemble((f"{mark} ", style)), Text(clean(text), style))


def _own(options: ConsoleOptions, renderable: RenderableType) -> ConsoleOptions:
    """rich lets its options overrule what a text says of its own wrapping."""
    if isinstance(renderable, Text):
        return options.update(no_wrap=renderable.no_wrap, overflow=renderable.overflow)
    return options
