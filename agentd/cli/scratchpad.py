"""`agentd agent scratchpad`."""

import codecs
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable

from agentd.cli import flags, terminal
from agentd.cli.commands import TWO_OUTPUTS, Commands
from agentd.cli.exits import Exit
from agentd.cli.link import open_link
from agentd.cli.request import count, read_file, real_path
from agentd.client._wire import Json


def register(group: Commands) -> None:
    def add(name: str, command: Callable[[Namespace], int], summary: str, example: str) -> ArgumentParser:
        sub = group.add(name, command, summary, f"reviewer {example}", () if name == "read" else TWO_OUTPUTS)
        sub.add_argument("owner", metavar="NAME", help="the agent")
        sub.add_argument("--session", action="store_true", help="NAME is a session that has no agent")
        if name in ("read", "search", "delete"):
            sub.add_argument("entry_id", metavar="ID")
        flags.place(sub)
        return sub

    sub = add("create", _create, "store text or a file, and print its id", "< build.log")
    sub.add_argument("text", metavar="TEXT", nargs="?", help="default: stdin")
    sub = add("read", _read, "print an entry", "k3f9 --num-lines 20")
    sub.add_argument("--skip-lines", type=_offset, default=0, metavar="N")
    sub.add_argument("--num-lines", type=_offset, default=0, metavar="N", help="default: all")
    add("list", _listing, "list the entries, oldest first", "")
    sub = add("search", _search, "print an entry's matching lines", "k3f9 error")
    sub.add_argument("query", metavar="QUERY")
    sub.add_argument("--regex", action="store_true")
    sub.add_argument("--case-insensitive", action="store_true")
    sub.add_argument("--max-results", type=count, default=50, metavar="N", help="default: 50")
    add("delete", _delete, "delete an entry", "k3f9")


def _offset(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _owner(arguments: Namespace) -> Json:
    if arguments.session:
        return {"session_id": arguments.owner}
    return {"agent": arguments.owner, "cwd": real_path(arguments.cwd, "--cwd")}


def _call(arguments: Namespace, verb: str, **params: object) -> Json:
    with open_link(standalone=arguments.standalone) as link:
        return link.call(f"scratchpad/{verb}", **_owner(arguments), **params)


def _create(arguments: Namespace) -> int:
    data = read_file("-") if arguments.text is None else os.fsencode(arguments.text)
    entry = _call(arguments, "create", data=b2a_base64(data, newline=False).decode())
    return terminal.confirm(arguments.output, entry, entry["id"])


def _read(arguments: Namespace) -> int:
    lines = {"skip_lines": arguments.skip_lines, "num_lines": arguments.num_lines}
    decoder = codecs.getincrementaldecoder("utf-8")("replace") if sys.stdout and sys.stdout.isatty() else None
    had, more = 0, True
    with open_link(standalone=arguments.standalone) as link:
        while more:
            piece = link.call(
                "scratchpad/read", **_owner(arguments), entry_id=arguments.entry_id, **lines, skip_bytes=had
            )
            data, more = a2b_base64(piece["data"]), piece["more"]
            had += len(data)
            if decoder and piece["entry"]["is_binary"]:
                raise Exit(f"{arguments.entry_id} is {piece['entry']['mime_type']}; redirect it to a file")
            terminal.write_bytes(
                terminal.harmless(decoder.decode(data, not more)).encode() if decoder else data
            )
    return 0


def _listing(arguments: Namespace) -> int:
    listing = _call(arguments, "list")
    if arguments.output == "json":
        terminal.show_json(listing)
    else:
        columns = ("id", "size", "lines", "mime_type", "created_by")
        rows = [[str(entry[column]) for column in columns] for entry in listing["entries"]]
        terminal.table([("ID", "BYTES", "LINES", "TYPE", "CREATED BY"), *rows])
    return 0


def _search(arguments: Namespace) -> int:
    found = _call(
        arguments,
        "search",
        entry_id=arguments.entry_id,
        query=arguments.query,
        regex=arguments.regex,
        case_sensitive=not arguments.case_insensitive,
        max_results=arguments.max_results,
    )
    if arguments.output == "json":
        terminal.show_json(found)
        return 0
    for match in found["matches"]:
        terminal.show(f"{match['line']}: {match['text']}")
    terminal.progress(f"{len(found['matches'])} of {found['total_matches']} matches")
    return 0


def _delete(arguments: Namespace) -> int:
    deleted = _call(arguments, "delete", entry_id=arguments.entry_id)
    return terminal.confirm(arguments.output, deleted, f"Deleted {arguments.entry_id}")
