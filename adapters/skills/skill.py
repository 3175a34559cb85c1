"""One SKILL.md, and the files beside it. This blocks, and raises UsageError."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct

from adapters.common.front_matter import FrontMatter, split_front_matter
from adapters.common.paths import display, is_within, shown
from adapters.common.text_files import read_text
from adapters.common.walk import walk_files
from adapters.skills.sources import Source
from ports.errors import UsageError

FILE_BYTES = 256 << 10
_DESCRIPTION_CHARACTERS = 1024
_LISTED_FILES = 30
_NAME = re.compile(r"[^\"<>]{1,100}")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_FLAGS = {"true": True, "yes": True, "on": True, "1": True} | dict.fromkeys(
    ("false", "no", "off", "0"), False
)


class Skill(Struct, frozen=True):
    name: str
    description: str  # one line
    always_load: bool
    offered: bool  # false if its author keeps it from models
    path: str  # as it was found, with its symlinks
    source: Source

    @property
    def folder(self) -> str:
        return os.path.dirname(self.path)

    def body(self) -> str:
        return _parsed(self.path, self.source)[1].body.strip()

    def files(self) -> list[str]:
        """The first few of those beside it."""
        names = list(itertools.islice(self._readable_names(), _LISTED_FILES + 1))
        return names if len(names) <= _LISTED_FILES else [*names[:-1], "and more"]

    def file(self, name: str) -> str:
        path = os.path.normpath(os.path.join(self.folder, name))
        if not is_within(path, self.folder):
            raise UsageError(f"{name!r} is not in the folder of the skill {self.name!r}")
        return _text(self._resolved(path))

    def _resolved(self, path: str) -> str:
        real = self.source.resolve(path)
        if not is_within(real, os.path.realpath(self.folder)):
            raise UsageError(f"{shown(path)} leads out of the skill's folder; try read_file")
        return real

    def _readable_names(self) -> Iterator[str]:
        for path in itertools.islice(walk_files(self.folder), 10 * _LISTED_FILES):
            name = display(path, self.folder)
            if path != self.path and "/." not in f"/{name}":
                with suppress(UsageError):
                    self._resolved(path)
                    yield name


def read_skill(path: str, source: Source, warnings: list[str]) -> tuple[Skill, str]:
    """With its body."""
    text, matter = _parsed(path, source)
    warnings += matter.warnings

    def where(key: str) -> str:
        found = re.search(rf"^[ \t]*{key}[ \t]*:", text, re.MULTILINE)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        return f"{shown(path)}, line {line}"

    def flag(key: str) -> bool:
        if (word := _line(matter.fields.get(key)).lower() or "false") not in _FLAGS:
            warnings.append(f"{where(key)}: {key} should be true or false, so it counts as false")
        return _FLAGS.get(word, False)

    name = _line(matter.fields.get("name")) or _line(shown(os.path.basename(os.path.dirname(path))))
    if not _NAME.fullmatch(name) or isinstance(matter.fields.get("name"), list | dict):
        raise UsageError(f'{where("name")}: a name is text of at most 100 characters, without ", < or >')
    body = matter.body.strip()
    description = _line(matter.fields.get("description")) or _line(body.partition("\n")[0].lstrip("# "))
    if not (body or description):
        raise UsageError(f"{shown(path)}, line 1: the file is empty")
    offered = not flag("disable-model-invocation")
    return Skill(
        name, description[:_DESCRIPTION_CHARACTERS], flag("always_load"), offered, path, source
    ), body


def _parsed(path: str, source: Source) -> tuple[str, FrontMatter]:
    real = source.resolve(path)
    if not real.lower().endswith(".md"):
        raise UsageError(f"{shown(path)} leads to a file that is not Markdown")
    text = _text(real)
    return text, split_front_matter(text, path)


def _text(real: str) -> str:
    try:
        return read_text(real, FILE_BYTES)
    except FileNotFoundError:
        raise UsageError(f"{shown(real)} does not exist") from None


def _line(value: Any) -> str:
    if isinstance(value, list):  # `[WIP]` is a list to YAML
        return ", ".join(map(_line, value))
    return "" if value is None else " ".join(_CONTROL.sub(" ", str(value)).split())
