"""Path patterns, as in .gitignore.

They come from the model and the repository and are matched inside the daemon, so they must not be able
to hang it. pathspec's regular expressions backtrack without end on `*a*a*a*a*a*a*a*b`; fnmatch's do not.
"""

import fnmatch
import os
import re
from collections.abc import Sequence

LARGEST_IGNORE_FILE = 1 << 18
_LONGEST_IGNORE_PATTERN = 1000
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
        return len(names) in self._lengths(names)

    def covers(self, names: Sequence[str], is_directory: bool) -> bool:
        """Whether it matches the path, or a directory on the way to it."""
        longest = len(names) - (self._directories_only and not is_directory)
        return any(length <= longest for length in self._lengths(names))

    def _lengths(self, names: Sequence[str]) -> list[int]:
        reached = [0]  # each number of names that the segments so far can account for, ascending
        for segment in self._segments:
            if segment == "**":
                reached = list(range(reached[0], len(names) + 1))
            else:
                reached = [
                    n + 1 for n in reached if n < len(names) and fnmatch.fnmatchcase(names[n], segment)
                ]
            if not reached:
                break
        return reached


def _for_fnmatch(found: re.Match[str]) -> str:
    escaped = found[1]
    if escaped is None:
        return "[!"
    return f"[{escaped}]" if escaped in "*?[" else escaped


def gitignore_patterns(content: bytes) -> list[PathPattern]:
    lines = os.fsdecode(content).removeprefix("\ufeff").split("\n")
    trimmed = (line.removesuffix("\r") for line in lines if len(line) <= _LONGEST_IGNORE_PATTERN)
    texts = (line if line.endswith("\\ ") else line.rstrip(" ") for line in trimmed)
    return [PathPattern(text) for text in texts if text and not text.startswith("#")]
