"""`agentd agent`: making, examining and feeding agent folders."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator

from agentd.cli import flags, run, scratchpad, terminal
from agentd.cli.commands import TURN_OUTPUTS, TWO_OUTPUTS, Commands
from agentd.cli.link import open_link
from agentd.cli.request import real_path
from agentd.client._wire import Json

VERBS = (
    *("new", "list", "inspect", "prompt", "add", "add-media", "generate", "compact", "render-prompt"),
    *("read-session", "read-memory", "strip-signatures", "scratchpad"),
)


def verb_first(argv: list[str]) -> list[str]:
    """`agentd agent NAME VERB` means `agentd agent VERB NAME`."""
    if len(argv) < 3 or argv[0] != "agent" or argv[1] in VERBS or argv[2] not in VERBS:
        return argv
    end = 4 if argv[2] == "scratchpad" else 3
    return ["agent", *argv[2:end], argv[1], *argv[end:]]


def register(commands: Commands) -> None:
    group = commands.group("agent", "make, examine and feed agent folders")
    flags.place(group.add("list", _listing, "list the agents that can be run here", "", TWO_OUTPUTS))
    sub = _named(group, "new", _new, "make an agent's folder, and a workspace if there is none", TWO_OUTPUTS)
    sub.add_argument("--cwd", default=".", metavar="DIR", help="default: here")
    for name, command, summary in (
        ("inspect", _inspect, "describe an agent, and what is wrong with it"),
        ("render-prompt", _render_prompt, "print its system prompt"),
        ("read-memory", _read_memory, "print its MEMORY.md"),
    ):
        flags.place(_named(group, name, command, summary, TWO_OUTPUTS))
    flags.place(_named(group, "read-session", _read_session, "print its history as JSON lines"))
    _register_turns(group)
    scratchpad.register(group.group("scratchpad", "create, read, list, search or delete its entries"))


def _register_turns(group: Commands) -> None:
    def turn(name: str, task: str, summary: str, *, prompted: bool = False) -> ArgumentParser:
        sub = _named(group, name, run.run, summary, TURN_OUTPUTS)
        sub.set_defaults(task=task)
        if prompted:
            flags.prompt(sub)
        else:
            sub.set_defaults(prompt="", stdin=False)
        answers = task in ("answer", "generate")
        flags.turn(sub, calls_model=answers or task == "compact_if_due", answers=answers)
        return sub

    turn("prompt", "answer", "the same as `agentd run --agent`", prompted=True)
    turn("add", "add", "add a message to its history, and ask for no answer", prompted=True)
    sub = turn("add-media", "add", "add images or PDFs to its history")
    sub.add_argument("attach", metavar="FILE", nargs="*", default=["-"], help="default: stdin")
    turn("generate", "generate", "answer what its history ends with")
    sub = turn("compact", "compact_if_due", "summarise the older part of its history, if that is due")
    sub.add_argument("--force", dest="task", action="store_const", const="compact", help="even if it is not")
    turn("strip-signatures", "strip_signatures", "drop providers' signatures from its history")


def _named(
    group: Commands,
    name: str,
    command: Callable[[Namespace], int],
    summary: str,
    outputs: tuple[str, ...] = (),
) -> ArgumentParser:
    sub = group.add(name, command, summary, "reviewer", outputs)
    sub.add_argument("agent", metavar="NAME")
    return sub


def _call(arguments: Namespace, method: str, **params: object) -> Json:
    with open_link(standalone=arguments.standalone) as link:
        return link.call(method, cwd=real_path(arguments.cwd, "--cwd"), **params)


def _pages(arguments: Namespace, method: str) -> Iterator[Json]:
    cwd, after = real_path(arguments.cwd, "--cwd"), 0
    with open_link(standalone=arguments.standalone) as link:
        while after is not None:
            yield (page := link.call(method, agent=arguments.agent, cwd=cwd, after=after))
            after = page["next_after"]


def _new(arguments: Namespace) -> int:
    arguments.standalone = True  # so that the files are the user's, and not a daemon's
    beside = [os.path.join(real_path(arguments.cwd, "--cwd"), name) for name in ("AGENTD_ROOT", ".gitignore")]
    absent = [path for path in beside if not os.path.lexists(path)]
    place = _call(arguments, "agent/new", agent=arguments.agent)
    text = f"Made {place['folder']}. Edit its AGENTS.md, then: agentd run --agent {place['name']} PROMPT"
    if written := [os.path.basename(path) for path in absent if os.path.lexists(path)]:
        text = f"Made {place['root']} a workspace of agents, by writing {' and '.join(written)}.\n{text}"
    return terminal.confirm(arguments.output, place, text)


def _listing(arguments: Namespace) -> int:
    found = _call(arguments, "agent/list")
    if arguments.output == "json":
        terminal.show_json(found)
    elif found["agents"]:
        columns = ("name", "trust", "model", "folder", "problem")
        rows = [[terminal.exact(agent[column] or "") for column in columns] for agent in found["agents"]]
        terminal.table([[column.upper() for column in columns], *rows])
    else:
        terminal.progress("There is no agent here. `agentd agent new NAME` makes one.")
    return 0


def _inspect(arguments: Namespace) -> int:
    report = _call(arguments, "agent/inspect", agent=arguments.agent)
    if arguments.output == "json":
        terminal.show_json(report)
    else:
        place = report["place"]
        rows = [
            ("folder", place["folder"]),
            ("state", place["state"] if place["state"] != place["folder"] else None),
            ("trust", report["trust"]),
            ("session", report["standing_session"]),
            ("model", report["model"] or "the config's"),
            ("endpoint", report["endpoint"]),
            ("key", report["key_source"]),
            ("window", report["context_window"]),
            ("prompt", f"{report['instruction_bytes']} bytes: {', '.join(report['instruction_files'])}"),
            ("variables", ", ".join(report["variables"])),
            ("commands", ", ".join(report["commands"])),
            *(("warning", warning) for warning in report["warnings"]),
            ("problem", report["problem"]),
        ]
        terminal.table([(name, terminal.exact(str(value))) for name, value in rows if value])
    return 1 if report["problem"] else 0


def _render_prompt(arguments: Namespace) -> int:
    rendered = _call(arguments, "agent/render_prompt", agent=arguments.agent)
    for warning in rendered["warnings"]:
        terminal.progress(f"agentd: {warning}")
    return _print(arguments, rendered)


def _read_memory(arguments: Namespace) -> int:
    return _print(
        arguments, {"text": "".join(page["text"] for page in _pages(arguments, "agent/read_memory"))}
    )


def _print(arguments: Namespace, answer: Json) -> int:
    if arguments.output == "json":
        terminal.show_json(answer)
    elif answer["text"]:
        terminal.answer(answer["text"])
    return 0


def _read_session(arguments: Namespace) -> int:
    for page in _pages(arguments, "agent/read_session"):
        for warning in page["warnings"]:
            terminal.progress(f"agentd: {warning}")
        for line in page["lines"]:
            terminal.answer(json.dumps(line, ensure_ascii=False, separators=(",", ":")))
    return 0
