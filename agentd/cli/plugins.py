"""`agentd plugin`. Each command works on AGENTD_HOME itself, so it needs no daemon."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from agentd import places
from agentd.cli import terminal
from agentd.cli.commands import TWO_OUTPUTS, Commands
from agentd.cli.exits import in_this_process
from agentd.client._wire import Json

_RELOAD = "A running daemon follows at its next reload (SIGHUP)."


def register(commands: Commands) -> None:
    group = commands.group("plugin", "add, list, show, trust, update or remove plug-ins")
    example = "https://example.com/team/review.git"
    sub = group.add("add", add, "install a bundle in Claude Code's format", example, TWO_OUTPUTS)
    sub.add_argument("source", metavar="DIR|GIT_URL")
    sub.add_argument("--ref", help="a branch or a tag; default: the repository's own default")
    sub.add_argument("--path", metavar="FOLDER", help="where the bundle is, inside the source")

    group.add("list", listing, "list bundles, Python plug-ins and custom tools", "", TWO_OUTPUTS)
    for name, command, summary in (
        ("show", show, "say what a bundle holds, and what it would run"),
        ("trust", trust, "let a bundle's hooks and MCP servers run, as they are now"),
        ("update", update, "copy a bundle from its source again"),
        ("remove", remove, "delete a bundle"),
    ):
        sub = group.add(name, command, summary, "review", TWO_OUTPUTS)
        sub.add_argument("name", metavar="NAME")
        if command is trust:
            sub.add_argument("--revoke", action="store_true", help="stop trusting it")


def add(arguments: Namespace) -> int:
    from agentd.container import plugin_shelf

    with in_this_process():
        bundle = plugin_shelf.add(_home(), arguments.source, arguments.ref, arguments.path)
    return _report(arguments, "Added", bundle)


def show(arguments: Namespace) -> int:
    from agentd.container import plugin_shelf

    with in_this_process():
        return _report(arguments, "Bundle", plugin_shelf.show(_home(), arguments.name))


def update(arguments: Namespace) -> int:
    from agentd.container import plugin_shelf

    with in_this_process():
        bundle = plugin_shelf.update(_home(), arguments.name)
    return _report(arguments, "Updated" if bundle["changed"] else "No change in", bundle)


def trust(arguments: Namespace) -> int:
    from agentd.container import plugin_shelf

    name = arguments.name
    with in_this_process():
        if not arguments.revoke:
            return _report(arguments, "Trusted", plugin_shelf.trust(_home(), name), _RELOAD)
        was_trusted = plugin_shelf.revoke(_home(), name)
    text = f"{name} is no longer trusted." if was_trusted else f"{name} was not trusted."
    return terminal.confirm(arguments.output, {"name": name, "was_trusted": was_trusted}, text)


def remove(arguments: Namespace) -> int:
    from agentd.container import plugin_shelf

    with in_this_process():
        plugin_shelf.remove(_home(), arguments.name)
    answer = {"name": arguments.name, "removed": True}
    return terminal.confirm(arguments.output, answer, f"Removed {arguments.name}.")


def listing(arguments: Namespace) -> int:
    from agentd.container import plugin_shelf

    with in_this_process():
        found = plugin_shelf.everything(_home())
    if arguments.output == "json" or not found:
        return terminal.confirm(arguments.output, {"plugins": found}, "No plug-in is installed.")
    columns = ("name", "kind", "state", "source")
    rows = [[terminal.exact(one[column]) for column in columns] for one in found]
    terminal.table([[column.upper() for column in columns], *rows])
    return 0


def _home() -> Path:
    return Path(places.home())


def _report(arguments: Namespace, verb: str, bundle: Json, *closing: str) -> int:
    text = "\n".join(map(terminal.exact, (*_lines(verb, bundle), *closing)))
    return terminal.confirm(arguments.output, bundle, text)


def _lines(verb: str, bundle: Json) -> Iterator[str]:
    name, commit = bundle["name"], f" at {bundle['commit'][:12]}" if bundle["commit"] else ""
    yield f"{verb} {name} {bundle['version']}".rstrip() + f", from {bundle['source']}{commit}"
    yield f"Files: {bundle['root']}"
    if bundle["skills"]:
        yield f"Skills: {', '.join(bundle['skills'])}"
    if bundle["state"] == "update waiting":
        yield "The copy that you trusted stays in force, with its hooks, until you trust this one."
    if bundle["hooks"] or bundle["mcp_servers"]:
        trusted = bundle["state"] == "trusted"
        yield "It runs, until it changes:" if trusted else f"Off until `agentd plugin trust {name}`:"
    for hook in bundle["hooks"]:
        matcher = f"({hook['matcher']})" if hook["matcher"] else ""
        yield f"  hook {hook['event']}{matcher}: {hook['command']}"
    for server in bundle["mcp_servers"]:
        how = f", with no sandbox: {server['command']}" if server["command"] else f": {server['url']}"
        yield f"  MCP server {server['name']}{how}"
        yield from (f"    variable {key}={value}" for key, value in server["env"].items())
        yield from (f"    header {key}: {value}" for key, value in server["headers"].items())
    if bundle["ignored"]:
        yield "Ignored:"
        yield from (f"  {note}" for note in bundle["ignored"])
    yield from (f"Warning: {warning}" for warning in bundle["warnings"])
