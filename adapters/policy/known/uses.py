"""What a known command does with the paths that it names."""

from typing import Literal, NamedTuple, TypeAlias

from adapters.policy.shell.words import Word

How: TypeAlias = Literal[
    "presence",  # sees that it is there
    "name",  # and the names below it
    "content",
    "tree",  # and the content of all below it
    "links",  # and of what the symlinks below it lead to
    "enter",
    "write",
    "repository",  # asks git about the checkout there
    "history",  # and sees the content of tracked files
    "stored",  # sees what git has of that path
]

CONTENTS: tuple[How, ...] = ("content", "tree", "links")


class Use(NamedTuple):
    word: Word
    how: How


HERE = Word(".")
