"""`agentd chat` and `agentd attach`."""

import os
from argparse import ArgumentParser, Namespace

from agentd.cli import flags, terminal
from agentd.cli.commands import Commands
from agentd.cli.display import can_draw
from agentd.cli.exits import Exit
from agentd.cli.link import open_link
from agentd.cli.listings import transcript
from agentd.cli.request import identifier


def register(commands: Commands) -> None:
    sub = commands.add("chat", chat, "talk with an agent at this terminal", "--mode auto")
    sub.add_argument("first", metavar="PROMPT", nargs="?", help="the first message")
    which = sub.add_mutually_exclusive_group()
    which.add_argument("--session", type=identifier, metavar="ID", help="continue this session, or create it")
    which.add_argument(
        "--continue", dest="latest", action="store_true", help="continue this directory's latest session"
    )
    sub.add_argument(
        "--agent", metavar="NAME", help="talk with this agent, in its standing session by default"
    )
    _turn_flags(sub)
    sub.set_defaults(must_exist=False)

    sub = commands.add(
        "attach", attach, "join a session: see its last turns, follow it and take part", "nightly"
    )
    sub.add_argument("session", type=identifier, metavar="SESSION")
    _turn_flags(sub)
    sub.set_defaults(must_exist=True, first=None, latest=False, agent=None)


def _turn_flags(sub: ArgumentParser) -> None:
    sub.add_argument("--cwd", metavar="DIR", help="the workspace; default: the session's, or here")
    flags.issues(sub)
    flags.conversation(sub)


def chat(arguments: Namespace) -> int:
    if not (can_draw(0) and can_draw(1)):
        raise Exit("a chat needs a terminal, and a TERM other than dumb; use `agentd run --session ID` here")
    from agentd.terminal.opening import open_chat

    return open_chat(arguments)


def attach(arguments: Namespace) -> int:
    """Where nothing can be drawn it only follows, as `agentd show` would print."""
    if can_draw(0) and can_draw(1):
        return chat(arguments)
    with open_link(standalone=arguments.standalone, reconnect=arguments.reconnect) as link:
        subscription = link.exchange("session/subscribe", session_id=arguments.session, deltas=False)
        for line in transcript(link.stream(subscription)):
            terminal.show(line)
            if os.path.samestat(
                os.fstat(1), os.stat(os.devnull)
            ):  # where output goes once its reader has left
                break
    return 0
