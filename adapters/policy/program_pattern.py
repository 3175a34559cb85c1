"""The pattern of a `run_command(...)` rule."""

import glob
import re
import shlex
from collections.abc import Collection, Sequence
from itertools import takewhile

from adapters.policy.command_pattern import CommandPattern, Fit
from adapters.policy.shell.line import Run
from adapters.policy.shell.variables import ASSIGNMENT, is_harmless_name
from adapters.policy.shell.words import Word, Words

_MACRO = re.compile(r"<\s*SCRATCHPAD_DATA", re.IGNORECASE)


class ProgramPattern(CommandPattern):
    """As for bash, but the variables in front are known by name only, and have no order."""

    def __init__(self, text: str, home: str, *, restricts: bool) -> None:
        super().__init__(text, home, restricts=restricts)
        settings = list(takewhile(ASSIGNMENT.match, self.words))
        self.words = self.words[len(settings) :]
        self._variables = {setting.partition("=")[0] for setting in settings}
        if wrong := next((one for one in settings if one.partition("=")[2] != "*"), None):
            raise ValueError(f"a variable's value is not looked at, so write {wrong.partition('=')[0]}=*")

    def permits_call(self, words: Words, env: Collection[str]) -> bool:
        return all(name in self._variables or is_harmless_name(name) for name in env) and self._is(words)

    def catches_call(self, run: Run, env: Collection[str]) -> Fit:
        return self.catches(run) if self._variables.issubset(env) else "no"


def words_of(program: Sequence[str]) -> Words:
    """From a scratchpad macro on, a word is known only when the program runs."""
    return tuple(
        Word(text, glob.escape(text[: macro.start()]) + "*") if (macro := _MACRO.search(text)) else Word(text)
        for text in program
    )


def call_in(example: str) -> tuple[Words, list[str]]:
    """The words and the variables of a call that is written as a command. Raises ValueError."""
    texts = shlex.split(example)
    env = [setting.partition("=")[0] for setting in takewhile(ASSIGNMENT.match, texts)]
    if len(env) == len(texts):
        raise ValueError("it names no program")
    return words_of(texts[len(env) :]), env
