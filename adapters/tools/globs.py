"""Path patterns, as in .gitignore.

They come from the model and the repository and are matched inside the daemon, so they must not be able
to hang it. pathspec's regular expressions backtrack without end on `*a*a*a*a*a*a*a*b`; fnmatch's do not.
"""

import fnmatch
import os
import re
from collections.abc import Sequence

from adapters.tools.paths import relative
from ports.tools import ToolError

_MAX_ALTERNATIVES = 64
_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_NOT_FNMATCH = re.compile(r"\\(.)|\[\^")


class PathPattern:
    def __init__(self, text: str) -> None:
        self.negated = text.startswith("!")
        text = text.removeprefix("!")
        self._directories_only = text.endswith("/")
        text = text.removesuffix("/")
        segments = text.removeprefix("/").split("/") if "/" in text else ["**", text]
        if segments[-1] == "**":
            segments.append("*")  # what is inside a directory, not the directory itself
        self._segments = [_NOT_FNMATCH.sub(_for_fnmatch, segment) for segment in segments]

    @property
    def name_regex(self) -> str:
        """What the last name of any matching path matches."""
        return fnmatch.translate(self._segments[-1])

    def matches(self, names: Sequence[str], is_directory: bool) -> bool:
        if self._directories_only and not is_directory:
            return False
        if not fnmatch.fnmatchcase(names[-1], self._segments[-1]):
            return False
        reached = [0]  # each number of names that the segments so far can account for, ascending
        for segment in self._segments:
            if segment == "**":
                reached = list(range(reached[0], len(names) + 1))
            else:
                reached = [
                    n + 1 for n in reached if n < len(names) and fnmatch.fnmatchcase(names[n], segment)
                ]
            if not reached:
                return False
        return reached[-1] == len(names)


def _for_fnmatch(found: re.Match[str]) -> str:
    escaped = found[1]
    if escaped is None:
        return "[!"
    return f"[{escaped}]" if escaped in "*?[" else escaped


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
