"""AGENTS.md, with each `@file` replaced by that file."""

import os
import re
from dataclasses import dataclass, field

from adapters.common.agent_files import MOST_MENTIONS, MOST_PROMPT_BYTES
from adapters.common.front_matter import split_front_matter
from adapters.common.paths import shown
from adapters.common.text_files import read_text
from adapters.folders.sources import Sources
from ports.errors import UsageError

# Not after a word, as in an e-mail address, nor before a bracket, as in a decorator's call.
_MENTION = re.compile(r"(?<![A-Za-z0-9+@])(?<![A-Za-z0-9][._-])@([A-Za-z0-9_./-]++)(?!\()")
_PLAINLY_A_FILE = re.compile(
    r"\.{1,2}/.*|(?:.*/)?\.env.*|.+\.(?:md|markdown|txt|rst|json|ya?ml|toml|csv)", re.I
)
_DEEPEST = 10
_MOST_WARNINGS = 20


@dataclass(slots=True)
class Instructions:
    text: str = ""
    files: list[str] = field(default_factory=list)  # real paths, in the order that they were read
    warnings: list[str] = field(default_factory=list)


def read_instructions(sources: Sources) -> Instructions:
    result = Instructions()
    name = next((name for name in ("AGENTS.md", "AW_AGENTS.md") if os.path.lexists(sources.path(name))), None)
    if name:
        text = whole = sources.text(name)
        if name == "AW_AGENTS.md":
            text = split_front_matter(whole, name).body
        result.files.append(sources.defining(name))
        first_line = 1 + whole.count("\n") - text.count("\n")
        includes = _Includes(sources, result, MOST_PROMPT_BYTES - len(text.encode()))
        result.text = includes.expand(text, sources.path(name), 0, first_line).strip()
    result.text = result.text or f"You are the agent {shown(sources.place.name)}."
    return result


@dataclass(slots=True)
class _Includes:
    sources: Sources
    result: Instructions
    room: int  # bytes
    mentions: int = 0

    def expand(self, text: str, source: str, depth: int, first_line: int = 1) -> str:
        def replacement(mention: re.Match[str]) -> str:
            self.mentions += 1
            if self.mentions > MOST_MENTIONS:
                raise UsageError(f"{shown(source)}: the instructions have over {MOST_MENTIONS:,} @ mentions")
            name = mention[1].rstrip(".")  # a sentence may end there
            if not self._is_meant(name):
                return mention[0]
            try:
                inserted = self._include(name.lstrip("/"), depth + 1)
            except _LeftOut as error:
                if len(self.result.warnings) < _MOST_WARNINGS:
                    line = first_line + text.count("\n", 0, mention.start())
                    self.result.warnings.append(f"{shown(source)}, line {line}: @{name} is left out: {error}")
                inserted = f"<!-- {name} is not included: {error.brief} -->"
            return inserted + mention[1][len(name) :]

        return _MENTION.sub(replacement, text)

    def _is_meant(self, name: str) -> bool:
        path = self.sources.path(name)
        return not os.path.isdir(path) and bool(os.path.lexists(path) or _PLAINLY_A_FILE.fullmatch(name))

    def _include(self, name: str, depth: int) -> str:
        try:
            real = self.sources.included(name)
            if real in self.result.files:
                return f"<!-- {name} is already included -->"
            text = read_text(real, MOST_PROMPT_BYTES)
        except FileNotFoundError:
            raise _LeftOut("no such file", "no such file") from None
        except UsageError as error:
            raise _LeftOut(str(error), "it cannot be used") from None
        if (size := len(text.encode())) > self.room:
            raise _LeftOut(f"the instructions would be over {MOST_PROMPT_BYTES:,} bytes", "it is too long")
        self.room -= size
        self.result.files.append(real)
        text = text.removesuffix("\n")
        return text if depth > _DEEPEST else self.expand(text, self.sources.path(name), depth)


class _LeftOut(Exception):
    def __init__(self, message: str, brief: str) -> None:
        """The model gets only `brief`, which says nothing of where a link leads."""
        super().__init__(message)
        self.brief = brief
