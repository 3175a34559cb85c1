"""Reading a shell line as a list of plain commands, where that can be done with certainty.

Only constructs known to be harmless are accepted. A parser's view of anything else (expansions,
redirections, here-documents, control flow) can differ from what bash does.
"""

import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

Words = tuple[str, ...]

_LONGEST_LINE = 10_000
_GROUPS = ("program", "list", "pipeline", "redirected_statement", "command")
_WORDS = ("command_name", "word", "number", "string", "raw_string", "concatenation")
_SEPARATORS = ("&&", "||", "|", ";")
_DISCARD = re.compile(r"2>&1|1?>&2|[12&]?> ?/dev/null")
# Nothing in these is expanded: no $, backtick, backslash, glob, brace or tilde prefix.
_PIECE = re.compile(r"""([\w./:=@%+,^-][\w./:=@%+,^~-]*)|'([^']*)'|"([^"$`\\]*)\"""")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")


class _NotPlain(Exception):
    pass


def plain_commands(line: str) -> list[Words] | None:
    """Each command's words, or None if the line does anything besides running commands with literal words."""
    from tree_sitter import Parser

    if len(line) > _LONGEST_LINE or _CONTROL.search(line):
        return None
    source = line.encode()
    root = Parser(_bash()).parse(source).root_node
    try:
        return None if root.has_error else _commands(source, _tokens(root)) or None
    except (_NotPlain, RecursionError):
        return None


def _tokens(node: "Node") -> Iterator["Node"]:
    if node.type in _GROUPS:
        for child in node.children:
            yield from _tokens(child)
    else:
        yield node


def _commands(source: bytes, tokens: Iterator["Node"]) -> list[Words]:
    """The grammar can skip text, such as an escaped space, or read past a newline. So gaps are checked."""
    commands: list[list[str]] = [[]]
    end, separated = 0, True
    for token in tokens:
        gap, text = source[end : token.start_byte], source[token.start_byte : token.end_byte].decode()
        separator = token.type in _SEPARATORS
        if gap.strip() or not (gap or separated or separator):
            raise _NotPlain
        if separator or b"\n" in gap:
            commands.append([])
        if token.type in _WORDS:
            commands[-1].append(_literal(text))
        elif not (separator or (token.type == "file_redirect" and _DISCARD.fullmatch(text))):
            raise _NotPlain
        end, separated = token.end_byte, separator
    if source[end:].strip() or any("=" in words[0] for words in commands if words):
        raise _NotPlain
    return [tuple(words) for words in commands if words]


def _literal(word: str) -> str:
    pieces = list(_PIECE.finditer(word))
    # In `a=~/x` and `a=b:~/x` the tilde is expanded.
    if "".join(piece[0] for piece in pieces) != word or any(re.search("[=:]~", p[1] or "") for p in pieces):
        raise _NotPlain
    return "".join(piece[1] or piece[2] or piece[3] or "" for piece in pieces)


@functools.cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())
