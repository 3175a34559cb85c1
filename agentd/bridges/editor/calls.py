"""How a tool call looks in an editor."""

import os
import re
from typing import TypeAlias

from acp import schema

from agentd.bridges.story import Call, CallEnd
from agentd.cli import terminal
from agentd.cli.approvals import describe
from agentd.cli.render import describe_call
from agentd.client._wire import Json

Content: TypeAlias = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)

LONGEST_OUTPUT = 16_000  # characters, from the end

# Ours, and the same tools of vendors' CLIs.
_NAMES: dict[schema.ToolKind, str] = {
    "read": "read_file read",
    "edit": "write_file edit_file write edit multiedit replace file_change",
    "search": "grep list_files glob web_search websearch",
    "execute": "bash run_command run_shell_command command_execution",
    "fetch": "web_fetch webfetch",
    "think": "todo todowrite",
    "switch_mode": "plan",
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}


def started(call: Call, cwd: str) -> schema.ToolCallStart:
    path, line = _path(call, cwd), call.arguments.get("offset")
    line = line if type(line) is int and 0 < line < 2**32 else None
    return schema.ToolCallStart(
        tool_call_id=call.id,
        title=_title(call),
        kind=_KINDS.get(call.name.lower(), "other"),
        status="in_progress" if call.is_running else "pending",
        locations=[schema.ToolCallLocation(path=path, line=line)] if path else None,
        content=_change(call, cwd) or None,
        raw_input=call.arguments,
    )


def ended(end: CallEnd, cwd: str) -> schema.ToolCallProgress:
    keeps_diff = not end.is_error and _change(end.call, cwd)
    return schema.ToolCallProgress(
        tool_call_id=end.call.id,
        status="failed" if end.is_error else "completed",
        content=None if keeps_diff else output(end.text),
    )


def output(text: str) -> list[Content]:
    cut = "[...]\n" if len(text) > LONGEST_OUTPUT else ""
    return [_verbatim(cut + terminal.harmless(text[-LONGEST_OUTPUT:]))] if text else []


def to_approve(request: Json, cwd: str) -> schema.ToolCallUpdate:
    """All that the approval binds to, with what would not be seen spelt out."""
    call = Call(request["call_id"], request["tool"], request["arguments"])
    path, lines = _path(call, cwd), describe({**request, "cwd": cwd})
    hunks = _hunks(request["diff"], path) if request["diff"] and path else []
    return schema.ToolCallUpdate(
        tool_call_id=call.id,
        title=_title(call),
        kind=_KINDS.get(call.name.lower(), "other"),
        status="pending",
        content=[_verbatim(lines[0]), *hunks] if hunks else [_verbatim("\n".join(lines))],
        raw_input=call.arguments,
    )


def todo_plan(keep: Json) -> schema.AgentPlanUpdate:
    entries = [
        schema.PlanEntry(content=item["content"], status=item["status"], priority="medium")
        for item in keep["todos"]
    ]
    return schema.AgentPlanUpdate(entries=entries)


def _title(call: Call) -> str:
    if call.name in ("plan", "todo"):
        return "Carry out the plan" if call.name == "plan" else "Update the todo list"
    return terminal.exact(describe_call(call.name, call.arguments))


def _path(call: Call, cwd: str) -> str | None:
    path = call.arguments.get("path") or call.arguments.get("file_path")
    is_file_tool = _KINDS.get(call.name.lower()) in ("read", "edit", "search")
    return os.path.normpath(os.path.join(cwd, path)) if is_file_tool and isinstance(path, str) else None


def _change(call: Call, cwd: str) -> list[Content]:
    path = _path(call, cwd)
    if path and _KINDS[call.name.lower()] == "edit":
        match call.arguments:
            case {"old_string": str(old), "new_string": str(new)}:
                return [schema.FileEditToolCallContent(path=path, old_text=old, new_text=new)]
            case {"content": str(new)}:
                return [schema.FileEditToolCallContent(path=path, new_text=new)]
    return []


def _hunks(diff: str, path: str) -> list[Content]:
    """A unified diff, as the pairs of texts that editors draw."""
    hunks: list[Content] = []
    for hunk in re.split(r"(?:^|\n)@@ [^\n]*", diff)[1:]:
        lines = [line for line in hunk.split("\n") if line]
        marks = [line[0] for line in lines[1:]] + [""]
        shown = [
            (line[0], terminal.exact(line[1:]) + ("" if following == "\\" else "\n"))  # "\ No newline..."
            for line, following in zip(lines, marks, strict=False)
        ]
        old, new = ("".join(text for mark, text in shown if mark in side) for side in (" -", " +"))
        hunks.append(schema.FileEditToolCallContent(path=path, old_text=old, new_text=new))
    return hunks


def _verbatim(text: str) -> schema.ContentToolCallContent:
    """Editors render Markdown, so the fence is one that the text cannot close."""
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    block = f"{fence}\n{text.removesuffix(chr(10))}\n{fence}"
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=block))
