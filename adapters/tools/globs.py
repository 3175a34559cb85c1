"""The `glob` argument of the tools that walk a tree."""

import os
import re

from adapters.common.paths import relative
from adapters.common.patterns import PathPattern
from ports.tools import ToolError

_MAX_ALTERNATIVES = 64
_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")


class Glob:
    """A tool's `glob` argument, which may also have `{a,b}`. Empty matches everything."""

    def __init__(self, text: str, start: str, root: str) -> None:
        self._excludes = text.startswith("!") or not text
        self._patterns = [
            PathPattern(alternative.removeprefix(".") if alternative.startswith("./") else alternative)
            for alternative in _expand_braces(text.removeprefix("!"))
            if alternative
        ]
        # Elsewhere `test*` would also bring in everything under a directory of that name.
        self._covers_contents = text.startswith("!") or text.endswith("/")
        self._start = start
        # Models write globs from the searched directory, from the working directory and from `/`.
        self._bases = {start, root, "/"} if os.path.isabs(text) else {start, root}

    def matches(self, path: str, is_directory: bool = False) -> bool:
        found = self._names(path, is_directory)
        while self._covers_contents and not found and len(path := os.path.dirname(path)) > len(self._start):
            found = self._names(path, is_directory=True)
        return found != self._excludes

    def _names(self, path: str, is_directory: bool) -> bool:
        spellings = (relative(path, base).split("/") for base in self._bases)
        return any(pattern.matches(names, is_directory) for names in spellings for pattern in self._patterns)


def _expand_braces(text: str) -> list[str]:
    pending, expanded = [text], []
    while pending:
        text = pending.pop()
        if braces := _BRACES.search(text):
            pending += [
                text[: braces.start()] + choice + text[braces.end() :] for choice in braces[1].split(",")
            ]
        else:
            expanded.append(text)
        if len(pending) + len(expanded) > _MAX_ALTERNATIVES:
            raise ToolError(f"'glob' has more than {_MAX_ALTERNATIVES} alternatives. Use a simpler one.")
    return expanded
