"""The chat's slash commands, and their completion."""

import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol, get_args

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from rich.table import Table

from agentd.cli.exits import Exit
from agentd.client import RpcError
from agentd.terminal.conversation import OWN_MODEL, Conversation
from agentd.terminal.page import Page
from agentd.terminal.text import clean, cost, counted, dotted, tokens
from ports.model_choice import Effort
from ports.modes import MODES

_EFFORTS = get_args(Effort)
_COMMAND = re.compile(r"/([\w-]*)(?:\s+(.*))?", re.DOTALL)  # so /etc/hosts is a message
_KEYS = (
    ("Enter", "send; while a turn runs, steer it"),
    ("Alt+Enter", "a new line; also Ctrl+J, or \\ and Enter"),
    ("Esc", "cancel the turn"),
    ("Up, Ctrl+R", "earlier messages"),
    ("Tab", "complete; go between a draft and an approval"),
    ("Ctrl+D", "leave"),
    ("!COMMAND", "run it yourself, and let the agent see it"),
)


class Controls(Protocol):
    """What a command can do with the chat."""

    conversation: Conversation

    @property
    def page(self) -> Page: ...

    async def start_anew(self) -> None: ...

    async def leave_when_idle(self) -> None: ...

    async def leave(self) -> None: ...


class Command(NamedTuple):
    summary: str
    run: Callable[[Controls, str], Awaitable[None]]
    argument: str = ""
    choices: Sequence[str] = ()


def is_command(text: str) -> bool:
    return _COMMAND.fullmatch(text.rstrip()) is not None


async def run_command(chat: Controls, text: str) -> None:
    """Raises Exit for a mistake."""
    name, argument = [*text[1:].split(None, 1), "", ""][:2]
    command, argument = COMMANDS.get({"exit": "quit", "": "help"}.get(name, name)), argument.strip()
    if command is None:
        raise Exit(f"there is no /{name}; /help lists the commands, and a leading space sends it as text")
    if argument and not command.argument:
        raise Exit(f"/{name} takes no argument")
    if argument and command.choices and argument not in command.choices:
        raise Exit(f"/{name} takes one of {', '.join(command.choices)}")
    await command.run(chat, argument)


async def _model(chat: Controls, name: str) -> None:
    if name and ("/" not in name.strip("/") or len(name.split()) > 1):
        raise Exit("a model is named as provider/name; `agentd models` lists them")
    if name:
        chat.conversation.settings["model"] = name
    chat.page.note(
        f"model {chat.conversation.setting('model') or 'not set'}{', from the next turn' * bool(name)}"
    )


async def _effort(chat: Controls, effort: str) -> None:
    model = chat.conversation.setting("model")
    if not model:
        raise Exit("choose a model first, with /model")
    if model.startswith(OWN_MODEL):
        raise Exit("the agent's runtime.json sets its effort; edit that, or choose another /model")
    base, _, present = model.rpartition("/")
    base, present = (base, present) if present in _EFFORTS and "/" in base else (model, "default")
    if effort:
        await _model(chat, base if effort == "default" else f"{base}/{effort}")
    else:
        chat.page.note(f"effort {present}")


async def _mode(chat: Controls, mode: str) -> None:
    conversation = chat.conversation
    if mode and conversation.is_stored:
        await conversation.backend.change_mode(conversation.session_id, mode)  # its event tells of it
        conversation.settings["mode"] = mode
        return
    if mode:
        conversation.defaults |= await conversation.gate(mode)
        conversation.settings["mode"] = mode
    chat.page.note(f"mode {conversation.setting('mode')}")


async def _compact(chat: Controls, _: str) -> None:
    if not chat.conversation.is_stored:
        raise Exit("there is nothing to compact yet")
    await chat.conversation.start("", task="compact")


async def _status(chat: Controls, _: str) -> None:
    conversation = chat.conversation
    where = "the daemon" if conversation.backend.to_daemon else "this process"
    rows = [("session", conversation.session_id), ("runs in", where)]
    rows += [(name, conversation.setting(name)) for name in ("cwd", "agent", "model", "mode")]
    if session := conversation.session:
        rows.append(
            (
                "used",
                dotted(counted(session["turns"], "turn"), tokens(session["usage"]), cost(session["usage"])),
            )
        )
    chat.page.add("block", _table(rows))


async def _help(chat: Controls, _: str) -> None:
    commands = [(f"/{name} {one.argument}", one.summary) for name, one in COMMANDS.items()]
    chat.page.add("block", _table([*commands, *_KEYS]))


def _table(rows: Sequence[tuple[str, str]]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="cyan", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in rows:
        if value:
            table.add_row(name, clean(value))
    return table


COMMANDS = {
    "model": Command("show or change the model", _model, "[NAME]"),
    "effort": Command("show or change how hard it thinks", _effort, "[LEVEL]", (*_EFFORTS, "default")),
    "mode": Command("show or change what runs unasked", _mode, "[MODE]", MODES),
    "compact": Command("summarise the conversation to make room", _compact),
    "status": Command("show the session, its settings and its cost", _status),
    "new": Command("start another session", lambda chat, _: chat.start_anew()),
    "wait": Command("leave once the turn has ended", lambda chat, _: chat.leave_when_idle()),
    "quit": Command("leave", lambda chat, _: chat.leave()),
    "help": Command("list the commands and keys", _help),
}


class CommandCompleter(Completer):
    def __init__(self) -> None:
        self._models: list[str] = []

    async def learn_models(self, chat: Controls) -> None:
        """Those that have been used lately: the protocol has no list of all."""
        conversation = chat.conversation
        with suppress(ConnectionError, RpcError):
            page = await conversation.backend.call("session/list", order="updated")
            names = (conversation.defaults["model"], *(session["model"] for session in page["sessions"]))
            self._models = [name for name in dict.fromkeys(names) if name and name.isprintable()]

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        if not (typed := _COMMAND.fullmatch(document.text_before_cursor)):
            return
        name, argument = typed.groups()
        if argument is None:
            offers, word = {f"/{key}": one.summary for key, one in COMMANDS.items()}, f"/{name}"
        else:
            choices = self._models if name == "model" else COMMANDS[name].choices if name in COMMANDS else ()
            offers, word = dict.fromkeys(choices, ""), argument
        for offer, summary in offers.items():
            if offer.startswith(word):
                yield Completion(offer, -len(word), display_meta=summary)
