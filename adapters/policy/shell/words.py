"""What a word becomes once bash has expanded it, as far as that can be known."""

import glob
import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from msgspec import Struct

_BRACES = re.compile(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)")
_ANY_BRACES = re.compile(r"\{[^{}]*(,|\.\.)|\{[^{}]*\{")
_WILDCARDS = re.compile(r"(?:[*?]|\[[!^]?[\w.-]+\])+")
_UNSPLIT = re.compile(r"[\w./-]+")


class Piece(NamedTuple):
    kind: Literal["bare", "quoted", "expansion"]
    text: str  # of an expansion, as written
    splits: bool = False
    variable: str | None = None  # if the expansion is just that variable's value


class Listing(Struct, frozen=True):
    """The paths that `find` hands on, or with no `tops`, `git ls-files`."""

    tops: tuple[str, ...] = ()
    name: str = "*"
    links: bool = True  # symlinks are among them
    nul: bool = False  # they are printed with NULs between them


class Word(Struct, frozen=True):
    text: str  # without quotes, and with what could not be expanded as written
    shape: str | None = None  # an fnmatch pattern for all that it can become. None: it is `text`
    many: bool = False  # it can become several words, or none
    glob: bool = False  # it becomes `text`, or some of the paths that `shape` matches
    listing: Listing | None = None

    @property
    def literal(self) -> str | None:
        return self.text if self.shape is None else None


Words: TypeAlias = tuple[Word, ...]

PIPE = "/dev/fd/63"  # what a process substitution becomes


def expand(pieces: Sequence[Piece], values: Mapping[str, Word], home: str) -> Words:
    """`values` are the variables whose values are known."""
    filled = [piece for piece in pieces if piece != Piece("quoted", "")]
    if len(filled) == 1 and not filled[0].splits and (value := values.get(filled[0].variable or "")):
        return (Word(value.text, value.shape, glob=value.glob),)
    bare = "".join(piece.text if piece.kind == "bare" else "_" for piece in pieces)
    if "}" not in bare or not _ANY_BRACES.search(bare):
        return (_word([_substituted(piece, values) for piece in pieces], home),)
    if len(pieces) == 1 and (braces := _BRACES.fullmatch(bare)):
        texts = (braces[1] + choice + braces[3] for choice in braces[2].split(",", 64))
        if braces[2].count(",") < 64:
            return tuple(_word([Piece("bare", text)], home) for text in texts if text)
    return (Word("".join(piece.text for piece in pieces), "*", many=True),)


def _substituted(piece: Piece, values: Mapping[str, Word]) -> Piece:
    value = values.get(piece.variable or "")
    if value is None or value.shape or (piece.splits and not _UNSPLIT.fullmatch(value.text)):
        return piece
    return Piece("quoted", value.text)


def _word(pieces: list[Piece], home: str) -> Word:
    first = pieces[0]
    if first.kind == "bare" and (first.text.startswith("~/") or pieces == [Piece("bare", "~")]):
        pieces = [Piece("quoted", home), Piece("bare", first.text[1:]), *pieces[1:]]
    text = "".join(piece.text for piece in pieces)
    bare = "".join(piece.text if piece.kind == "bare" else "\0" for piece in pieces)
    unusual = _WILDCARDS.sub("*", bare)
    if (
        any(piece.splits for piece in pieces)
        or "]" in unusual.partition("[")[2]
        or ("[" in bare and re.search(r"\[[!^]?\]", bare))
        or re.match(r"~|\w+\+?=(.*:)?~", bare)
    ):
        return Word(text, "*", many=True)
    wild, unknown = "*" in unusual, any(piece.kind == "expansion" for piece in pieces)
    if not (wild or unknown):
        return Word(text)
    return Word(text, "".join(map(_shape, pieces)), many=wild, glob=not unknown)


def _shape(piece: Piece) -> str:
    """Every wildcard is widened to `*`, so that no locale can make bash match more."""
    if piece.kind == "bare":
        return "*".join(map(glob.escape, _WILDCARDS.split(piece.text)))
    return glob.escape(piece.text) if piece.kind == "quoted" else "*"
