"""The foot of the chat: live rows, the draft or an approval's answer, and the status bar."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from prompt_toolkit.application import Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer
from prompt_toolkit.filters import Condition, has_completions, has_focus, is_searching
from prompt_toolkit.formatted_text import AnyFormattedText
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    BufferControl,
    ConditionalContainer,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.layout.processors import BeforeInput
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar

from agentd import places
from agentd.cli.asking import CHOICES
from agentd.terminal.canvas import Canvas
from agentd.terminal.history import PrivateHistory
from agentd.terminal.inbox import Inbox

_STYLE = Style.from_dict(
    {
        "mark": "bold ansicyan",
        "choices": "bold ansiyellow",
        "completion-menu": "bg:default fg:default",
        "completion-menu.completion.current": "bg:default fg:default reverse",
        "completion-menu.meta.completion": "bg:default fg:default dim",
        "completion-menu.meta.completion.current": "bg:default fg:default",
    }
)
_TALLEST_DRAFT = 6
_ESCAPE_WAIT = 0.05  # seconds, to tell Esc from the start of Alt+Enter or an arrow


class Listener(Protocol):
    def paint(self, columns: int, rows: int) -> tuple[list[str], list[str]]: ...

    def status_bar(self) -> AnyFormattedText: ...

    def submit(self, text: str) -> None: ...

    def answer(self, text: str) -> bool:
        """False if it is no answer."""

    def interrupt(self, *, may_leave: bool) -> None: ...

    def ask_to_leave(self) -> None: ...


class Editor:
    def __init__(self, listener: Listener, inbox: Inbox, completer: Completer) -> None:
        self._listener, self._inbox = listener, inbox
        history = PrivateHistory(Path(places.home(), "chat-history"))
        self.draft = Buffer(history=history, completer=completer, complete_while_typing=True)
        self.reply = Buffer()
        self.canvas = Canvas(listener.paint)
        self.application: Application[None] = Application(
            Layout(self._layout(), self.draft),
            style=_STYLE,
            key_bindings=self._keys(),
            output=self.canvas,
            erase_when_done=True,
            min_redraw_interval=0.03,
            before_render=self.canvas.begin_frame,
            after_render=self.canvas.end_frame,
        )
        self.application.ttimeoutlen = self.application.timeoutlen = _ESCAPE_WAIT
        self.application.key_processor.before_key_press += lambda _: inbox.note_key()

    def follow_inbox(self) -> None:
        layout = self.application.layout
        if self._inbox.has_keys != layout.has_focus(self.reply):
            layout.focus(self.reply if self._inbox.has_keys else self.draft)

    def _layout(self) -> HSplit:
        asked, search = Condition(lambda: self._inbox.has_keys), SearchToolbar()
        draft = Window(
            BufferControl(self.draft, search_buffer_control=search.control, preview_search=True),
            height=Dimension(min=1, max=_TALLEST_DRAFT),
            dont_extend_height=True,
            wrap_lines=True,
            get_line_prefix=lambda line, fold: [("class:mark", "  " if line or fold else "> ")],
        )
        choices = BeforeInput(self._choices, "class:choices")
        reply = Window(BufferControl(self.reply, [choices]), dont_extend_height=True, wrap_lines=True)
        return HSplit(
            [
                _rows(self.canvas.live),
                ConditionalContainer(draft, ~asked),
                ConditionalContainer(reply, asked),
                search,
                CompletionsMenu(max_height=9),
                _rows(self._listener.status_bar),
                Window(height=Dimension(preferred=0)),  # takes up what the live rows have given back
            ]
        )

    def _choices(self) -> str:
        return CHOICES[self._inbox.shown["kind"]] if self._inbox.shown else ""

    def _keys(self) -> KeyBindings:
        keys, listener, draft = KeyBindings(), self._listener, self.draft
        drafting, is_asked = has_focus(draft), Condition(lambda: self._inbox.shown is not None)

        @keys.add("enter", filter=drafting)
        def send(event: KeyPressEvent) -> None:
            if draft.document.text_before_cursor.endswith("\\"):
                draft.delete_before_cursor()
                draft.newline(copy_margin=False)
            elif (text := draft.text).strip():
                draft.reset(append_to_history=True)
                listener.submit(text)

        @keys.add("enter", filter=has_focus(self.reply))
        def answer(event: KeyPressEvent) -> None:
            if listener.answer(self.reply.text.strip()):
                self.reply.reset()

        @keys.add("escape", "enter", filter=drafting)
        @keys.add("c-j", filter=drafting)
        def new_line(event: KeyPressEvent) -> None:
            draft.newline(copy_margin=False)

        @keys.add("tab", filter=is_asked & ~has_completions & ~is_searching)
        def switch(event: KeyPressEvent) -> None:
            self._inbox.switch()
            self.follow_inbox()

        @keys.add("escape", filter=~is_searching)
        def escape(event: KeyPressEvent) -> None:
            if draft.complete_state:
                draft.cancel_completion()
            else:
                listener.interrupt(may_leave=False)

        @keys.add("c-c", filter=~is_searching)
        def clear(event: KeyPressEvent) -> None:
            if event.current_buffer.text:
                event.current_buffer.reset()
            else:
                listener.interrupt(may_leave=True)

        is_empty = Condition(lambda: not self.application.current_buffer.text)
        keys.add("c-d", filter=is_empty & ~is_searching)(lambda _: listener.ask_to_leave())
        keys.add("c-z")(lambda event: event.app.suspend_to_background())
        return keys


def _rows(text: Callable[[], AnyFormattedText]) -> Window:
    return Window(FormattedTextControl(text), dont_extend_height=True)
