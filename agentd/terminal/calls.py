"""A tool call or a child: while it runs, and as the line that is left of it."""

from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from agentd.cli.render import gist_of
from agentd.client._wire import Json
from agentd.terminal.ink import Hanging, cropped, marked
from agentd.terminal.text import cost, counted, dotted, duration, one_row, output_lines

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_KEPT_OUTPUT = 4000  # characters
_TAIL = 3  # rows
_TODO = {"completed": ("☑", "dim"), "in_progress": ("▸", "bold"), "pending": ("☐", "")}
DONE, FAILED, REFUSED = ("✓", "green"), ("✗", "red"), ("⊘", "yellow")


def spinner(now: float) -> tuple[str, str]:
    return _SPINNER[int(now * 10) % len(_SPINNER)], "cyan"


@dataclass(frozen=True, slots=True)
class Row:
    """Where it is too narrow, the gist and the outcome share what room there is."""

    mark: tuple[str, str]
    name: str
    gist: str
    outcome: str = ""
    time: str = ""
    indent: str = ""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        row = cropped(self.indent, self.mark, (f" {one_row(self.name, 60)}".rstrip(), "bold"))
        gist = Text(f" {one_row(self.gist)}".rstrip())
        outcome = Text(self.outcome and f" · {one_row(self.outcome)}", "dim")
        time = Text(self.time and f" · {self.time}", "dim")
        room = max(options.max_width - row.cell_len - time.cell_len, 0)
        gist.truncate(max(room - outcome.cell_len, room * 3 // 5, 1), overflow="ellipsis")
        outcome.truncate(max(room - gist.cell_len, 1), overflow="ellipsis")
        yield cropped(row, gist, outcome if outcome.cell_len > 4 else "", time)


def tail_of(lines: list[str], rows: int = _TAIL) -> list[RenderableType]:
    return [cropped((f"  │ {line[:500]}", "dim")) for line in lines[-rows:]]


class Call:
    def __init__(self, name: str, arguments: Json) -> None:
        self.name, self.arguments = name, arguments
        self.gist = "" if name in ("todo", "plan") or not arguments else gist_of(name, arguments)
        self.started: float | None = None
        self._output = ""

    def hear(self, output: str) -> None:
        self._output = (self._output + output)[-_KEPT_OUTPUT:]

    def progress(self, now: float) -> list[RenderableType]:
        if self.started is None:
            return []
        row = Row(spinner(now), self.name, self.gist, time=duration(now - self.started))
        return [row, *tail_of(output_lines(self._output))]

    def finished(self, text: str, at: float, *, failed: bool) -> list[RenderableType]:
        seconds = 0 if self.started is None else at - self.started
        time, lines = duration(seconds) if seconds >= 0.1 else "", output_lines(text[-_KEPT_OUTPUT:])
        if failed and lines and lines[-1].startswith("["):  # a command's verdict comes last
            return [Row(FAILED, self.name, self.gist, lines[-1].strip("[]"), time), *tail_of(lines[:-1])]
        if failed:
            reason = one_row(text.strip().partition("\n")[0], 300)
            return [Row(FAILED, self.name, self.gist, time=time), marked(" ", reason, "dim")]
        return [Row(DONE, self.name, self.gist, self._outcome(text.strip(), lines), time), *self._todos()]

    def refused(self, outcome: str, reason: str) -> list[RenderableType]:
        return [Row(REFUSED, self.name, self.gist), marked(" ", one_row(f"{outcome}: {reason}"), "yellow")]

    def _outcome(self, text: str, last_lines: list[str]) -> str:
        if self.name in ("agent", "call_agent", "todo"):  # the rows beside it say more
            return ""
        if self.name in ("bash", "run_command"):
            return "".join(last_lines[-1:]).removeprefix("[Exit code 0, no output]").strip()
        first, more, _ = text.partition("\n")
        if self.name == "read_file" or (more and self.name != "edit_file"):
            return counted(text.count("\n") + 1, "line")
        return first.partition(". ")[0]

    def _todos(self) -> list[RenderableType]:
        todos = self.arguments.get("todos") if self.name == "todo" else None
        rows: list[RenderableType] = []
        for item in todos if isinstance(todos, list) else ():
            if isinstance(item, dict):
                mark, style = _TODO.get(str(item.get("status")), _TODO["pending"])
                rows.append(Hanging(Text(f"  {mark} "), Text(one_row(str(item.get("content"))), style)))
        return rows


@dataclass(frozen=True, slots=True)
class Child:
    label: str
    started: float

    def progress(self, now: float) -> RenderableType:
        return Row(spinner(now), self.label, "", time=duration(now - self.started), indent="  ")

    def finished(self, result: Json, at: float) -> list[RenderableType]:
        completed = result["status"] == "completed"
        facts = dotted(
            "" if completed else result["status"], counted(result["steps"], "step"), cost(result["usage"])
        )
        row = Row(DONE if completed else FAILED, "child", self.label, facts, duration(at - self.started))
        return [row, marked(" ", one_row(result["error"]["message"]), "dim")] if result["error"] else [row]
