"""A model's Markdown, whole or as it streams. Nothing in it is hidden: HTML and links' targets are shown."""

from collections.abc import Iterator
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.padding import Padding
from rich.segment import Segment
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from agentd.terminal.text import clean

# A reference would make one block's look depend on a later one.
_PARSER = (
    MarkdownIt("commonmark", {"html": False})
    .enable(["strikethrough", "table"])
    .disable(["reference", "image"])
)
_DEEPEST = 16  # the parser drops what is nested a little deeper
_NARROWEST_COLUMN = 5


class _Heading(markdown.Heading):
    LEVEL_ALIGN: ClassVar = {}


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = Syntax("", self.lexer_name, theme="ansi_dark").highlight(str(self.text).rstrip())
        code.rstrip()
        code.no_wrap, code.tab_size = False, 4
        yield Padding(code, (0, 0, 0, 2), expand=False)


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            if len(table.columns) * _NARROWEST_COLUMN > options.max_width:  # rich would drop columns
                rows = zip(*([column.header, *column.cells] for column in table.columns), strict=True)
                yield from (Text(" | ".join(map(str, row))) for row in rows)
                continue
            table.show_edge = False
            for column in table.columns:
                column.overflow = "fold"
            yield table


class Prose(markdown.Markdown):
    elements: ClassVar = {
        **markdown.Markdown.elements,
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }

    def __init__(self, source: str) -> None:
        super().__init__("", hyperlinks=False)
        self.markup = clean(source)
        self.parsed = _PARSER.parse(self.markup)
        for token in self.parsed:
            token.children = token.children and list(_plain(token.children))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        depth = max((token.level for token in self.parsed), default=0)
        if depth > min(_DEEPEST, options.max_width // 4):
            yield Text(self.markup.strip("\n"))
            return
        rows = list(Segment.split_lines(_segments(console, super().__rich_console__(console, options))))
        filled = [place for place, row in enumerate(rows) if any(part.text.strip() for part in row)]
        for row in rows[filled[0] : filled[-1] + 1] if filled else ():
            yield from row
            yield Segment.line()


def _segments(console: Console, parts: RenderResult) -> Iterator[Segment]:
    for part in parts:
        yield from [part] if isinstance(part, Segment) else console.render(part)


def _plain(inline: list[Token]) -> Iterator[Token]:
    """Entities have been decoded by now, so the text is cleaned again."""
    for token in inline:
        token.content = clean(token.content)
        if token.type == "softbreak":
            token.type = "hardbreak"
        if token.markup != "autolink":  # its text is its target
            yield token


class Reply:
    """What has scrolled away cannot be redrawn, so only finished blocks are ever handed over."""

    def __init__(self, *, is_whole: bool) -> None:
        self.is_whole = is_whole  # it has been heard from its first word
        self.handed_over = ""
        self.rest = ""

    def add(self, text: str) -> None:
        self.rest += text

    def take_finished(self) -> RenderableType | None:
        """All blocks but the last. A line that is still being written may yet join the block above it."""
        lines = self.rest.split("\n")[:-1]
        tokens = _PARSER.parse(clean("".join(f"{line}\n" for line in lines)))
        starts = [token.map[0] for token in tokens if token.level == 0 and token.map]
        if not self.is_whole or len(starts) < 2:
            return None
        finished = "".join(f"{line}\n" for line in lines[: starts[-1]])
        self.handed_over, self.rest = self.handed_over + finished, self.rest[len(finished) :]
        return Prose(finished)

    def remainder_of(self, text: str) -> str:
        """Deltas can be lost, so the stored reply has the last word."""
        return text.lstrip().removeprefix(self.handed_over.lstrip()) if self.handed_over else text
