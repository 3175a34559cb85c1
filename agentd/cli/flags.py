"""Groups of flags that several commands take."""

from argparse import ArgumentParser

from agentd.cli import run
from agentd.cli.request import amount, count, identifier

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
    flag("--no-issues", action="store_true", help="do not fetch the GitHub issue that a #123 stands for")


def turn(sub: ArgumentParser) -> None:
    flag = sub.add_argument
    flag("--session", type=identifier, metavar="ID", help="continue this session, or create it")
    flag(
        "--turn-id",
        type=identifier,
        metavar="ID",
        help="repeating a run with the same id replays or resumes it",
    )
    flag("--model", metavar="PROVIDER/NAME", help="with an optional /low ... /max effort suffix")
    flag("--mode", help=MODES)
    flag("--approver", help=APPROVERS)
    flag("--cwd", default=".", metavar="DIR", help="the workspace; default: here")
    flag("--schema", metavar="FILE", help="the answer must be JSON that fits this JSON Schema")
    flag("--max-steps", type=count, metavar="N", help="model calls")
    flag("--max-tokens", type=count, metavar="N", help="input and output, over the whole turn")
    flag("--max-cost", type=amount, metavar="USD")
    flag("--timeout", type=amount, metavar="SECONDS")
    flag(
        "--env",
        action="append",
        default=[],
        metavar="NAME",
        help="pass this variable to commands; repeatable",
    )
    flag("--no-tools", action="store_true", help="give the model no tools")
    reporting(sub, detachable=True)


def reporting(sub: ArgumentParser, *, detachable: bool) -> None:
    sub.add_argument("--allow-blocked", action="store_true", help="exit 0, not 3, if a call was blocked")
    sub.add_argument("--quiet", action="store_true", help="print no progress")
    run.add_reconnect_flag(sub)
    where = sub.add_mutually_exclusive_group()
    where.add_argument(
        "--standalone", action="store_true", help="run in this process even if a daemon answers"
    )
    if detachable:
        where.add_argument(
            "--detach", action="store_true", help="print the turn's id and leave it to the daemon"
        )
