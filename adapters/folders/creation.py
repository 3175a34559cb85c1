"""Making a new agent folder."""

import os
import re
from contextlib import suppress

from adapters.common.agent_files import MARKERS, holds_home, is_shared, workspace_root
from adapters.common.paths import shown
from adapters.common.trust_records import explained
from ports.errors import UsageError

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_INSTRUCTIONS = """\
You are {name}, an agent that works unattended.

Check your work before you answer. Say what you did, and what you could not do.
"""
_IGNORED = """\
# Keys. Drop the line for runtime.json if its apiKey only names a variable.
.env
.env.*
runtime.json

# History and tool output, which can quote anything that the agent saw.
session.jsonl
session.lock
scratchpad/
"""


def create_folder(name: str, cwd: str) -> str:
    if not _NAME.fullmatch(name) or name in MARKERS:
        raise UsageError(
            f"{name!a} cannot name an agent; use up to 64 letters, digits, dots, dashes and underscores, "
            "and start with a letter or a digit"
        )
    existing = workspace_root(cwd)
    root = existing or os.path.realpath(cwd)
    if not os.path.isdir(root):
        raise UsageError(f"{shown(root)} is not a directory")
    if not existing and (holds_home(root) or is_shared(root)):
        raise UsageError(f"{shown(root)} holds too much to be a workspace; use a directory of its own")
    folder = os.path.join(root, name)
    with explained(f"cannot create {shown(folder)}"):
        try:
            os.mkdir(folder)
        except FileExistsError:
            raise UsageError(f"{shown(folder)} exists already; choose another name") from None
        _write_new(f"{folder}/.gitignore", _IGNORED)
        _write_new(f"{folder}/AGENTS.md", _INSTRUCTIONS.format(name=name))
        if not existing:
            _write_new(f"{root}/{MARKERS[0]}", "")
            with suppress(FileExistsError):
                _write_new(f"{root}/.gitignore", ".env\n")
    return folder


def _write_new(path: str, text: str) -> None:
    with open(path, "x", encoding="utf-8") as file:
        file.write(text)
