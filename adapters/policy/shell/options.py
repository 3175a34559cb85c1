"""Splitting a program's arguments into options and operands."""

import re

from msgspec import Struct, field

from adapters.policy.shell.words import Word, Words


class Arguments(Struct):
    options: list[tuple[str, Word | None]] = field(default_factory=list)
    operands: list[Word] = field(default_factory=list)

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def values(self, *names: str) -> list[Word]:
        return [value for name, value in self.options if name in names and value]


class Options:
    """The options that are accepted. No abbreviation is.

    `short` is as for getopt: `:` marks a value, and `::` one that can only be attached. `long` likewise has
    `=` and `=?`.
    """

    def __init__(self, short: str = "", long: str = "") -> None:
        self._short = dict(re.findall(r"([^:])(:*)", short))
        self._long = dict(re.findall(r"([\w-]+)(=?\??)", long))

    def parse(self, words: Words, *, leading: bool = False) -> Arguments | None:
        """None if an option is not accepted, or may not be. `leading`: the first operand ends the options."""
        parsed, rest = Arguments(), iter(words)
        for word in rest:
            if word.literal == "--":
                break
            if not word.text.startswith("-") or word.literal == "-":
                parsed.operands.append(word)
                if leading:
                    break
                continue
            wanting = self._take(word, parsed)
            if wanting is None:
                return None
            if wanting:
                value = next(rest, None)
                if value is None or value.many or value.listing:
                    return None
                # In case the program does not take it as a value after all.
                if wanting != "e" and (value.shape or re.match(r"-\D", value.text)):
                    return None
                parsed.options.append((wanting, value))
        parsed.operands += rest
        return parsed

    def _take(self, word: Word, parsed: Arguments) -> str | None:
        """The option that wants the next word as its value, or "" if none does."""
        if word.text.startswith("--"):
            name, equals, value = word.text[2:].partition("=")
            kind = self._long.get(name)
            if kind is None or (equals and not kind) or (word.shape and not (equals and word.glob)):
                return None
            if kind == "=" and not equals:
                return name
            parsed.options.append((name, Word(value, word.shape) if equals else None))
            return ""
        for index, name in enumerate(word.text[1:], 2):
            kind, value = self._short.get(name), word.text[index:]
            if kind is None or word.shape:
                return None
            if kind == ":" and not value:
                return name
            parsed.options.append((name, Word(value) if kind and value else None))
            if kind:
                break
        return ""
