"""The commands that tell what a turn would meet, and the one that trusts a repository."""

import json
import os
import re
from argparse import Namespace

from agentd.cli import exits, terminal
from agentd.cli.link import Link, open_link
from agentd.cli.request import assumed_settings, real_path
from agentd.client._wire import Json

_MAIN_ARGUMENT = {"bash": "command", "grep": "pattern", "ask_user": "question", "web_fetch": "url"}
# What a tool requires, though it has no bearing on the verdict.
_FILLER = {
    "write_file": {"content": ""},
    "edit_file": {"old_string": "old", "new_string": "new"},
}
_APPROVERS = {
    "prompt": "a person at the terminal is asked; with none, it is blocked",
    "park": "the turn parks until somebody decides",
    "judge": "the judge decides",
    "block": "nobody is asked, so it is blocked",
}


def explain(arguments: Namespace) -> int:
    call = {"tool": arguments.tool, "arguments": _tool_arguments(arguments.tool, arguments.words)}
    approver = arguments.approver or os.environ.get("AGENTD_POLICY__APPROVER") or None
    with open_link(standalone=arguments.standalone) as link:
        found = link.call("policy/explain", **call, **_situation(link, arguments), approver=approver)
    verdict, sandbox = found["verdict"], found["sandbox"]
    if verdict["outcome"] == "invalid":
        raise exits.Exit(verdict["reason"])
    if arguments.output == "json":
        terminal.show_json(found)
        return 0
    for notice in found["notices"]:
        terminal.progress(f"agentd: {notice}")
    action = found["action"]
    rows = {
        "verdict": verdict["outcome"],
        "by": verdict["by"],
        "because": verdict["reason"],
        "mode": found["mode"],
        "then": _APPROVERS.get(found["approver"], found["approver"]) if verdict["outcome"] == "ask" else "",
        "reads": ", ".join(action.get("reads", ())),
        "writes": ", ".join(action.get("writes", ())),
        "hooks": f"{', '.join(found['hooks'])} (not run here; each may veto)" if found["hooks"] else "",
        "sandbox": sandbox["kind"] if sandbox else "",
    }
    terminal.table([(name, terminal.exact(value)) for name, value in rows.items() if value])
    return 0


def prompt(arguments: Namespace) -> int:
    with open_link(standalone=arguments.standalone) as link:
        shown = link.call("prompt/show", **_situation(link, arguments))
    sections = shown["sections"]
    if arguments.output == "json":
        terminal.show_json(shown)
        return 0
    for warning in shown["warnings"]:
        terminal.progress(f"agentd: {warning}")
    for section in sections:
        size = f" (about {section['estimated_tokens']} tokens)" if arguments.tokens else ""
        terminal.show(f"== {section['name']}{size}\n{section['text']}\n\n")
    if arguments.tokens:
        sizes = [(section["name"], section["estimated_tokens"]) for section in sections]
        sizes.append(("total", sum(tokens for _, tokens in sizes)))
        terminal.table([("SECTION", "TOKENS (4 bytes each)"), *((name, f"{n:>6}") for name, n in sizes)])
    return 0


def trust(arguments: Namespace) -> int:
    directory = real_path(arguments.directory, "DIR")
    if os.path.basename(directory) == ".agentd":
        directory = os.path.dirname(directory)
    with open_link() as link:
        answer = link.call("trust/revoke" if arguments.revoke else "trust/grant", directory=directory)
    if arguments.revoke:
        text = f"{directory} {'is no longer' if answer['was_trusted'] else 'was not'} trusted"
    else:
        lines = (
            [f"Trusted until its runtime.json, a .env or a link changes: {directory}"]
            if answer["is_agent"]
            else []
        )
        if answer["settings"] is not None:
            lines.append(f"Trusted until anything in {directory}/.agentd changes:")
            lines += (f"  {key}: {json.dumps(value)}" for key, value in answer["settings"].items())
        if answer["mcp_servers"] is not None:
            lines += (f"Trusted until {directory}/.mcp.json changes:", answer["mcp_servers"])
        text = "\n".join(lines)
    if host := answer["host"]:
        text += f"\nThis holds on host {host} only. Repeat it on every other host that has this directory."
    return terminal.confirm(arguments.output, answer, text)


def _situation(link: Link, arguments: Namespace) -> Json:
    return {
        "cwd": real_path(arguments.cwd, "--cwd"),
        "mode": arguments.mode or os.environ.get("AGENTD_POLICY__MODE") or None,
        "agent": arguments.agent,
        "assume": assumed_settings() if link.to_daemon else None,
    }


def _tool_arguments(tool: str, words: list[str]) -> Json:
    """A JSON object, or the tool's main argument alone."""
    text = " ".join(words)
    given: Json = {_MAIN_ARGUMENT.get(tool, "path"): text} if words else {}
    if re.match(r'\s*\{\s*("|\}\s*$)', text):
        try:
            given = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise exits.Exit(f"ARGS starts like a JSON object, but is not one: {error}") from None
    elif tool == "run_command" and words:
        given = {"command": words[0], "args": words[1:]}
    return {**_FILLER.get(tool, {}), **given}
