"""Which files make up one agent, in its folder and behind its symlinks. All of it blocks."""

import os
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from adapters.common.agent_files import (
    ALLOWED_AGENTS_FILES,
    MARKERS,
    MOST_MENTIONS,
    MOST_PROMPT_BYTES,
    STATE_NAMES,
)
from adapters.common.paths import is_within
from adapters.common.scripts import is_script
from adapters.common.text_files import read_text
from adapters.policy.workspace_access import protected_name, too_wide_to_hide
from ports.errors import UsageError

KEY_FILES = (".env", "runtime.json")
PROMPTS = ("AGENTS.md", "AW_AGENTS.md")
LINKING = ("tools", "skills")  # symlinks in these are followed
DIRECTORIES = (*LINKING, "scratchpad", ".git")

# Unlike AGENTS.md or tools/, these are not found in a project's ordinary directories.
TELLING = frozenset(
    (*"runtime.json session.jsonl session.lock AW_AGENTS.md COMPACT.md".split(), *ALLOWED_AGENTS_FILES)
)
DEFINITION = frozenset((*KEY_FILES, *PROMPTS, *LINKING, *TELLING, *MARKERS, *STATE_NAMES))
_OWN = DEFINITION | {".git"}
# With locks, backups and the temporary files of an atomic write. Some file systems ignore case.
_OWN_NAME = re.compile(
    "|".join(map(re.escape, _OWN)) + r"|\.?(session\.(jsonl|lock)|memory\.md)([.~-].*)?",
    re.IGNORECASE | re.DOTALL,
)
_INCLUDE = re.compile(r"(?<![A-Za-z0-9])@([\w./-]+)", re.ASCII)
_MOST_INCLUDES = 2 * MOST_MENTIONS  # each counts with and without a final full stop
_MOST_ENTRIES = 5000  # for one folder


def is_own_name(name: str) -> bool:
    """Whether an entry of an agent's folder is part of its definition or history."""
    return bool(_OWN_NAME.fullmatch(name))


def entries(directory: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(directory) as found:
        return list(islice(found, _MOST_ENTRIES))
    return []


def names_in(folder: str) -> set[str]:
    """Has the names that matter even if the folder is too large to list, or cannot be."""
    names = {entry.name for entry in entries(folder)}
    if not 0 < len(names) < _MOST_ENTRIES:
        names.update(name for name in _OWN if os.path.lexists(f"{folder}/{name}"))
    return names


def target_of(path: str) -> str | None:
    """It need not exist."""
    with suppress(OSError, RecursionError):
        real = os.path.realpath(path)
        # At a loop, realpath returns a path that still has a link in it.
        with suppress(FileNotFoundError, NotADirectoryError):
            os.stat(real)
        return real
    return None


def links_below(folder: str, names: tuple[str, ...], done: set[str]) -> Iterator[tuple[str, str]]:
    """The path and the target of each symlink among `names` and below them, the shallowest first.

    `done` are the directories that need no second look, and grows.
    """
    pending = deque((path, os.path.islink(path)) for path in (f"{folder}/{name}" for name in names))
    room, seen = _MOST_ENTRIES, set[str]()
    while pending:
        path, is_link = pending.popleft()
        real = target_of(path) if is_link else path
        if real is None or is_within(folder, real):  # a cycle
            continue
        if is_link:
            yield path, real
        if room > 0 and real not in seen and real not in done and not (is_link and too_wide_to_hide(real)):
            seen.add(real)
            found = entries(real)
            room -= len(found)
            pending += (
                (entry.path, entry.is_symlink())
                for entry in found
                if entry.is_symlink() or (entry.is_dir() and not protected_name(entry.name))
            )
    if room > 0:
        done |= seen


def script_folder(link: str, target: str, folder: str) -> str | None:
    """Where a script that tools/ links to keeps the files that it sources."""
    directory = os.path.dirname(target)
    is_tool = not link.startswith(f"{folder}/skills") and is_script(target)
    return (
        directory if is_tool and not (too_wide_to_hide(directory) or is_within(folder, directory)) else None
    )


def included(folder: str, named: set[str] | None = None) -> set[str]:
    """What its prompt names with `@`, at any depth. A file that is absent would be included once made.

    `named` gains the same paths with their symlinks unresolved.
    """
    found: set[str] = set()
    pending = [f"{folder}/{name}" for name in PROMPTS]
    while pending and len(found) < _MOST_INCLUDES:
        try:
            mentions = dict.fromkeys(_INCLUDE.findall(read_text(pending.pop(), MOST_PROMPT_BYTES)))
        except (FileNotFoundError, UsageError):
            continue
        for mention in islice(mentions, _MOST_INCLUDES):
            for name in {mention, mention.rstrip(".")}:  # it may end a sentence
                real = target_of(f"{folder}/{name}")
                if real and named is not None and not os.path.isdir(real):
                    named.add(f"{folder}/{name}")
                if real and real not in found and not os.path.isdir(real):
                    found.add(real)
                    pending += () if too_wide_to_hide(real) else (real,)
    return found
