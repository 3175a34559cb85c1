"""The format of MEMORY.md: free text, which we call notes, and named facts between two comment lines."""

import re
from collections.abc import Iterator

from msgspec import Struct

NAME = r"\w[\w .-]{0,63}"

_MARKER = re.compile(rf"^<!-- *(?:fact: *(?P<name>{NAME}?)|/fact) *-->[ \t]*(?:\n|\Z)", re.MULTILINE)
_LIKE_A_MARKER = re.compile(r"^<(?=!-- */?fact\b)", re.MULTILINE)


class Piece(Struct, frozen=True):
    text: str  # exactly as in the file, with a fact's markers
    name: str | None = None  # a fact's

    @property
    def content(self) -> str:
        return self.text.strip().partition("\n")[2].rpartition("\n")[0].strip()


def pieces(text: str) -> Iterator[Piece]:
    """They add up to `text`. A marker without its partner is free text, so no edit can swallow notes."""
    done, opener = 0, None
    for marker in _MARKER.finditer(text):
        if marker["name"]:
            opener = marker
        elif opener:
            if done < opener.start():
                yield Piece(text[done : opener.start()])
            yield Piece(text[opener.start() : marker.end()], opener["name"])
            done, opener = marker.end(), None
    if done < len(text):
        yield Piece(text[done:])


def facts(text: str) -> list[Piece]:
    return [piece for piece in pieces(text) if piece.name]


def notes(text: str) -> str:
    return paragraphs_of([piece.text for piece in pieces(text) if not piece.name])


def fact_text(name: str, content: str) -> str:
    return f"<!-- fact: {name} -->\n{as_note(content)}\n<!-- /fact -->\n"


def as_note(text: str) -> str:
    """Text that reads back as it was written, and can neither start nor end a fact."""
    plain = text.replace("\0", "").replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")
    return _LIKE_A_MARKER.sub("&lt;", plain.strip())


def paragraphs_of(parts: list[str]) -> str:
    """With a blank line between them, and one newline at the end."""
    kept = [part.strip("\n") for part in parts if part.strip()]
    return "\n\n".join(kept) + "\n" if kept else ""


def with_fact(text: str, name: str, content: str | None) -> str:
    """The fact set where it stands or else at the end, or removed if `content` is None."""
    runs: list[list[str]] = [[]]
    for piece in pieces(text):
        if piece.name == name:
            runs.append([])
        else:
            runs[-1].append(piece.text)
    before, *after = ("".join(run) for run in runs)
    return paragraphs_of([before, "" if content is None else fact_text(name, content), *after])
