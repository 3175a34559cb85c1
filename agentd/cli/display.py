"""How a followed turn is shown: as plain lines, or drawn on a terminal."""

import os
import stat
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Protocol

from agentd.cli import job_log, terminal
from agentd.cli.approvals import describe, fitted
from agentd.cli.closing import report
from agentd.cli.commands import STREAMED_OUTPUTS
from agentd.cli.render import Narrator
from agentd.client._wire import Json

if TYPE_CHECKING:
    from agentd.bridges.ag_ui import AgUiRun


class Display(Protocol):
    wants_deltas: bool

    def drawing(self, *, with_logs: bool) -> AbstractContextManager[None]: ...

    def joined(self, turn: Json, *, first: bool, late: bool) -> None:
        """For each connection. If it is `late`, deltas may have been missed."""

    def hear(self, item: Json) -> None: ...

    def say(self, text: str) -> None: ...

    def show(self, approval: Json) -> None:
        """Other news now waits until `answered`, so that the prompt stays below what it asks about."""

    def prompt(self, text: str) -> None: ...

    def answered(self) -> None: ...

    def report(self, result: Json, signal_number: int | None) -> int:
        """The closing frame, less what has been shown. Returns the exit code."""


def can_draw(descriptor: int) -> bool:
    return os.isatty(descriptor) and os.environ.get("TERM", "") not in ("", "dumb", "unknown")


def display_for(arguments: Namespace, ui: "AgUiRun | None") -> Display:
    """Nothing is drawn beside a pipe, whose reader may be a pager that wants the terminal, or in CI's log."""
    has_room = can_draw(2) and (os.isatty(1) or _is_file(1)) and not job_log.in_ci()
    if arguments.output == "text" and not arguments.quiet and has_room:
        from agentd.terminal.watching import LiveDisplay

        return LiveDisplay(arguments)
    return PlainDisplay(arguments, ui)


def _is_file(descriptor: int) -> bool:
    try:
        return stat.S_ISREG(os.fstat(descriptor).st_mode)
    except OSError:
        return False


class PlainDisplay:
    def __init__(self, arguments: Namespace, ui: "AgUiRun | None") -> None:
        self._arguments, self._ui = arguments, ui
        self.wants_deltas = arguments.output in STREAMED_OUTPUTS
        self._narrator = None if arguments.quiet or self.wants_deltas else Narrator()
        self._held: list[str] | None = None

    def drawing(self, *, with_logs: bool) -> AbstractContextManager[None]:
        return nullcontext()

    def joined(self, turn: Json, *, first: bool, late: bool) -> None:
        if self._ui:
            self._ui.joined(turn, late=late)
        if first and self._narrator:
            terminal.progress(f"session {turn['session_id']}, turn {turn['turn_id']}")

    def hear(self, item: Json) -> None:
        if self._ui:
            self._ui.hear(item)
        elif self._arguments.output == "jsonl":
            terminal.show_json(item)
        for line in self._narrator.lines(item) if self._narrator else ():
            if self._held is None:
                terminal.progress(line)
            else:
                self._held.append(line)

    def say(self, text: str) -> None:
        terminal.progress(text)

    def show(self, approval: Json) -> None:
        self._held = self._held or []
        terminal.progress("\n".join(("", *fitted(describe(approval), 2))))

    def prompt(self, text: str) -> None:
        terminal.prompt(text)

    def answered(self) -> None:
        held, self._held = self._held, None
        for line in held or ():
            terminal.progress(line)

    def report(self, result: Json, signal_number: int | None) -> int:
        return report(result, self._arguments, signal_number, self._ui)
