"""Reading a shell line as a list of plain commands, where that can be done with certainty.

Only constructs known to be harmless are accepted. A parser's view of anything else (expansions,
redirections, here-documents, control flow) can differ from what bash does.
"""

import functools
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

Words = tuple[str, ...]

_LONGEST_LINE = 10_000
_GROUPS = ("program", "list", "pipeline", "redirected_statement")
_SEPARATORS = ("&&", "||", "|", ";")
_DISCARD = re.compile(rb"2>&1|1?>&2|[12&]?> ?/dev/null")
# Nothing in these is expanded: no $, backtick, backslash, glob, brace or tilde prefix.
_PIECE = re.compile(r"""([\w./:=@%+,^-][\w./:=@%+,^~-]*)|'([^']*)'|"([^"$`\\]*)\"""")
_UNUSUAL = re.compile(r"[^\S \t\n]|[\x00-\x08\x0e-\x1f\x7f]|\\\n")


class _NotPlain(Exception):
    pass


def plain_commands(line: str) -> list[Words] | None:
    """Each command's words, or None if the line does anything besides running commands with literal words."""
    from tree_sitter import Parser

    if len(line) > _LONGEST_LINE or _UNUSUAL.search(line):
        return None
    root = Parser(_bash()).parse(line.encode()).root_node
    try:
        return None if root.has_error else _commands(root) or None
    except (_NotPlain, RecursionError):
        return None


def _commands(node: "Node") -> list[Words]:
    if node.type in _GROUPS:
        return [words for child in node.children for words in _commands(child)]
    if node.type == "command":
        text = node.text or b""
        arguments = [child for child in node.children if not _discards(child)]
        # The grammar sometimes reads on past a newline, where bash starts another command.
        if arguments[0].type != "command_name" or text.count(b"\n") != sum(
            _text(a).count("\n") for a in arguments
        ):
            raise _NotPlain
        return [tuple(_literal(_text(argument)) for argument in arguments)]
    if node.type in _SEPARATORS or _discards(node):
        return []
    raise _NotPlain


def _discards(node: "Node") -> bool:
    return node.type == "file_redirect" and _DISCARD.fullmatch(node.text or b"") is not None


def _literal(word: str) -> str:
    pieces = list(_PIECE.finditer(word))
    # In `a=~/x` and `a=b:~/x` the tilde is expanded.
    if "".join(piece[0] for piece in pieces) != word or any(re.search("[=:]~", p[1] or "") for p in pieces):
        raise _NotPlain
    return "".join(piece[1] or piece[2] or piece[3] or "" for piece in pieces)


def _text(node: "Node") -> str:
    return (node.text or b"").decode()


@functools.cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())
