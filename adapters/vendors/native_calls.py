"""A call to one of a CLI's own tools, as the call to one of ours that would do the same."""

import os
import re
import shlex
from collections.abc import Mapping

from msgspec import Struct

from ports.model import STAND_IN_PREFIX
from ports.values import JsonObject

PREFIX = STAND_IN_PREFIX
PATCH, OTHER = "patch", "tool"
_PATCHED = re.compile(r"^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):\s*(.+?)\s*$", re.MULTILINE)


class NativeTool(Struct, frozen=True):
    like: str | None  # one of our tools, or PATCH. None if it touches nothing, and so needs no verdict
    subject: str = ""  # the argument that holds its command, path or patch
    folder: str = ""  # the one that holds its working directory
    pattern: str = ""  # the one that holds a glob, which may lead out of the path


HARMLESS = NativeTool(None)


def stand_in_call(
    tools: Mapping[str, NativeTool], payload: JsonObject, root: str
) -> tuple[str, JsonObject] | None:
    """The stand-in's name and arguments, for a pre-tool hook's payload. None if it needs no verdict."""
    name, given = str(payload.get("tool_name")), payload.get("tool_input")
    tool, arguments = tools.get(name, NativeTool(OTHER)), {"tool": name, "input": given}
    if tool.like is None:
        return None
    given = given if isinstance(given, dict) else {}
    cwd = os.path.join(root, str(payload.get("cwd") or ""), str(given.get(tool.folder) or ""))
    subject = given.get(tool.subject) or ("." if tool.like in ("grep", "list_files") else None)
    if tool.like == OTHER or not isinstance(subject, str):
        return PREFIX + OTHER, arguments
    if tool.like == "bash":
        moved = "" if os.path.normpath(cwd) == root else f"cd {shlex.quote(cwd)} && "
        return PREFIX + tool.like, {"command": moved + subject, **arguments}
    if tool.like == PATCH:
        return PREFIX + PATCH, {
            "paths": [_under(cwd, path) for path in _PATCHED.findall(subject)],
            **arguments,
        }
    pattern = str(given.get(tool.pattern) or "")
    if ".." in pattern or re.search(r"(^|[{,])[/~]", pattern):
        return PREFIX + OTHER, arguments
    return PREFIX + tool.like, {"path": _under(cwd, subject), **arguments}


def effect_of(name: str, arguments: JsonObject) -> object:
    """Equal for two calls that would do the same. A model words a command's description anew each time."""
    return name, arguments.get("command") or arguments


def _under(cwd: str, path: str) -> str:
    # To the CLI, ~ is its private home. The gate refuses what it would refuse of the user's.
    return path if path.startswith("~") else os.path.join(cwd, path)
