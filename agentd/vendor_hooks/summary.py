"""One line about a payload, fit for a terminal or a log."""

import json
import os
import re

from agentd.vendor_hooks.loose import table
from agentd.vendor_hooks.payload import Payload

_WIDTH = 200
_SEARCHED = 8192  # well past the width, so that no key is cut before it is recognised
_TELLING_ARGUMENTS = "command cmd pattern file_path notebook_path path url query description prompt".split()
_SECRET_WORD = r"(?:key|token|secret|password|passwd)"
_SECRETS = re.compile(
    rf"""({_SECRET_WORD}["']?(?:=|: ?)["']?|--[a-z-]{{0,20}}{_SECRET_WORD} """
    r"""|\b(?:bearer|basic) (?=\S{16}))[^\s"']+|(://[^\s/:@]{0,80}:)[^\s/@]+(?=@)"""
    r"""|\b(?:sk-|gh[pousr]_|github_pat_|xox.-|AIza|AKIA)[\w-]{16,}""",
    re.IGNORECASE,
)


def summarise(payload: Payload) -> str:
    if payload.tool:
        subject = describe_call(payload.tool, payload.tool_input)
    elif payload.event == "prompt" and payload.slash_command:
        subject = f"command /{payload.slash_command.name} {payload.slash_command.arguments}"
    else:
        subject = payload.answer or payload.prompt or payload.detail or ""
    return safe_line(f"{payload.event}: {subject}" if subject else payload.event)


def describe_call(tool: str, arguments: object) -> str:
    subject = next(filter(None, map(table(arguments).get, _TELLING_ARGUMENTS)), arguments)
    if subject and not isinstance(subject, str):
        subject = json.dumps(subject, ensure_ascii=False)
    return f"{tool} {subject}" if subject else tool


def safe_line(text: str, width: int = _WIDTH) -> str:
    """Short, with keys masked and with all that would not be seen spelt out."""
    line = text[:_SEARCHED]
    for name, value in os.environ.items():
        if len(value) >= 8 and re.search(f"{_SECRET_WORD}$", name, re.IGNORECASE):
            line = line.replace(value, "***")
    line = _SECRETS.sub(r"\1\2***", " ".join(line.split()))
    line = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in line[: width + 1])
    return line if len(line) <= width and len(text) <= _SEARCHED else line[: width - 3] + "..."
