"""A script's tokens as a flat sequence of simple commands, operators and keywords.

The grammar's own nesting is not used: it hangs a redirection on a whole list, and a pipeline on a
here-document.
"""

from collections import deque
from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct, field

from adapters.policy.shell.line import Line, Unreadable
from adapters.policy.shell.tokens import Token
from adapters.policy.shell.variables import ASSIGNMENT

PIPES = ("|", "|&")
_KEYWORDS = ("if", "then", "elif", "else", "fi", "while", "until", "do", "done", "{", "}", "!")


class Simple(Struct):
    # The words of "data" are expanded but not run. A "loop" has its variable, then its values.
    kind: Literal["command", "data", "loop"] = "command"
    assignments: list[Token] = field(default_factory=list)
    words: list[Token] = field(default_factory=list)
    redirects: list[tuple[str, Token]] = field(default_factory=list)


Item: TypeAlias = Simple | str


def items_of(tokens: list[Token], line: Line) -> Iterator[Item]:
    """Raises Unreadable."""
    rest, last, cases = deque(tokens), "", 0
    while rest:
        token = rest[0]
        text, following = token.text, rest[1].text if len(rest) > 1 else ""
        if token.kind == "operator" or text in _KEYWORDS:
            rest.popleft()
            if text == "\n" and last in (*PIPES, "&&", "||"):
                continue
            yield text
            if text in (";;", ";&", ";;&"):
                if not cases:
                    raise Unreadable
                yield _patterns(rest)
        elif text == "time" and last not in PIPES and not following.startswith("-"):
            yield rest.popleft().text
        elif text == "esac" and cases:
            cases -= 1
            yield rest.popleft().text
        elif text == "case":
            line.odd("case")
            cases += 1
            rest.popleft()
            yield Simple("data", words=_until(rest, "in"))
            yield _patterns(rest)
        elif text == "for":
            rest.popleft()
            yield _loop(rest)
        elif text == "function" or (following == "(" and not ASSIGNMENT.match(text)):
            _skip_function_name(rest)
            line.odd("defining a function")
            yield "function"
        elif text == "[[":
            yield Simple(words=_condition(rest))
        elif token.kind == "arithmetic":
            yield Simple("data", words=[rest.popleft()])
        elif text in ("select", "coproc", "esac", "in", "]]"):
            raise Unreadable
        else:
            yield from _simple(rest, line)
        last = text


def _simple(rest: deque[Token], line: Line) -> Iterator[Simple]:
    simple = Simple()
    while rest and rest[0].kind != "operator":
        token = rest.popleft()
        if token.kind == "arithmetic":
            raise Unreadable
        if token.kind == "word":
            assigns = ASSIGNMENT.match(token.text)
            (simple.assignments if assigns and not simple.words else simple.words).append(token)
            if not (assigns or simple.words[1:]) and "[" in token.text[1:]:
                line.blind("a subscript")  # bash reads `a[b c]=d` as one word
            if assigns and token.text.endswith("=") and rest and rest[0].text == "(":
                line.odd("an array")
                yield Simple("data", words=_until(rest, ")"))
        elif not token.text.endswith("&-"):
            if not rest or rest[0].kind != "word":
                raise Unreadable
            simple.redirects.append((token.text, rest.popleft()))
    yield simple
    if rest and rest[0].text == "(":
        raise Unreadable


def _until(rest: deque[Token], closer: str) -> list[Token]:
    words = []
    while rest and rest[0].text != closer:
        token = rest.popleft()
        if token.kind == "word":
            words.append(token)
        elif token.text not in ("\n", "(", "|"):
            raise Unreadable
    if not rest:
        raise Unreadable
    rest.popleft()
    return words


def _patterns(rest: deque[Token]) -> Simple:
    while rest and rest[0].text == "\n":
        rest.popleft()
    return Simple("data", words=[] if rest and rest[0].text == "esac" else _until(rest, ")"))


def _loop(rest: deque[Token]) -> Simple:
    if rest and rest[0].kind == "arithmetic":
        return Simple("loop", words=[rest.popleft()])
    if len(rest) < 2 or rest[0].kind != "word" or rest[1].text != "in":
        raise Unreadable
    words = [rest.popleft()]
    rest.popleft()
    while rest and rest[0].kind == "word":
        words.append(rest.popleft())
    if not rest or rest[0].text not in (";", "\n"):
        raise Unreadable
    return Simple("loop", words=words)


def _skip_function_name(rest: deque[Token]) -> None:
    if rest.popleft().text == "function" and rest:
        rest.popleft()
    if rest and rest[0].text == "(":
        rest.popleft()
        if not rest or rest.popleft().text != ")":
            raise Unreadable


def _condition(rest: deque[Token]) -> list[Token]:
    words: list[Token] = []
    while rest and rest[0].text not in (";", "&", "\n"):
        words.append(rest.popleft())
        if words[-1].text == "]]":
            return words
    raise Unreadable
