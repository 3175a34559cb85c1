"""A script's tokens.

The grammar can differ from bash: it skips an escaped space, reads past a newline, or misses backticks in a
here-document. So the text is read again by bash's own rules, and any difference is a blind spot.
"""

import re
from typing import Literal

from msgspec import Struct, field

from adapters.policy.shell.grammar import parse
from adapters.policy.shell.line import Line, Unreadable
from adapters.policy.shell.quoting import Parts, WordReader

UNREADABLE = "syntax that cannot be read with certainty"

_GAP = re.compile(r"(?:[ \t]|(?<=[ \t])\\\n|\\\n(?=[ \t]))*")
_REDIRECT = re.compile(r"&>>?|[0-9]{0,4}(?:<<<|<<-?|[<>]&-?|>>|>\||<>|[<>](?!\())")
_OPERATOR = re.compile(r"&&|\|\||\|&|;;&|;;|;&|[|&;()]")
_DELIMITER = re.compile(r"""(['"]?)[\w.-]+\1|\\[\w.-]+""")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\x7f]")


class Token(Struct):
    kind: Literal["word", "operator", "redirect", "arithmetic"]
    text: str
    parts: Parts = field(default_factory=Parts)


def tokens_of(script: str, line: Line, deadline: float) -> list[Token]:
    """As many as can be read."""
    scanner = _Scanner(WordReader(script, parse(script, deadline), line))
    try:
        scanner.scan()
    except Unreadable:
        scanner.agreed = False
    if not scanner.agreed or _CONTROL.search(script):
        line.blind(UNREADABLE)
    return scanner.tokens


class _Scanner:
    def __init__(self, reader: WordReader) -> None:
        self._reader, self._source, self._syntax = reader, reader.source, reader.syntax
        self._documents: list[tuple[str, Token]] = []  # whose bodies start after the next newline
        self.tokens: list[Token] = []
        self.agreed = reader.syntax.valid

    def scan(self) -> None:
        source, at = self._source, 0
        while (gap := _GAP.match(source, at)) and (at := gap.end()) < len(source):
            if source[at] == "\n":
                self.tokens.append(Token("operator", "\n"))
                at += 1
                while self._documents:
                    at = self._document(at, *self._documents.pop(0))
            elif source[at] == "#":
                self.agreed &= at in self._syntax.comments
                at = self._line_end(at)
            else:
                end = self._token(at)
                self.agreed &= at in self._syntax.starts and end in self._syntax.ends
                self.agreed &= at not in self._syntax.comments
                at = end
        if self._documents:
            raise Unreadable

    def _token(self, at: int) -> int:
        source, token = self._source, Token("word", "")
        if source.startswith("((", at):
            token.kind, end = "arithmetic", self._reader.arithmetic(at, token.parts)
        elif found := _REDIRECT.match(source, at) or _OPERATOR.match(source, at):
            token.kind, end = "redirect" if found.re is _REDIRECT else "operator", found.end()
        else:
            end = self._reader.word(at, token.parts)
        text = token.text = source[at:end]
        names_descriptor = token.kind == "word" and re.fullmatch(r"\{.*\}|\d+", text, re.DOTALL)
        if not text or ("\n" in text and self._documents):
            raise Unreadable
        before = self.tokens[-1] if self.tokens else token
        if before.kind == "redirect" and before.text.lstrip("0123456789") in ("<<", "<<-"):
            self._documents.append((before.text, token))
        if names_descriptor and source.startswith(("<", ">"), end):
            self.agreed = False
        self.tokens.append(token)
        return end

    def _document(self, start: int, operator: str, token: Token) -> int:
        if not _DELIMITER.fullmatch(token.text):
            raise Unreadable
        delimiter, at = token.text.strip("'\"\\"), start
        while True:
            end = self._line_end(at)
            text = self._source[at:end].lstrip("\t" if operator.endswith("-") else "")
            if text == delimiter:
                break
            # Inside a substitution, bash also stops at `EOF)`.
            if end == len(self._source) or (text.startswith(delimiter) and ")" in text):
                raise Unreadable
            at = end + 1
        self.agreed &= end in self._syntax.ends
        if delimiter == token.text:
            self._reader.quoted(start, at, Parts(scripts=token.parts.scripts))
            if re.search(rf"(^|[^ ]|\n)\\\n|\\\n\t*{re.escape(delimiter)}", self._source[start:end]):
                raise Unreadable  # joined lines could make or unmake the delimiter
        return min(end + 1, len(self._source))

    def _line_end(self, at: int) -> int:
        end = self._source.find("\n", at)
        return len(self._source) if end < 0 else end
