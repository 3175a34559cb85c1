"""Whether git ignores one path, by the checkout's own files. All of it blocks."""

import os
from pathlib import Path

from adapters.common.patterns import LARGEST_IGNORE_FILE, PathPattern, gitignore_patterns
from adapters.common.repository import Checkout
from adapters.common.text_files import read_regular


class Ignored:
    def __init__(self, checkout: Checkout) -> None:
        self._checkout, self._read = checkout, dict[str, list[PathPattern]]()

    def __call__(self, path: str) -> bool:
        names = os.path.relpath(path, self._checkout.top).split("/")
        return any(
            self._matches(names[:length], length < len(names) or os.path.isdir(path))
            for length in range(1, len(names) + 1)
        )

    def _matches(self, names: list[str], is_directory: bool) -> bool:
        top, git = self._checkout.top, self._checkout.git
        files = [(os.path.join(top, *names[:depth], ".gitignore"), depth) for depth in range(len(names))]
        for file, depth in (*reversed(files), (f"{git}/info/exclude", 0)):
            for pattern in reversed(self._patterns(file)):
                if pattern.matches(names[depth:], is_directory):
                    return not pattern.negated
        return False

    def _patterns(self, file: str) -> list[PathPattern]:
        if file not in self._read:
            data = None if os.path.islink(file) else read_regular(Path(file), LARGEST_IGNORE_FILE)
            self._read[file] = gitignore_patterns(data or b"")
        return self._read[file]
