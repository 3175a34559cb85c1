"""The model's words: in the live rows while they stream, and then on the page, once."""

import time

from rich.text import Text

from agentd.terminal.ink import Ink
from agentd.terminal.markdown import Prose, Reply
from agentd.terminal.page import Page

_SHARE_OF_TIME = 0.2  # that laying out a long block again may take


class Speech:
    def __init__(self, page: Page, ink: Ink) -> None:
        self._page, self._ink = page, ink
        self._reply: Reply | None = None
        self._rows: list[str] = []
        self._laid_out, self._next_layout = ("", 0), 0.0

    @property
    def is_streaming(self) -> bool:
        return self._reply is not None

    def hear(self, text: str, *, may_keep: bool) -> None:
        """`may_keep` says, for a reply's first delta, whether parts may go on the page before its end."""
        self._reply = self._reply or Reply(is_whole=may_keep)
        self._reply.add(text)

    def settle(self, text: str | None = None) -> None:
        """With the stored text, or else with what was heard."""
        reply = self._forget()
        if reply:
            text = reply.rest if text is None else reply.remainder_of(text)
        if text and text.strip():
            self._page.add("block", Prose(text))

    def lose_track(self) -> None:
        if self._reply:
            self._reply.is_whole = False

    def discard(self) -> None:
        if (reply := self._forget()) and reply.handed_over:
            self._page.warn("the reply above broke off, and does not count")

    def rows(self, columns: int, room: int) -> list[str]:
        if self._reply is None:
            return []
        began, (source, width) = time.monotonic(), self._laid_out
        if width != columns or (source != self._reply.rest and began >= self._next_layout):
            self._lay_out(self._reply, columns)
            if len(self._rows) > room and (finished := self._reply.take_finished()):
                self._page.add("block", finished)
                self._lay_out(self._reply, columns)
            self._next_layout = began + (time.monotonic() - began) / _SHARE_OF_TIME
        if len(self._rows) <= room:
            return self._rows
        return [*self._ink.rows([Text("⋮", "dim")], columns), *self._rows[len(self._rows) - room + 1 :]]

    def _lay_out(self, reply: Reply, columns: int) -> None:
        self._laid_out = reply.rest, columns
        self._rows = self._ink.rows([*self._page.gap_before("block"), Prose(reply.rest)], columns)

    def _forget(self) -> Reply | None:
        reply, self._reply = self._reply, None
        self._laid_out = "", 0
        return reply
