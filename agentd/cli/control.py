"""The commands that act on the service: serve, worker, cancel, steer, mode and sessions delete."""

from argparse import Namespace
from typing import Literal

from agentd import interpreter
from agentd.cli import exits, terminal
from agentd.cli.link import Link, open_link
from agentd.cli.request import read_prompt
from agentd.client import RpcError


def serve(arguments: Namespace) -> int:
    interpreter.tune(as_daemon=True)
    from agentd import daemon

    with exits.in_this_process():
        daemon.serve()
    return 0


def worker(arguments: Namespace) -> int:
    interpreter.tune(as_daemon=True)
    from agentd.worker import work

    with exits.in_this_process():
        work()
    return 0


def cancel(arguments: Namespace) -> int:
    with open_link(reconnect=arguments.reconnect) as link:
        session_id, turn_id = find(link, arguments.id, prefer="turn")
        if turn_id is None:
            open_turns = link.call("session/get", session_id=session_id)["open_turns"]
            if not open_turns:
                terminal.progress(f"Session {session_id} has no unfinished turn.")
                return 0
            turn_id = open_turns[0]["turn_id"]
        link.call("turn/cancel", turn_id=turn_id)
        result = link.call("turn/wait", turn_id=turn_id)
    ended = "cancelled" if result["status"] == "cancelled" else f"had already ended: {result['status']}"
    return terminal.confirm(arguments.output, result, f"turn {turn_id} {ended}")


def steer(arguments: Namespace) -> int:
    prompt = read_prompt(arguments.prompt)
    with open_link() as link:
        session_id, turn_id = find(link, arguments.id, prefer="session")
        started = link.call("session/steer", session_id=session_id, prompt=prompt, turn_id=turn_id)
    return terminal.confirm(arguments.output, started, started["turn_id"])


def mode(arguments: Namespace) -> int:
    with open_link() as link:
        session_id, _ = find(link, arguments.id, prefer="session")
        session = link.call("session/mode", session_id=session_id, mode=arguments.mode)
    return terminal.confirm(arguments.output, session, f"session {session_id} is in mode {session['mode']}")


def delete(arguments: Namespace) -> int:
    """One that cannot be deleted does not save the rest."""
    code, deleted = 0, []
    with open_link() as link:
        for session_id in arguments.ids:
            try:
                link.call("session/delete", session_id=session_id)
            except RpcError as error:
                terminal.progress(f"agentd: {error}")
                code = exits.code_for_error(error)
                continue
            deleted.append(session_id)
            if arguments.output == "text":
                terminal.show(f"deleted {session_id}")
    if arguments.output == "json":
        terminal.show_json({"deleted": deleted})
    return code


def find(link: Link, name: str, prefer: Literal["session", "turn"]) -> tuple[str, str | None]:
    """The session and, if `name` is a turn's id, that turn."""
    for kind in ("session", "turn") if prefer == "session" else ("turn", "session"):
        try:
            if kind == "turn":
                return link.call("turn/get", turn_id=name)["session_id"], name
            return link.call("session/get", session_id=name)["session"]["session_id"], None
        except RpcError as error:
            if error.kind != "not_found":
                raise
    raise exits.Exit(f"there is no session or turn {name!r}; `agentd sessions` lists the sessions")
