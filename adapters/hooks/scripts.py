"""The files that a hook is made of, which the sandbox might otherwise hide from it."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from adapters.common.paths import is_within
from adapters.common.text_files import read_regular

_WORD = re.compile(r"""(?:[^\s'"\\|&;<>()]|\\.|"[^"\\]*"|'[^']*')+""")
_INTERPRETER = re.compile(r"(?:(?:ba|da|k|z)?sh|python|node|deno|bun|ruby|perl|php|lua|uv)[\d.]*|source|\.")
_PRELUDE = re.compile(r"\w+=.*|-.*|exec|run|(?:/usr/bin/)?env", re.DOTALL)
_HOME = re.compile(r"^(?:\$HOME|\$\{HOME\})(?=/)")


def with_own_files(command: str, directory: str | None, root: str) -> tuple[str, list[str]]:
    """The command to run, and the paths to make readable for it. Blocks.

    None leads through the workspace `root`, where the agent could have put a link to a secret.
    """
    paths = [] if directory is None else [os.path.join(directory, ".agentd")]
    for index, (word, text) in enumerate(_programs(command)):
        path = os.path.expanduser(_HOME.sub("~", text))
        if os.path.isabs(path) and os.path.isfile(path) and not _passes_through(path, root):
            paths.append(real := os.path.realpath(path))
            is_script = index > 0 or read_regular(Path(real), 2) == b"#!"
            # The sandbox shows a link's target and not the link. A binary may depend on its name.
            if real != path and is_script:
                command = command[: word.start()] + shlex.quote(real) + command[word.end() :]
                break
    return command, [path for path in paths if not _passes_through(path, root)]


def _programs(command: str) -> Iterator[tuple[re.Match[str], str]]:
    """The first command's program and, if that is an interpreter, its script."""
    for word in _words(command):
        [text] = shlex.split(word[0])
        if not _PRELUDE.fullmatch(text):
            yield word, text
            if not _INTERPRETER.fullmatch(os.path.basename(text)):
                return


def _words(command: str) -> Iterator[re.Match[str]]:
    position = len(command) - len(command.lstrip())
    while word := _WORD.match(command, position):
        yield word
        position = len(command) - len(command[word.end() :].lstrip(" \t"))


def _passes_through(path: str, root: str) -> bool:
    parts = path.split("/")
    return any(is_within(os.path.realpath("/".join(parts[: end + 1])), root) for end in range(1, len(parts)))
