"""The chat: what the person types becomes requests, and what the session does is drawn."""

import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import anyio
from anyio.abc import TaskGroup
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText

from agentd.cli.approvals import overruled
from agentd.cli.asking import decision_of
from agentd.cli.exits import Exit
from agentd.client import RpcError
from agentd.client._wire import Json
from agentd.terminal import bar
from agentd.terminal.cards import card
from agentd.terminal.commands import COMMANDS, CommandCompleter, is_command, run_command
from agentd.terminal.conversation import Conversation
from agentd.terminal.editor import Editor
from agentd.terminal.inbox import Inbox
from agentd.terminal.issues import issues_named
from agentd.terminal.page import Page
from agentd.terminal.shell import ShellCommand
from agentd.terminal.story import spoken

_TICK = 0.1  # seconds
_FOOT = 6  # rows that an approval must leave for the status, the prompt and the bar


class Chat:
    _tasks: TaskGroup

    def __init__(self, conversation: Conversation, *, fetches_issues: bool) -> None:
        self.conversation, self._fetches_issues = conversation, fetches_issues
        self._inbox, self._completer = Inbox(), CommandCompleter()
        self._editor = Editor(self, self._inbox, self._completer)
        self._following, self._in_order = anyio.CancelScope(), anyio.Lock()
        self._shell: ShellCommand | None = None
        self._leaves_when_idle = False
        self._warned_of: object = None

    @property
    def page(self) -> Page:
        return self.conversation.story.page

    async def run(self, first: str | None) -> None:
        async with anyio.create_task_group() as self._tasks:
            self._tasks.start_soon(self._follow, self._following)
            self._tasks.start_soon(self._tick)
            self._tasks.start_soon(self._leave_on_signal)
            self._tasks.start_soon(self._completer.learn_models, self)
            if first:
                self.submit(first)
            with suppress(EOFError, OSError):  # the terminal has hung up
                await self._editor.application.run_async(handle_sigint=False, set_exception_handler=False)
            self._tasks.cancel_scope.cancel()

    def log(self, text: str) -> None:
        self.page.note(text)
        self._redraw()

    def paint(self, columns: int, rows: int) -> tuple[list[str], list[str]]:
        story, inbox = self.conversation.story, self._inbox
        if inbox.update(self.conversation.approvals):
            self._editor.reply.reset()
            asking = card(inbox.shown, story, columns, rows - _FOOT) if inbox.shown else []
            self.page.add("block", *asking)
            finished = story.ink.rows(self.page.take(), columns)
        else:
            finished = []
        self._editor.follow_inbox()
        live = []
        if not inbox.shown:  # other news waits, so that the prompt stays below what it asks about
            live = story.live(columns, max(rows // 2 - 2, 3))
            live += story.ink.rows(self._shell.progress() if self._shell else [], columns)
            finished += story.ink.rows(self.page.take(), columns)
        return finished, [*live, *story.ink.rows(bar.above_input(self.conversation, inbox), columns)]

    def status_bar(self) -> AnyFormattedText:
        columns = self._editor.canvas.get_size().columns
        row = bar.status(self.conversation, columns, leaves_when_idle=self._leaves_when_idle)
        return ANSI(self.conversation.story.ink.rows([row], columns)[0])

    def submit(self, text: str) -> None:
        self._warned_of = None
        if text.startswith("!"):
            self._attempt(partial(self._run_shell, text[1:].strip()), text, in_order=False)
        elif is_command(text):
            self._attempt(partial(run_command, self, text), text)
        else:
            self._attempt(partial(self._say, text), text)

    def answer(self, text: str) -> bool:
        if is_command(text) and text[1:].partition(" ")[0] in COMMANDS:
            self.submit(text)
        elif (approval := self._inbox.shown) and (decision := decision_of(approval, text)):
            self._inbox.decided(approval["approval_id"])
            self._editor.follow_inbox()
            self._attempt(partial(self._decide, approval, decision))
        else:
            self._inbox.aside = "That is no answer. Tab turns to a message instead."
            return False
        return True

    def interrupt(self, *, may_leave: bool) -> None:
        if self._shell:
            self._shell.stop()
        elif self.conversation.open_turns or self._in_order.locked():
            self._attempt(self.conversation.cancel)
        elif may_leave and self._was_warned("Ctrl+C again leaves"):
            self._exit()

    def ask_to_leave(self) -> None:
        self._attempt(self.leave, in_order=self.conversation.is_connected)

    async def leave(self) -> None:
        if not self._would_suspend or self._was_warned(bar.NO_DAEMON):
            self._exit()

    async def leave_when_idle(self) -> None:
        self._leaves_when_idle = True

    async def start_anew(self) -> None:
        if self._would_suspend:
            raise Exit("there is no daemon to go on with this turn; wait for it, or cancel it with Esc")
        old = self.conversation
        self.page.add("block", *bar.farewell(old))
        new = Conversation(old.backend, old.settings, page=self.page)
        await new.open()
        self._following.cancel()
        self.conversation, self._following = new, anyio.CancelScope()
        self._tasks.start_soon(self._follow, self._following)

    @property
    def _would_suspend(self) -> bool:
        return bool(self.conversation.open_turns) and not self.conversation.backend.to_daemon

    def _was_warned(self, warning: str) -> bool:
        if self._warned_of == warning:
            return True
        self._warned_of = warning
        self._complain(warning)
        return False

    def _complain(self, text: str) -> None:
        self.page.warn(text)
        self._inbox.aside = text

    def _attempt(
        self, work: Callable[[], Awaitable[None]], typed: str = "", *, in_order: bool = True
    ) -> None:
        """What is refused goes back into the draft."""

        async def attempt() -> None:
            try:
                async with self._in_order if in_order else anyio.Lock():
                    await work()
            except (Exit, RpcError, OSError) as error:
                self._complain(str(error))
                if not self._editor.draft.text and not is_command(typed):
                    self._editor.draft.document = Document(typed)
            self._redraw()

        self._tasks.start_soon(attempt)

    async def _say(self, text: str) -> None:
        cwd = self.conversation.settings["cwd"]
        await self.conversation.say(
            text, await issues_named(text, cwd, self.page) if self._fetches_issues else []
        )

    async def _decide(self, approval: Json, decision: Json) -> None:
        conversation = self.conversation
        try:
            standing = await conversation.backend.call(
                "approval/decide", approval_id=approval["approval_id"], **decision
            )
        except (RpcError, ConnectionError):
            self._inbox.undecided(approval["approval_id"])
            raise
        if complaint := overruled(standing, decision):
            self.page.warn(complaint)
        if not conversation.backend.to_daemon:
            self._tasks.start_soon(conversation.resume)

    async def _run_shell(self, command: str) -> None:
        if not command or self._shell:
            raise Exit("a command is still running; Esc stops it" if command else "put a command after the !")
        shell = self._shell = ShellCommand(command)
        try:
            finished = await shell.run(self.conversation.settings["cwd"])
        finally:
            self._shell = None
        self.page.add("block", spoken(command, "!"), *shell.shown())
        if finished:
            await self.conversation.start("", task="add", attachments=[shell.attachment()])

    async def _follow(self, scope: anyio.CancelScope) -> None:
        with scope:
            await self.conversation.follow(self._redraw)

    async def _tick(self) -> None:
        while True:
            await anyio.sleep(_TICK)
            self._inbox.take_keys_if_quiet(self._editor.draft.text)
            self._editor.follow_inbox()
            if self.conversation.open_turns or self._shell:
                self._redraw()
            elif self._leaves_when_idle and not self.conversation.story.is_running:
                self._exit()

    async def _leave_on_signal(self) -> None:
        with anyio.open_signal_receiver(signal.SIGHUP, signal.SIGTERM, signal.SIGINT) as signals:
            async for _ in signals:
                self._exit()

    def _redraw(self) -> None:
        self._editor.application.invalidate()

    def _exit(self) -> None:
        if (application := self._editor.application).is_running and not application.is_done:
            application.exit()
