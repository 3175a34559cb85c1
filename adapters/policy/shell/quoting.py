"""Reading one word: its quotes, expansions and substitutions."""

import re

from msgspec import Struct, field

from adapters.policy.shell.grammar import Syntax
from adapters.policy.shell.line import Line, Unreadable
from adapters.policy.shell.variables import may_show
from adapters.policy.shell.words import PIPE, Piece

_NAME = r"[A-Za-z_][A-Za-z0-9_]*|[0-9?#$!@*-]"
_BARE = re.compile(r"""[^ \t\n|&;()<>'"\\$`]+""")
_QUOTED = re.compile(r'[^"\\$`]+')
_VARIABLE = re.compile(rf"\$(?:({_NAME})|\{{({_NAME})\}})")
# Defaults, trimming and replacement with plain text. Other forms assign, or evaluate a value as code.
_TRIMMED = re.compile(rf"\$\{{#?({_NAME})(?:\[[0-9@*]\])?(?:(?::?[-+]|[#%/])[\w./*?:#% -]*)?\}}")
_ANSI = re.compile(r"\$'((?:[^'\\]|\\.)*)'", re.DOTALL)
_BACKTICKS = re.compile(r"`([^`\\]*)`")
_SIMPLE_SCRIPT = re.compile(r"[\w ./+%=-]*\)")
_NUMBERS = re.compile(r"[0-9\s()+*/%<>=!&|^-]*")


class Parts(Struct):
    pieces: list[Piece] = field(default_factory=list)
    scripts: list[str] = field(default_factory=list)  # that run when it is expanded, each as one subshell


class WordReader(Struct, frozen=True):
    """Each method reads from an offset into `parts`, and returns the offset at which it stopped."""

    source: str
    syntax: Syntax
    line: Line

    def word(self, at: int, parts: Parts) -> int:
        source = self.source
        while at < len(source):
            if bare := _BARE.match(source, at):
                parts.pieces.append(Piece("bare", bare[0]))
                at = bare.end()
            elif source[at] == "\\":
                if source[at + 1 : at + 2] in ("\n", ""):
                    if source[at + 2 : at + 3] in (" ", "\t") and not source[at - 1].isdigit():
                        break
                    raise Unreadable
                parts.pieces.append(Piece("quoted", source[at + 1]))
                at += 2
            elif source[at] == "'":
                if (end := source.find("'", at + 1)) < 0:
                    raise Unreadable
                parts.pieces.append(Piece("quoted", source[at + 1 : end]))
                at = end + 1
            elif source[at] == '"':
                at = self.quoted(at + 1, None, parts) + 1
            elif source[at] in "$`":
                at = self._expansion(at, parts, quoted=False)
            elif source.startswith(("<(", ">("), at):
                self.line.ordered = False
                parts.pieces.append(Piece("quoted", PIPE))
                at = self._substitution(at, parts)
            else:
                break
        return at

    def quoted(self, at: int, end: int | None, parts: Parts) -> int:
        """Text as in double quotes: up to `end`, or else to the closing quote."""
        source, limit = self.source, len(self.source) if end is None else end
        parts.pieces.append(Piece("quoted", ""))
        while at < limit and not (end is None and source[at] == '"'):
            if source[at] in "$`":
                at = self._expansion(at, parts, quoted=True)
                continue
            text, after = source[at], at + 1
            if plain := _QUOTED.match(source, at, limit):
                text, after = plain[0], plain.end()
            elif text == "\\" and source.startswith(("$", "`", '"', "\\", "\n"), after):
                text, after = source[after].strip("\n"), after + 1
            parts.pieces.append(Piece("quoted", text))
            at = after
        if at > limit or (end is None and at == limit):
            raise Unreadable
        return at

    def arithmetic(self, at: int, parts: Parts) -> int:
        """From a `((`. Bash reads it as two subshells unless its parentheses close together."""
        source, depth = self.source, 0
        for end in range(at + 1, len(source)):
            depth += (source[end] == "(") - (source[end] == ")")
            if not depth:
                break
        else:
            raise Unreadable
        if not source.startswith("))", end) or re.search(r"""['"\\]""", source[at:end]):
            raise Unreadable
        if not _NUMBERS.fullmatch(source, at, end):
            self.line.odd("arithmetic on variables")
            self.quoted(at, end, Parts(scripts=parts.scripts))
        return end + 2

    def _expansion(self, at: int, parts: Parts, *, quoted: bool) -> int:
        source, name = self.source, None
        if found := _VARIABLE.match(source, at) or _TRIMMED.match(source, at):
            end, shown = found.end(), found[1] or found[2]
            name = shown if found.re is _VARIABLE else None
            if not may_show(shown):
                self.line.odd(f"the variable ${shown}")
        elif source.startswith("$((", at):
            end = self.arithmetic(at + 1, parts)
        elif source.startswith("$(", at):
            end = self._substitution(at, parts)
        elif source.startswith("${", at):
            end = self._parameter(at, parts)
        elif found := _BACKTICKS.match(source, at):
            parts.scripts.append(f"( {found[1]}\n)")
            end = found.end()
        elif not quoted and (found := _ANSI.match(source, at)):
            text = found[1].replace("\\n", "\n").replace("\\t", "\t")
            parts.pieces.append(Piece("expansion", found[0]) if "\\" in text else Piece("quoted", text))
            return found.end()
        elif source.startswith(("`", "$[", "$\\\n") if quoted else ("`", "$[", "$\\", '$"', "$'"), at):
            raise Unreadable
        else:
            parts.pieces.append(Piece("quoted", "$"))
            return at + 1
        if source.startswith("\\\n", end) and quoted:  # the name may go on in the next line
            raise Unreadable
        text = source[at:end]
        splits = not quoted or ("@" in text and not text.startswith("$("))
        parts.pieces.append(Piece("expansion", text, splits, name))
        return end

    def _substitution(self, at: int, parts: Parts) -> int:
        # The grammar misses one that starts an indented line of a here-document.
        simple = _SIMPLE_SCRIPT.match(self.source, at + 2)
        closer = simple.end() - 1 if simple else self._closer(at, ")")
        # The closer is read again with the script, so that a comment or a quote cannot swallow it.
        parts.scripts.append(f"( {self.source[at + 2 : closer]})")
        return closer + 1

    def _parameter(self, at: int, parts: Parts) -> int:
        closer = self._closer(at, "}")
        inner = self.source[at + 2 : closer]
        self.line.odd("a parameter expansion that may assign or evaluate")
        unnested = re.sub(r"\$\{[^{}]*\}", "", inner)
        if re.search(r"""['\\{}]|@P|[<>]\(|^[\s|]""", unnested) or "@P" in inner or inner.count('"') % 2:
            self.line.blind("a parameter expansion that may run a command")
        return self.quoted(at + 2, closer, Parts(scripts=parts.scripts)) + 1

    def _closer(self, at: int, character: str) -> int:
        closer = self.syntax.closers.get(at + 2, -1)
        if closer < at + 2 or self.source[closer] != character:
            raise Unreadable
        return closer
