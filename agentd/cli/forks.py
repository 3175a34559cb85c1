"""`agentd fork`."""

import shlex
from argparse import ArgumentTypeError, Namespace

from agentd.cli import flags, run, terminal
from agentd.cli.commands import TURN_OUTPUTS, Commands
from agentd.cli.exits import Exit
from agentd.cli.link import open_link
from agentd.cli.request import identifier, real_path
from agentd.client._wire import Json

_EXAMPLE = """nightly --at 42 --model openai/gpt-5.5 "Try it without the cache"

With no PROMPT and no --resume, it only prints the new session's id. Otherwise it goes on as `agentd run`."""
_OWN_HELP = {
    "session": "the fork's id; default: a new one",
    "model": "for the fork's turns; default: the original's",
    "cwd": "the workspace; default: the original's",
}
# Without a turn to apply to, they would be dropped in silence.
_FOR_A_TURN = (
    *("stdin", "attach", "turn_id", "mode", "approver", "schema", "env", "no_tools", "detach"),
    *("max_steps", "max_tokens", "max_cost", "timeout"),
)


def register(commands: Commands) -> None:
    sub = commands.add("fork", fork, "branch a session's conversation at an event", _EXAMPLE, TURN_OUTPUTS)
    sub.add_argument("source", metavar="SESSION", type=identifier)
    sub.add_argument(
        "--at", type=_seq, metavar="SEQ", help="the last event to keep, from `agentd show`; default: all"
    )
    sub.add_argument("--resume", action="store_true", help="let the model go on from there, with no prompt")
    flags.prompt(sub)
    flags.turn(sub)
    sub.set_defaults(cwd=None, task="answer")
    for action in sub._actions:
        action.help = _OWN_HELP.get(action.dest, action.help)
        if action.dest == "prompt":  # as "?", argparse would take it for absent once a flag follows SESSION
            action.nargs, action.metavar, action.help = None, "[PROMPT]", "the fork's first; - for stdin"


def _seq(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise ArgumentTypeError(f"{text!r} is not an event's number; `agentd show SESSION` has them")
    return int(text)


def fork(arguments: Namespace) -> int:
    if arguments.resume and (arguments.prompt is not None or arguments.stdin):
        raise Exit("--resume takes no prompt")
    goes_on = arguments.resume or arguments.prompt is not None or arguments.stdin
    if not goes_on and (flag := next((name for name in _FOR_A_TURN if getattr(arguments, name)), None)):
        raise Exit(f"--{flag.replace('_', '-')} is for a turn; give a PROMPT or --resume too")
    with open_link(standalone=arguments.standalone, reconnect=arguments.reconnect) as link:
        forked = link.call(
            "session/fork",
            session_id=arguments.source,
            at=arguments.at,
            new_session_id=arguments.session,
            model=arguments.model,
            cwd=arguments.cwd and real_path(arguments.cwd, "--cwd"),
        )
    if not arguments.quiet:
        terminal.progress(f"forked {forked['source']} at {forked['at']} as {forked['session_id']}")
    if not goes_on:
        if arguments.output == "text" and not arguments.quiet:
            terminal.progress(f"to go on: {_continuation(forked)}")
        return terminal.confirm(
            "text" if arguments.output == "text" else "json", forked, forked["session_id"]
        )
    arguments.session, arguments.cwd = forked["session_id"], forked["cwd"]
    arguments.agent, arguments.model = forked["agent"], forked["model"]
    if arguments.resume:
        arguments.task, arguments.prompt = "generate", ""
    return run.run(arguments)


def _continuation(forked: Json) -> str:
    chosen = {"--session": "session_id", "--cwd": "cwd", "--agent": "agent", "--model": "model"}
    words = [word for flag, name in chosen.items() if forked[name] for word in (flag, forked[name])]
    return f"agentd run {shlex.join(words)} PROMPT"
