"""The arguments of `find`."""

import re

from msgspec import Struct, field

from adapters.policy.shell.words import Listing, Word, Words

_FLAGS = (
    "-print -print0 -prune -quit -empty -depth -xdev -mount -true -false -readable -writable -executable "
    "-daystart -ls -a -and -o -or -not ! ( ) ,"
).split()
_TESTS = (
    "-name -iname -path -ipath -wholename -regex -iregex -regextype -type -maxdepth -mindepth -size -mtime "
    "-mmin -ctime -cmin -atime -amin -newermt -perm -user -group -links -printf"
).split()
_RUNNERS = ("-exec", "-execdir", "-ok", "-okdir")


class Find(Struct):
    tops: list[Word] = field(default_factory=list)
    compared: list[Word] = field(default_factory=list)  # files whose times it looks at
    commands: list[tuple[int, Words]] = field(default_factory=list)  # each with its offset in the words
    terms: list[str] = field(default_factory=list)
    name: str = "*"  # what all that it acts on matches
    links: bool = True  # it may act on symlinks
    harmless: bool = True  # but for its commands

    @property
    def listing(self) -> Listing | None:
        if not self.harmless or any(top.shape for top in self.tops):
            return None
        tops, nul = tuple(top.text for top in self.tops), "-print0" in self.terms
        if {"-o", "-or", ","}.intersection(self.terms):
            return Listing(tops, nul=nul)
        return Listing(tops, self.name, self.links, nul)


def parse_find(words: Words) -> Find:
    find, at = Find(), 1
    while at < len(words) and not re.match(r"-|[(!]$", words[at].text):
        find.tops.append(words[at])
        at += 1
    find.tops = find.tops or [Word(".")]
    while at < len(words):
        term, value = words[at].literal, words[at + 1] if at + 1 < len(words) else None
        at += 1
        if term in _RUNNERS:
            end = _command_end(words, at)
            find.commands.append((at, words[at:end]))
            # A word that turns out to be `;` would end the command early.
            find.harmless &= term == "-exec" and not any(word.shape for word in words[at:end])
            at = end + 1
        elif term == "-newer" and value and not value.many:
            find.compared.append(value)
            at += 1
        elif term in _TESTS and value and not value.many:
            narrows = not {"!", "-not", "-print", "-print0", *_RUNNERS}.intersection(find.terms)
            if term == "-name" and narrows and re.fullmatch(r"[\w.*-]+", value.literal or ""):
                find.name = value.text
            find.links &= not (narrows and (term, value.literal) == ("-type", "f"))
            at += 1
        elif term not in _FLAGS:
            find.harmless = False
        find.terms.append(term or "")
    return find


def _command_end(words: Words, start: int) -> int:
    for at in range(start, len(words)):
        if words[at].literal == ";" or (words[at].literal == "+" and words[at - 1].literal == "{}"):
            return at
    return len(words)
