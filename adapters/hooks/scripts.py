"""The files that a hook is made of, which the sandbox might otherwise hide from it."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from adapters.common.paths import is_within

_INTERPRETER = re.compile(r"(?:(?:ba|da|k|z)?sh|python|node|deno|bun|ruby|perl|php|lua|uv)[\d.]*|source|\.")
_PRELUDE = re.compile(r"\w+=.*|-.*|exec|run|(?:/usr/bin/)?env", re.DOTALL)
_HOME = re.compile(r"^(?:\$HOME|\$\{HOME\})(?=/)")


def own_files(command: str, directory: str | None, root: str) -> list[str]:
    """Blocks. Nothing in the workspace `root`, where the agent could have put a link to a secret."""
    paths = [os.path.expanduser(_HOME.sub("~", word)) for word in _programs(command)]
    found = [path for path in paths if os.path.isabs(path) and os.path.isfile(path)]
    if directory is not None:
        found.append(os.path.join(directory, ".agentd"))
    return [os.path.normpath(path) for path in found if not _passes_through(path, root)]


def _programs(command: str) -> Iterator[str]:
    """The first command's program and, if that is an interpreter, its script."""
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    with suppress(ValueError):  # bash will say what is wrong with the quoting
        for word in words:
            if not _PRELUDE.fullmatch(word):
                yield word
                if not _INTERPRETER.fullmatch(os.path.basename(word)):
                    return


def _passes_through(path: str, root: str) -> bool:
    parts = path.split("/")
    return any(is_within(os.path.realpath("/".join(parts[: end + 1])), root) for end in range(1, len(parts)))
