"""`agentd rewind`."""

import os
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable

from agentd.cli import terminal
from agentd.cli.commands import TWO_OUTPUTS, Commands
from agentd.cli.exits import FAILED, Exit
from agentd.cli.link import open_link
from agentd.cli.request import identifier
from agentd.client._wire import Json

_EXAMPLES = """nightly --dry-run
  agentd rewind turn_0f3a --yes
  agentd rewind --undo"""
_MOST_LEFT = 20


def register(commands: Commands) -> None:
    summary = "put the files and the conversation back to the start of a turn"
    sub = commands.add("rewind", rewind, summary, _EXAMPLES, TWO_OUTPUTS)
    sub.add_argument(
        "id", metavar="ID", nargs="?", type=identifier, help="a turn, or a session for its last turn"
    )
    what = sub.add_mutually_exclusive_group()
    what.add_argument("--files-only", action="store_true", help="make no new session")
    what.add_argument("--undo", action="store_true", help="undo the latest rewind in ID's directory, or here")
    what.add_argument("--list", action="store_true", help="list the snapshots of ID's directory, or of this")
    how = sub.add_mutually_exclusive_group()
    how.add_argument("--dry-run", action="store_true", help="only show what would change")
    how.add_argument("--yes", "-y", action="store_true", help="do not ask")
    sub.add_argument("--no-diff", action="store_true", help="show only the names of the files")


def rewind(arguments: Namespace) -> int:
    if not (arguments.id or arguments.undo or arguments.list):
        raise Exit("name a turn or a session; `agentd rewind --list` shows this directory's snapshots")
    where, as_text = (
        {"id": arguments.id} if arguments.id else {"cwd": os.getcwd()},
        arguments.output == "text",
    )
    # It does not reconnect, since a rewind that is sent twice would fork twice.
    with open_link(reconnect=0) as link:
        if arguments.list:
            return _list(link.call("rewind/list", **where), as_text)
        preview = link.call("rewind/preview", **where, undo=arguments.undo)
        forks = preview["session_id"] is not None and not arguments.files_only
        asks = not (arguments.dry_run or arguments.yes) and bool(preview["changes"] or forks)
        if as_text or asks:
            show = terminal.progress if not as_text or (asks and _can_ask()) else terminal.show
            _show(preview, show, forks=forks, diffs=not arguments.no_diff)
        if arguments.dry_run:
            return 0 if as_text else terminal.confirm("json", preview, "")
        if asks:
            _ask()
        done = link.call("rewind/apply", id=preview["id"], digest=preview["digest"], conversation=forks)
    if as_text:
        _report(done)
    else:
        terminal.show_json(preview | done)
    return FAILED if done["failed"] or done["fork_problem"] else 0


def _list(listing: Json, as_text: bool) -> int:
    rows = [
        (one["id"], one["session_id"] or "-", one["at"][:19].replace("T", " "), one["problem"] or "")
        for one in listing["snapshots"]
    ]
    if not as_text:
        terminal.show_json(listing)
    elif rows:
        terminal.table([("BEFORE", "SESSION", "TAKEN (UTC)", "PROBLEM"), *rows])
    else:
        hint = "" if listing["enabled"] else " Set `enabled = true` under [snapshots] in the config."
        terminal.progress(f"There is no snapshot of {listing['cwd']}.{hint}")
    return 0


def _show(preview: Json, show: Callable[[str], None], *, forks: bool, diffs: bool) -> None:
    changes, left = preview["changes"], preview["left"]
    for change in changes if diffs else ():
        if change["diff"]:
            show("\n".join(map(terminal.exact, change["diff"].split("\n"))))
    if (used := preview["snapshot"]) != preview["id"]:
        files = f"go back to the start of {used}" if used else "stay, as no later turn of its session wrote"
        show(f"{preview['id']} only read, so the files {files}.")
    moment = f"{'the start of' if preview['session_id'] else 'before'} {preview['id']}"
    show(terminal.exact(f"Going back to {moment} changes {_paths(len(changes))} in {preview['cwd']}"))
    for change in changes:
        note = change["note"] and f"  ({change['note']})"
        show(terminal.exact(f"  {change['action']:8}{change['path']}{note}"))
    if left:
        show("These stay as they are:")
    for one in left[:_MOST_LEFT]:
        show(terminal.exact(f"  {one['path']}  ({one['reason']})"))
    if len(left) > _MOST_LEFT:
        show(f"  and {len(left) - _MOST_LEFT:,} more, which --output json lists")
    if forks:
        show(f"The conversation goes on in a new session; {preview['session_id']} stays as it is.")


def _can_ask() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stderr))


def _ask() -> None:
    if not _can_ask():
        raise Exit("nothing was changed, as there is no terminal to ask at; pass --yes")
    terminal.prompt("Rewind? [y/N] ")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Exit("nothing was changed", FAILED)


def _report(done: Json) -> None:
    for one in done["failed"]:
        terminal.progress(terminal.exact(f"agentd: {one['path']} was not put back: {one['reason']}"))
    if done["rewind_id"]:
        terminal.show(f"Changed {_paths(done['changed'])}. To undo that: agentd rewind {done['rewind_id']}")
    if done["fork"]:
        terminal.show(
            f"To go on from there: agentd run --session {shlex.quote(done['fork']['session_id'])} PROMPT"
        )
    if done["fork_problem"]:
        terminal.progress(f"agentd: the conversation was not rewound: {done['fork_problem']}")


def _paths(count: int) -> str:
    return f"{count:,} path{'' if count == 1 else 's'}" if count else "nothing"
