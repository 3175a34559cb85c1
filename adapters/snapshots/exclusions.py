"""What a snapshot leaves out by its name. This blocks."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from adapters.common.folders import down_to
from adapters.common.paths import relative
from adapters.common.patterns import LARGEST_IGNORE_FILE, PathPattern, gitignore_patterns
from adapters.common.text_files import read_regular


class Patterns:
    def __init__(self, directory: str, patterns: Sequence[PathPattern]) -> None:
        self._directory, self._patterns = directory, patterns
        # Most names match no pattern, and one search settles that.
        self._any_name = re.compile("|".join(pattern.name_regex for pattern in patterns))

    def verdict(self, path: str, is_directory: bool) -> bool | None:
        if not self._any_name.match(path.rpartition("/")[2]):
            return None
        names = relative(path, self._directory).split("/")
        matching = (one for one in reversed(self._patterns) if one.matches(names, is_directory))
        return next((not one.negated for one in matching), None)


@dataclass(frozen=True, slots=True)
class IgnoredDirectories:
    files: tuple[Patterns, ...] = ()  # innermost first

    @classmethod
    def around(cls, root: str) -> "IgnoredDirectories":
        """What it inherits from its checkout: nothing, if it is itself ignored."""
        ignored = cls()
        for folder in map(str, down_to(Path(root))):
            if folder in ignored:
                return cls()
            ignored = ignored if folder == root else ignored.entering(folder)
        return ignored

    def entering(self, directory: str) -> "IgnoredDirectories":
        path = Path(directory, ".gitignore")
        text = None if os.path.islink(path) else read_regular(path, LARGEST_IGNORE_FILE)
        if not text:
            return self
        return IgnoredDirectories((Patterns(directory, gitignore_patterns(text)), *self.files))

    def __contains__(self, directory: str) -> bool:
        verdicts = (file.verdict(directory, True) for file in self.files)
        return next((verdict for verdict in verdicts if verdict is not None), False)
