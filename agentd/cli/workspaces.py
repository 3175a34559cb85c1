"""`agentd workspace`: agent folders under git."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Sequence

from agentd.cli import flags, terminal
from agentd.cli.commands import TWO_OUTPUTS, Commands
from agentd.cli.exits import Exit
from agentd.cli.link import open_link
from agentd.cli.request import real_path
from agentd.client._wire import Json

_VERBS = """\
verbs:
  [inspect] [AGENT]  show the repositories of the root and its agents, or one agent's
  init-git [AGENT]   give the root, or that agent, a repository; an agent then gets a commit per event
  snapshot           write the agents' commits to MANIFEST.md, and commit that at the root
  tag NAME           tag the root and each agent
  push REMOTE        send the root's branches, each agent as a branch, and all tags
"""


def register(commands: Commands) -> None:
    sub = commands.add(
        "workspace", _workspace, "version agent folders with git", "init-git --all", TWO_OUTPUTS
    )
    sub.epilog = f"{_VERBS}\n{sub.epilog}"
    sub.add_argument("verb", metavar="VERB", nargs="?", help="see below; default: inspect")
    sub.add_argument("operand", metavar="AGENT|NAME|REMOTE", nargs="?", help="as the verb needs")
    sub.add_argument("--all", action="store_true", help="for init-git: the root and every agent")
    sub.add_argument("--i-understand", action="store_true", help="for push: the remote may read all history")
    flags.place(sub)


def _workspace(arguments: Namespace) -> int:
    verb, operand = arguments.verb, arguments.operand
    if verb not in _SHOW and operand in ("inspect", "init-git"):
        verb, operand = operand, verb
    elif verb not in _SHOW and operand is None:
        verb, operand = "inspect", verb
    params = _params(verb, operand, arguments)
    with open_link(standalone=arguments.standalone) as link:
        answer = link.call(
            f"workspace/{verb.replace('-', '_')}", cwd=real_path(arguments.cwd, "--cwd"), **params
        )
    if arguments.output == "json":
        terminal.show_json(answer)
    else:
        _SHOW[verb](answer)
    return 1 if any(one["problem"] for one in answer.get("repositories", ())) else 0


def _params(verb: str, operand: str | None, arguments: Namespace) -> Json:
    if (arguments.all and verb != "init-git") or (arguments.i_understand and verb != "push"):
        raise Exit("--all is only for init-git, and --i-understand only for push")
    match verb, operand:
        case "inspect", _:
            return {"agent": operand}
        case "init-git", _:
            return {"agent": operand, "all": arguments.all}
        case "snapshot", None:
            return {}
        case "tag", str():
            return {"name": operand}
        case "push", str():
            return {"remote": operand, "i_understand": arguments.i_understand}
    raise Exit("expected one of: [AGENT], init-git [AGENT], snapshot, tag NAME, push REMOTE")


def _inspected(answer: Json) -> None:
    rows = [("AGENT", "BRANCH", "COMMIT", "WHEN (UTC)", "EVENT", "FOLDER")]
    for one in answer["repositories"]:
        head = one["head"] or {"id": "-", "at": "-", "event": "-" if one["versioned"] else "(not versioned)"}
        when, event = head["at"][:19].replace("T", " "), terminal.one_line(head["event"], 40)
        rows.append((_who(one), one["branch"] or "-", head["id"][:10], when, event, one["folder"]))
    _table(rows)
    for one in answer["repositories"]:
        if one["problem"]:
            terminal.progress(f"agentd: {one['problem']}")


def _initialised(answer: Json) -> None:
    for one in answer["initialised"]:
        folder = terminal.exact(one["repository"]["folder"])
        terminal.show(f"Made a repository in {folder}." if one["created"] else f"{folder} has one already.")
    if not any(one["repository"]["agent"] for one in answer["initialised"]):
        terminal.progress("Each agent needs its own: add its name, or --all.")


def _snapshot(answer: Json) -> None:
    _table([("AGENT", "COMMIT"), *((name, head or "-") for name, head in answer["agents"].items())])
    fate = f"committed it as {answer['commit'][:10]}" if answer["commit"] else "the root has no repository"
    terminal.show(f"Wrote {terminal.exact(answer['path'])}; {fate}.")


def _tagged(answer: Json) -> None:
    _table(
        (
            _who(one),
            one["tag"],
            one["commit"][:10],
            "created" if one["created"] else "exists, and was not moved",
        )
        for one in answer["tags"]
    )


def _pushed(answer: Json) -> None:
    def fate(one: Json) -> str:
        names = ", ".join(ref.split("/", 2)[2] for ref in one["refs"])
        return f"skipped: {one['skipped']}" if one["skipped"] else f"pushed {terminal.one_line(names)}"

    _table((_who(one), fate(one)) for one in answer["pushed"])


def _who(one: Json) -> str:
    return str(one["agent"] or "(root)")


def _table(rows: Iterable[Sequence[str]]) -> None:
    terminal.table([[*map(terminal.exact, row)] for row in rows])


_SHOW: dict[str, Callable[[Json], None]] = {
    "inspect": _inspected,
    "init-git": _initialised,
    "snapshot": _snapshot,
    "tag": _tagged,
    "push": _pushed,
}
