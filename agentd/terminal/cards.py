"""An approval in colour. It is the plain description, row for row: folded, and never cropped."""

from dataclasses import dataclass

from rich.cells import chop_cells
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from agentd.cli.approvals import describe, overflow_warning
from agentd.client._wire import Json
from agentd.terminal.ink import Hanging, marked
from agentd.terminal.view import View

_DIFF = {"+": "green", "-": "red", "@": "cyan"}
_BAR = Text.assemble(("│ ", "yellow"))


@dataclass(frozen=True, slots=True)
class _Exact:
    """Wrapping at words would lose the spaces between them. A folded row has a mark of its own."""

    line: str
    style: str

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for place, piece in enumerate(chop_cells(self.line, options.max_width - 2) or [""]):
            yield Text.assemble(("┆ ", "yellow") if place else _BAR, (piece, self.style), no_wrap=True)


def card(approval: Json, view: View, columns: int, rows: int) -> list[RenderableType]:
    """`rows` is how many the terminal has above the prompt."""
    if approval["kind"] == "plan" and approval["arguments"]["plan"] == view.last_said:
        return [marked("?", "The agent proposes the plan above.", "bold yellow")]
    heading, *lines = describe(approval)
    parts = [marked("?", heading, "bold yellow"), *(_line(approval, line) for line in lines)]
    if (height := len(view.ink.rows(parts, columns))) > rows:
        return [*parts, marked("!", overflow_warning(height), "bold yellow")]
    return parts


def _line(approval: Json, line: str) -> RenderableType:
    if line.startswith("("):  # ours, in place of blank lines
        return Text(line, "bold yellow")
    text = line[2:].expandtabs(4)
    if approval["kind"] != "call":
        return Hanging(_BAR, Text(text), repeats=True)
    return _Exact(text, "bold" if approval["diff"] is None else _DIFF.get(text[:1], ""))
