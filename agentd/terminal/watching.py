"""`agentd run` and `agentd wait` on a terminal."""

import os
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from agentd.cli import terminal
from agentd.cli.closing import report
from agentd.client._wire import Json
from agentd.terminal.cards import card
from agentd.terminal.ink import cropped
from agentd.terminal.screen import Screen
from agentd.terminal.text import clean
from agentd.terminal.view import View, closing_lines

_FRAME = 0.08  # seconds
_QUEUED = cropped(("waiting for the turn to start", "dim"))


class LiveDisplay:
    """The command's thread tells it what happens, and another draws."""

    wants_deltas = True

    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self._view, self._screen = View(shows_answer=os.isatty(1)), Screen(sys.stderr)
        self._lock = threading.RLock()  # a signal's handler may need it too
        self._paused = False

    @contextmanager
    def drawing(self, *, with_logs: bool) -> Iterator[None]:
        done = threading.Event()
        with ExitStack() as undo:
            if with_logs:
                from agentd.terminal.logs import logs_shown_by

                undo.enter_context(logs_shown_by(self._log))
            undo.callback(signal.signal, signal.SIGTSTP, signal.signal(signal.SIGTSTP, self._stop))
            undo.callback(self._pause)
            painter = threading.Thread(target=self._keep_drawing, args=(done,), daemon=True)
            painter.start()
            undo.callback(painter.join)
            undo.callback(done.set)
            yield

    def joined(self, turn: Json, *, first: bool, late: bool) -> None:
        with self._lock:
            if first:
                self._view.page.note(f"session {turn['session_id']}, turn {turn['turn_id']}")
            if late:
                self._view.rejoin()

    def hear(self, item: Json) -> None:
        with self._lock:
            self._view.hear(item)

    def say(self, text: str) -> None:
        with self._lock:
            if self._paused:
                terminal.progress(text)
            else:
                self._view.page.warn(text)

    def show(self, approval: Json) -> None:
        with self._lock:
            columns, rows = self._screen.size
            self._view.page.add("block", *card(approval, self._view, columns, rows - 2))
            self._pause()

    def prompt(self, text: str) -> None:
        terminal.prompt(text)

    def answered(self) -> None:
        self._paused = False

    def report(self, result: Json, signal_number: int | None) -> int:
        view, completed = self._view, result["status"] == "completed"
        rest = {**result, "summed_up": True}
        if os.isatty(1):
            rest["text"] = "" if result["text"].strip() == view.last_said.strip() else clean(result["text"])
        view.page.add("block", *closing_lines(result, view.seconds))
        if not completed:  # advice follows it. Otherwise it is last, after an answer that was not drawn
            self._pause()
        code = report(rest, Namespace(**vars(self._arguments) | {"quiet": True}), signal_number, None)
        self._pause()
        return code

    def _log(self, text: str) -> None:
        with self._lock:
            self._view.page.note(text)

    def _keep_drawing(self, done: threading.Event) -> None:
        while not done.wait(_FRAME):
            with self._lock:
                if not self._paused:
                    columns, rows = self._screen.size
                    # Few enough to fit still when a narrower window folds each in two.
                    live = self._view.live(columns, max(rows // 2 - 1, 3))
                    self._draw(
                        live if live or self._view.seconds else self._view.ink.rows([_QUEUED], columns)
                    )

    def _draw(self, live: list[str]) -> None:
        self._screen.draw(self._view.ink.rows(self._view.page.take(), self._screen.size.columns), live)

    def _pause(self) -> None:
        with self._lock:
            self._paused = True
            self._draw([])
            self._screen.release()

    def _stop(self, *_: object) -> None:
        """Ctrl-Z."""
        with self._lock:
            self._screen.release()
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTSTP)
            signal.signal(signal.SIGTSTP, self._stop)
