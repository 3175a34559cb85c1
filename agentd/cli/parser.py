"""The commands and their flags."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable

from agentd import __version__
from agentd.cli import control, listings, run
from agentd.cli.request import amount, count, identifier

_EXIT_CODES = """
exit codes:
  0 completed    1 failed or stopped    2 bad usage or configuration    3 blocked
  4 limit        5 parked               130, 143 cancelled"""
_TWO_OUTPUTS, _THREE_OUTPUTS = ("text", "json"), ("text", "json", "jsonl")


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(prog="agentd", description="Run AI agents unattended.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"agentd {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(
        name: str,
        command: Callable[[Namespace], int],
        summary: str,
        example: str,
        outputs: tuple[str, ...] = (),
    ) -> ArgumentParser:
        sub = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"example:\n  agentd {name} {example}".rstrip(),
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        sub.set_defaults(command=command)
        if outputs:
            sub.add_argument("--output", choices=outputs, default="text", help="default: text")
        return sub

    add("serve", control.serve, "run the daemon in the foreground", "")
    example = f'--mode auto "Fix the failing test"\n{_EXIT_CODES}'
    _run_flags(
        add("run", run.run, "run one turn, through the daemon if there is one", example, _THREE_OUTPUTS)
    )

    sub = add(
        "wait", run.wait, "wait for a turn, resuming it if need be", f"fix-42\n{_EXIT_CODES}", _THREE_OUTPUTS
    )
    sub.add_argument("turn_id", metavar="TURN")
    _reporting_flags(sub, detachable=False)

    sub = add("cancel", control.cancel, "cancel a turn, or a session's current turn", "fix-42", _TWO_OUTPUTS)
    sub.add_argument("id", metavar="TURN|SESSION")

    sub = add("steer", control.steer, "add to a running turn", 'nightly "Skip the docs"', _TWO_OUTPUTS)
    sub.add_argument("id", metavar="SESSION|TURN")
    sub.add_argument("prompt", metavar="PROMPT", nargs="?", help="default: stdin")

    sub = add("sessions", listings.sessions, "list sessions, newest first", "--limit 10", _TWO_OUTPUTS)
    sub.add_argument("--limit", type=count, default=100, metavar="N", help="default: 100")
    sub.add_argument("--cursor", metavar="SESSION", help="start after this session")

    sub = add("show", listings.show, "print a session's or a turn's history", "nightly", _THREE_OUTPUTS)
    sub.add_argument("id", metavar="SESSION|TURN")

    sub = add("approvals", listings.approvals, "list the calls that wait for approval", "", _TWO_OUTPUTS)
    sub.add_argument("--session", metavar="ID", help="only this session's")
    for name, decision in (("approve", "allow"), ("deny", "deny")):
        sub = add(name, control.decide, f"{name} a waiting call", "approval_3f2a", _TWO_OUTPUTS)
        sub.add_argument("approval_id", metavar="APPROVAL")
        sub.add_argument("--message", default="", help="recorded with the decision")
        sub.set_defaults(decision=decision)

    add("status", listings.status, "describe the running daemon", "", _TWO_OUTPUTS)
    add("schema", listings.schema, "print the socket protocol's JSON Schema", "> protocol.json")
    return parser


def _run_flags(sub: ArgumentParser) -> None:
    flag = sub.add_argument
    flag("prompt", metavar="PROMPT", nargs="?", help="default: stdin")
    flag("--stdin", action="store_true", help="add stdin to the prompt")
    flag("--session", type=identifier, metavar="ID", help="continue this session, or create it")
    flag(
        "--turn-id",
        type=identifier,
        metavar="ID",
        help="repeating a run with the same id replays or resumes it",
    )
    flag("--agent", metavar="NAME", help="reserved; refused in this version")
    flag("--model", metavar="PROVIDER/NAME", help="with an optional /low ... /max effort suffix")
    flag("--mode", help="readonly, standard or auto")
    flag("--approver", help="who answers when a call needs approval: block or park")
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
    _reporting_flags(sub, detachable=True)


def _reporting_flags(sub: ArgumentParser, *, detachable: bool) -> None:
    sub.add_argument("--allow-blocked", action="store_true", help="exit 0, not 3, if a call was blocked")
    sub.add_argument("--quiet", action="store_true", help="print no progress")
    where = sub.add_mutually_exclusive_group()
    where.add_argument(
        "--standalone", action="store_true", help="run in this process even if a daemon answers"
    )
    if detachable:
        where.add_argument(
            "--detach", action="store_true", help="print the turn's id and leave it to the daemon"
        )
