"""Subagents' presets: Markdown files whose front matter is Claude Code's. This blocks."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from adapters.common.claude_names import CLAUDE_NAMES
from adapters.common.folders import down_to
from adapters.common.front_matter import split_front_matter
from adapters.common.paths import is_within, shown
from adapters.common.text_files import read_text
from ports.errors import UsageError
from ports.family import Role
from ports.policy import Rules
from ports.values import well_formed

_PROJECT_FOLDERS = (".agentd/agents", ".claude/agents")
_MOST_PRESETS, _MOST_BYTES, _MOST_DESCRIPTION = 50, 64 << 10, 400
_NAME = re.compile(r"\w[\w.-]{0,63}")
_ENTRY = re.compile(r"([^\s,;()]+)\s*(\((?:[^()]|\([^()]*\))*\))?")
# In lower case, or `disallowedTools: write` would forbid nothing.
_OURS = {name.lower(): ours for ours, theirs in CLAUDE_NAMES.items() for name in (ours, theirs)}
_OURS["multiedit"] = "edit_file"
# A long result is only a handle without these, and a job only an id.
_COMPANIONS = {"": ("get_scratchpad", "search_scratchpad"), "bash": ("read_job", "stop_job")}


class Preset(Struct, frozen=True):
    description: str
    role: Role
    model: str | None
    writes: bool
    worktree: bool


def find_presets(rules: Rules, operator_folders: Sequence[Path], warnings: list[str]) -> dict[str, Preset]:
    """By name, in name order. The nearest to the cwd wins, and the operator's come last."""
    found: dict[str, Preset] = {}
    for path, checkout in _files(rules, operator_folders):
        if len(found) == _MOST_PRESETS:
            warnings.append(f"only {_MOST_PRESETS} presets are read, so {shown(path)} and the rest are not")
            break
        try:
            if checkout:
                _check_in_checkout(path, checkout, rules)
            preset = _read(path, warnings)
            found.setdefault(preset.role.name, preset)
        except UsageError as error:
            warnings.append(f"a preset was left out: {error}")
        except FileNotFoundError:
            warnings.append(f"a preset was left out: {shown(path)} leads nowhere")
    return dict(sorted(found.items()))


def _files(rules: Rules, operator_folders: Sequence[Path]) -> Iterator[tuple[str, str | None]]:
    folders = down_to(Path(rules.workspace.root))
    tops = [(at / name, str(folders[0])) for at in reversed(folders) for name in _PROJECT_FOLDERS]
    for top, checkout in (*tops, *((folder, None) for folder in operator_folders)):
        try:
            names = sorted(os.listdir(top))[: 4 * _MOST_PRESETS]
        except OSError:
            continue
        for name in names:
            if name.lower().endswith(".md") and not name.startswith(".") and name.lower() != "readme.md":
                yield str(top / name), checkout


def _check_in_checkout(path: str, checkout: str, rules: Rules) -> None:
    """It is untrusted, so any of its files may be a link to a secret."""
    real = os.path.realpath(path)
    if not (is_within(real, checkout) and real.lower().endswith(".md") and rules.may_read(real)):
        raise UsageError(f"{shown(path)} leads outside the project, or to a file that agents may not read")


def _read(path: str, warnings: list[str]) -> Preset:
    document = split_front_matter(read_text(path, _MOST_BYTES), path)
    warnings += document.warnings
    fields = {key.lower().replace("_", "").replace("-", ""): value for key, value in document.fields.items()}
    name = str(fields.get("name") or Path(path).stem).strip()
    description = " ".join(str(fields.get("description") or "").split())
    if not description:
        raise UsageError(f"{shown(path)} needs front matter with a description")
    if not _NAME.fullmatch(name):
        raise UsageError(f"{shown(path)}: a name is up to 64 letters, digits, dots, dashes and underscores")
    tools = None if fields.get("tools") in (None, "") else _tools(fields["tools"], path, warnings)
    role = Role(
        name,
        well_formed(document.body.strip()),
        tools if tools is None else (*tools, *(c for t in ("", *tools) for c in _COMPANIONS.get(t, ()))),
        _tools(fields.get("disallowedtools") or (), path, None),
    )
    model = str(fields.get("model") or "inherit").strip()
    worktree = str(fields.get("isolation")).lower() == "worktree"
    writes = worktree or bool({"write_file", "edit_file"} & set(tools or ()))
    return Preset(
        well_formed(description[:_MOST_DESCRIPTION]),
        role,
        None if model == "inherit" else model,
        writes and str(fields.get("permissionmode")).lower() != "plan",
        worktree,
    )


def _tools(given: Any, path: str, warnings: list[str] | None) -> tuple[str, ...]:
    """`Bash(git *)` grants nothing, and forbids all of bash: either errs on the safe side."""
    text = ", ".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    if {"(", ")"} & set(_ENTRY.sub("", text)):  # or a * from inside them would name every tool
        raise UsageError(f"{shown(path)}: the parentheses in a list of tools do not pair up; list only names")
    names = []
    for name, narrowed in _ENTRY.findall(well_formed(text)):
        name = name.strip("[]\"'")
        if narrowed and warnings is not None:
            warnings.append(
                f"{shown(path)}: {name}{narrowed} is left out; list {name}, and limit it by rules"
            )
        elif name:
            is_server = name.startswith("mcp__") and name.count("__") == 1
            names.append(f"{name}__*" if is_server else _OURS.get(name.lower(), name))
    return tuple(names)
