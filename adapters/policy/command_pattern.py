"""The pattern of a `bash(...)` rule."""

import os
import re
import shlex
from fnmatch import fnmatchcase
from typing import Literal, TypeAlias

from adapters.policy.shell.line import Run
from adapters.policy.shell.words import Word, Words

Fit: TypeAlias = Literal["no", "maybe", "yes"]

_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|\\.""")


class CommandPattern:
    """Matches word by word. A last `*` stands for any further words, or none."""

    def __init__(self, text: str, home: str, *, restricts: bool) -> None:
        if text.endswith(":*"):
            raise ValueError(f"for any further words, write {text[:-2]} *")
        if re.search("[|&;<>]", _QUOTED.sub("", text)):
            raise ValueError("a pattern is held against one command at a time, so give each its own rule")
        words = [home + word[1:] if re.match("~(/|$)", word) else word for word in shlex.split(text)]
        self._open = words[-1] == "*" or (restricts and words[-1].endswith("*"))
        self.words = words[:-1] if words[-1] == "*" else words

    def permits(self, run: Run) -> bool:
        """A wrapper or setting that is not harmless must be spelled out, and so must its command."""
        if len(self.words) >= run.spelled and self._is(run.written):
            return True
        return run.plain and not run.sets_variables and self._is(run.words)

    def _is(self, words: Words) -> bool:
        if len(words) < len(self.words) or (len(words) > len(self.words) and not self._open):
            return False
        return all(
            word.text == wanted if word.shape else fnmatchcase(word.text, wanted)
            for word, wanted in zip(words, self.words, strict=False)
        )

    def catches(self, run: Run) -> Fit:
        """The wider reading: the program may have a directory, and options may come between the words."""
        spellings = (run.words, run.written) if "=" in "".join(self.words[:1]) else (run.words,)
        if any(self._fits(words, surely=True) for words in spellings):
            return "yes"
        return "maybe" if self._fits(run.words, surely=False) else "no"

    def _fits(self, words: Words, *, surely: bool) -> bool:
        wanted, reached = self.words, {0}  # each number of the pattern's words that may have been found
        # Git's own options are known, and the command is also seen without them.
        guesses = not surely and not (words and os.path.basename(words[0].text) == "git")
        for index, word in enumerate(words):
            if not reached or (self._open and len(wanted) in reached):
                break
            is_value = guesses and index > 1 and re.fullmatch(r"-[^=]+", words[index - 1].text)
            skipped = {
                n
                for n in reached
                if 0 < n < len(wanted)
                and (wanted[n].startswith("-") or word.text.startswith("-") or is_value)
            }
            found = {n + 1 for n in reached if n < len(wanted) and _can_be(word, wanted[n], not n, surely)}
            if word.many and not surely:
                found |= reached
                for n in range(min(reached), len(wanted)):
                    if n in found and _can_be(word, wanted[n], not n, surely):
                        found.add(n + 1)
            reached = found | skipped
        return len(wanted) in reached


def _can_be(word: Word, wanted: str, is_program: bool, surely: bool) -> bool:
    if fnmatchcase(word.text, wanted) or (is_program and fnmatchcase(os.path.basename(word.text), wanted)):
        return True
    if surely or word.shape is None:
        return False
    shape = os.path.basename(word.shape) if is_program and "/" not in wanted else word.shape
    if is_program and "*" in shape:
        shape = shape[shape.rindex("*") :]  # what comes before may be a directory
    return fnmatchcase(wanted, shape) or ("*" in shape and bool(re.search(r"[*?\[]", wanted)))
