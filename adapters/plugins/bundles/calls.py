"""A call, as Claude Code would name it and lay out its input."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from adapters.common.claude_names import CLAUDE_NAMES
from ports.hooks import Moment
from ports.model import STAND_IN_PREFIX
from ports.values import JsonObject, well_formed

_RENAMED = {
    "Bash": {"background": "run_in_background"},
    "Glob": {"glob": "pattern"},
    "Skill": {"name": "skill"},
}
# What stands in at the gate for a vendor CLI's own tools. Each has the CLI's `tool` and its `input`.
_PATCH, _OTHER = f"{STAND_IN_PREFIX}patch", f"{STAND_IN_PREFIX}tool"
_STAND_INS = {_PATCH, _OTHER, *(STAND_IN_PREFIX + name for name in CLAUDE_NAMES)}
_THEIR_TOOLS = {
    **CLAUDE_NAMES,
    "glob": "Glob",
    "google_web_search": "WebSearch",
    "NotebookEdit": "NotebookEdit",
    "task": "Task",
    "web_search": "WebSearch",
    "webfetch": "WebFetch",
    "websearch": "WebSearch",
}
_THEIR_KEYS = {
    "dir_path": "path",
    "filePath": "file_path",
    "include": "glob",
    "newString": "new_string",
    "oldString": "old_string",
    "replaceAll": "replace_all",
}
_OURS = {theirs: ours for ours, theirs in CLAUDE_NAMES.items()}
_HEADER = re.compile(r"^\s*\*\*\* ((?:Add|Update|Delete) File|Move to):.+$", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Shown:
    name: str
    input: JsonObject
    other_names: tuple[str, ...]  # that a matcher may use too


def shown_calls(moment: Moment) -> list[Shown]:
    """One, or for a patch one for each file."""
    call, action = moment.call, moment.action
    assert call is not None
    own, given = action.tool if action else call.name, call.arguments
    name, names = CLAUDE_NAMES.get(own, own), [own]
    if call.name in _STAND_INS and "tool" in given:
        theirs, raw = str(given["tool"]), given.get("input")
        arguments = dict(raw) if isinstance(raw, dict) else {"input": raw}
        if call.name == _PATCH and action and action.writes:
            return list(_patched(arguments, action.writes, (theirs, "Write", "Edit", "write_file", own)))
        names += (name, theirs)
        name = _THEIR_TOOLS.get(theirs, theirs if call.name == _OTHER else name)
        names.append(_OURS.get(name, name))
        if name in _OURS:
            arguments = {_THEIR_KEYS.get(key, key): value for key, value in arguments.items()}
    else:
        arguments = {_RENAMED.get(name, {}).get(key, key): value for key, value in given.items()}
        if name == "Bash" and isinstance(seconds := arguments.get("timeout"), int | float):
            arguments["timeout"] = seconds * 1000
    if CLAUDE_NAMES.get(own) in ("Read", "Write", "Edit"):
        # The one that the gate checked: absolute, and with no symlink.
        arguments.pop("path", None)
        written = os.path.join(moment.settings.cwd, str(given.get("path", "")))
        checked = (*action.writes, *action.reads) if action else ()
        arguments["file_path"] = well_formed(checked[0] if checked else written)
    return [Shown(name, arguments, tuple(names))]


def _patched(arguments: JsonObject, paths: tuple[str, ...], names: tuple[str, ...]) -> Iterator[Shown]:
    patch = str(arguments.get("command") or arguments.get("patchText") or "")
    pieces = _HEADER.split(patch)
    parts = list(zip(pieces[1::2], pieces[2::2], strict=True))
    if len(parts) != len(paths):  # a file comes twice, so each is shown with all the changes
        parts = [("Update File", patch)] * len(paths)
    for path, (kind, text) in zip(paths, parts, strict=True):
        old, new = ("\n".join(line[1:] for line in text.split("\n") if line[:1] == mark) for mark in "-+")
        change = {"content": new + "\n"} if kind == "Add File" else {"old_string": old, "new_string": new}
        yield Shown(
            "Write" if "content" in change else "Edit", {"file_path": well_formed(path), **change}, names
        )
