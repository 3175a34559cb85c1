"""`agentd doctor`: check the installation, and say how to fix what is wrong."""

from argparse import Namespace

from agentd.cli import exits, terminal
from agentd.cli.commands import TWO_OUTPUTS, Commands
from agentd.cli.request import amount

_LONGEST_WAIT = 86400


def register(commands: Commands) -> None:
    sub = commands.add(
        "doctor",
        doctor,
        "check the installation, and say how to fix it",
        "",
        TWO_OUTPUTS,
    )
    sub.add_argument(
        "--offline", action="store_true", help="skip the request to each model, which costs a few tokens"
    )
    sub.add_argument(
        "--timeout",
        type=amount,
        default=20,
        metavar="SECONDS",
        help="for the daemon's answer, and each model's; default: %(default)s",
    )


def doctor(arguments: Namespace) -> int:
    from agentd.doctor.examination import examine

    findings = examine(offline=arguments.offline, timeout=min(arguments.timeout, _LONGEST_WAIT))
    healthy = all(finding.status != "fail" for finding in findings)
    if arguments.output == "json":
        terminal.show_json({"ok": healthy, "checks": [finding._asdict() for finding in findings]})
    else:
        for check, status, detail, fix in findings:
            text = f"{detail}\nfix: {fix}" if fix else detail
            terminal.show(f"{status:8} {check:8} " + text.replace("\n", "\n" + " " * 18))
    return 0 if healthy else exits.FAILED
