"""From the command's flags to a running chat."""

from argparse import Namespace
from contextlib import ExitStack, suppress

import anyio

from agentd.bridges.backend import Backend, daemon_answers, open_backend
from agentd.cli import exits, terminal
from agentd.cli.request import assumed_settings, start_params
from agentd.client import RpcError
from agentd.client._wire import Json
from agentd.terminal.bar import farewell
from agentd.terminal.chat import Chat
from agentd.terminal.conversation import Conversation
from agentd.terminal.text import clean

_FOR_EACH_TURN = ("cwd", "model", "mode", "approver", "agent", "env", "limits")


def open_chat(arguments: Namespace) -> int:
    params = start_params(Namespace(**vars(arguments) | {"cwd": arguments.cwd or "."}))
    settings = {name: params[name] for name in _FOR_EACH_TURN}
    if not arguments.standalone and daemon_answers():
        return anyio.run(_run, arguments, settings | {"assume": assumed_settings()}, True)
    with exits.in_this_process():
        return anyio.run(_run, arguments, settings, False)


async def _run(arguments: Namespace, settings: Json, to_daemon: bool) -> int:
    async with open_backend(to_daemon, arguments.reconnect) as backend:
        conversation = Conversation(backend, settings, await _session_id(backend, arguments, settings["cwd"]))
        # An agent's standing session is shared, so its last turn may be a schedule's, elsewhere and in auto.
        inherits = bool(arguments.session or arguments.latest)
        await conversation.open(
            must_exist=arguments.must_exist, keeps_cwd=inherits and arguments.cwd is None, inherits=inherits
        )
        chat = Chat(conversation, fetches_issues=not arguments.no_issues)
        with ExitStack() as undo:
            if not to_daemon:
                from agentd.terminal.logs import logs_shown_by

                undo.enter_context(logs_shown_by(chat.log))
            await chat.run(arguments.first)
    for line in farewell(chat.conversation):
        terminal.progress(clean(line))
    return 0


async def _session_id(backend: Backend, arguments: Namespace, cwd: str) -> str | None:
    if arguments.latest:
        page = await backend.call("session/list", search=cwd[-200:], order="updated", limit=1000)
        for session in page["sessions"]:
            if session["cwd"] == cwd and arguments.agent in (None, session["agent"]):
                return str(session["session_id"])
        raise exits.Exit(f"there is no session in {cwd} to continue; leave out --continue")
    if arguments.agent and not arguments.session:
        with suppress(RpcError):  # it is only a table of the config, or opening will say what is wrong
            return str(
                (await backend.call("agent/inspect", agent=arguments.agent, cwd=cwd))["standing_session"]
            )
    session_id: str | None = arguments.session
    return session_id
