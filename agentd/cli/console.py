"""`agentd console`."""

from argparse import Namespace

from agentd.cli import terminal
from agentd.cli.commands import TWO_OUTPUTS, Commands
from agentd.cli.link import Link, open_link


def register(commands: Commands) -> None:
    sub = commands.add(
        "console", _console, "print a URL that logs a browser in to the console", "", TWO_OUTPUTS
    )
    instead = sub.add_mutually_exclusive_group()
    instead.add_argument("--list", action="store_true", help="list the logins")
    instead.add_argument("--revoke", metavar="LOGIN", help="end that login, or with `all` every one")


def _console(arguments: Namespace) -> int:
    with open_link(needs_daemon="the console") as link:
        if arguments.list:
            return _list(link, arguments.output)
        if arguments.revoke is not None:
            revoked = link.call(
                "console/revoke", login_id=None if arguments.revoke == "all" else arguments.revoke
            )
            count = len(revoked["logins"])
            return terminal.confirm(arguments.output, revoked, f"revoked {count} login{'s' * (count != 1)}")
        invitation = link.call("console/login")
    terminal.confirm(arguments.output, invitation, invitation["url"])
    if arguments.output == "text":
        terminal.progress("Open it within five minutes. It works once, and logs that browser in as you.")
    return 0


def _list(link: Link, output: str) -> int:
    listed = link.call("console/list")
    rows = [
        (
            login["login_id"],
            login["user"],
            *(login[key][:16].replace("T", " ") for key in ("created_at", "expires_at")),
            terminal.one_line(login["browser"], 60),
        )
        for login in listed["logins"]
    ]
    if output == "json":
        terminal.show_json(listed)
    elif rows:
        terminal.table([("LOGIN", "USER", "SINCE (UTC)", "UNTIL (UTC)", "BROWSER"), *rows])
    else:
        terminal.progress("No browser is logged in.")
    return 0
