"""Which paths git would ignore."""

import os
import re
from itertools import pairwise
from pathlib import Path

from msgspec import Struct

from adapters.common.paths import is_within, relative
from adapters.common.patterns import LARGEST_IGNORE_FILE, PathPattern, gitignore_patterns
from adapters.common.repository import repository_root
from adapters.tools.opening import open_regular


class _IgnoreFile:
    def __init__(self, directory: str, patterns: list[PathPattern]) -> None:
        self._directory = directory
        self._patterns = patterns
        # Most names match no pattern, and one search settles that.
        self._any_name = re.compile("|".join(pattern.name_regex for pattern in patterns))

    def verdict(self, path: str, is_directory: bool) -> bool | None:
        if self._any_name.match(os.path.basename(path)):
            names = relative(path, self._directory).split("/")
            for pattern in reversed(self._patterns):
                if pattern.matches(names, is_directory):
                    return not pattern.negated
        return None


class Ignores(Struct, frozen=True):
    files: tuple[_IgnoreFile, ...] = ()  # innermost first

    @classmethod
    def above(cls, start: str, root: str) -> "Ignores":
        """What `start` inherits. Nothing, if it is itself ignored: whoever names it wants to see it."""
        top = str(repository_root(Path(start)) or root)
        lineage = [path for path in map(str, (*reversed(Path(start).parents), start)) if is_within(path, top)]
        ignores = cls()
        for parent, child in pairwise(lineage):
            ignores = ignores.entering(parent)
            if ignores.covers(child, is_directory=True):
                return cls()
        return ignores

    def entering(self, directory: str) -> "Ignores":
        patterns = _read(os.path.join(directory, ".git/info/exclude")) + _read(
            os.path.join(directory, ".gitignore")
        )
        return Ignores((_IgnoreFile(directory, patterns), *self.files)) if patterns else self

    def covers(self, path: str, is_directory: bool) -> bool:
        for file in self.files:
            if (verdict := file.verdict(path, is_directory)) is not None:
                return verdict
        return False


def _read(path: str) -> list[PathPattern]:
    if not os.access(path, os.R_OK):
        return []
    try:
        with open_regular(path) as file:
            return gitignore_patterns(file.read(LARGEST_IGNORE_FILE))
    except OSError:
        return []
