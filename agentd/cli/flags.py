"""Groups of flags that several commands take."""

from argparse import ArgumentParser, ArgumentTypeError, _ActionsContainer
from contextlib import suppress

from agentd.cli.request import amount, count, identifier
from agentd.client import _patience

MODES = "readonly, plan, standard, auto or auto-with-judge"
APPROVERS = "who answers when a call needs approval: prompt, park, judge or block"


def situation(sub: ArgumentParser) -> None:
    sub.add_argument("--mode", help=MODES)
    sub.add_argument("--agent", metavar="NAME")
    place(sub)


def place(sub: ArgumentParser) -> None:
    sub.add_argument("--cwd", default=".", metavar="DIR", help="the workspace; default: here")
    sub.add_argument(
        "--standalone", action="store_true", help="use the local config even if a daemon answers"
    )


def prompt(sub: ArgumentParser) -> None:
    flag = sub.add_argument
    flag("prompt", metavar="PROMPT", nargs="?", help="default: stdin")
    flag("--stdin", action="store_true", help="add stdin to the prompt")
    flag("--attach", action="append", default=[], metavar="FILE", help="text, an image or a PDF; repeatable")
    issues(sub)


def issues(sub: ArgumentParser) -> None:
    sub.add_argument(
        "--no-issues", action="store_true", help="do not fetch the GitHub issue that a #123 stands for"
    )


def turn(sub: ArgumentParser, *, calls_model: bool = True, answers: bool = True) -> None:
    """Those of one turn that the command sees through. It gets none that could have no effect."""
    flag = sub.add_argument
    flag("--session", type=identifier, metavar="ID", help="continue this session, or create it")
    flag(
        "--turn-id",
        type=identifier,
        metavar="ID",
        help="repeating a run with the same id replays or resumes it",
    )
    flag("--cwd", default=".", metavar="DIR", help="the workspace; default: here")
    choices(sub, approver=answers)
    if answers:
        flag("--schema", metavar="FILE", help="the answer must be JSON that fits this JSON Schema")
    if calls_model:
        limits(sub)
        flag("--no-tools", action="store_true", help="give the model no tools")
    env(sub)
    reporting(sub, detachable=True)


def choices(sub: ArgumentParser, *, approver: bool = True) -> None:
    sub.add_argument("--model", metavar="PROVIDER/NAME", help="with an optional /low ... /max effort suffix")
    sub.add_argument("--mode", help=MODES)
    if approver:
        sub.add_argument("--approver", help=APPROVERS)


def limits(sub: ArgumentParser) -> None:
    flag = sub.add_argument_group("limits, for each turn").add_argument
    flag("--max-steps", type=count, metavar="N", help="model calls")
    flag("--max-tokens", type=count, metavar="N", help="input and output together")
    flag("--max-cost", type=amount, metavar="USD", help="the model's price must be known")
    flag("--timeout", type=amount, metavar="SECONDS", help="time spent parked does not count")


def env(sub: ArgumentParser) -> None:
    summary = "pass this variable to commands; repeatable"
    sub.add_argument("--env", action="append", default=[], metavar="NAME", help=summary)


def conversation(sub: ArgumentParser) -> None:
    """Those of a command that stays, and starts turn after turn."""
    choices(sub)
    limits(sub)
    env(sub)
    _standalone(sub)
    reconnect(sub)


def reporting(sub: ArgumentParser, *, detachable: bool) -> None:
    sub.add_argument("--allow-blocked", action="store_true", help="exit 0, not 3, if a call was blocked")
    sub.add_argument("--quiet", action="store_true", help="print no progress")
    reconnect(sub)
    where = sub.add_mutually_exclusive_group()
    _standalone(where)
    if detachable:
        where.add_argument(
            "--detach", action="store_true", help="print the turn's id and leave it to the daemon"
        )


def reconnect(sub: ArgumentParser) -> None:
    sub.add_argument(
        "--reconnect",
        type=_seconds,
        default=_patience.DEFAULT,
        metavar="SECONDS",
        help="how long to wait for a daemon that went away; default: %(default)s, and 0 for not at all",
    )


def _standalone(sub: _ActionsContainer) -> None:
    sub.add_argument("--standalone", action="store_true", help="run in this process even if a daemon answers")


def _seconds(text: str) -> float:
    with suppress(ValueError):
        return _patience.checked(float(text))
    raise ArgumentTypeError(f"{text!r} is not a number of seconds, 0 or more")
