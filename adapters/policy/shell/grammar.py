"""What tree-sitter-bash makes of a script."""

import functools
import re
import time
from typing import TYPE_CHECKING

from msgspec import Struct, field

if TYPE_CHECKING:
    from tree_sitter import Language

_NESTING = ("command_substitution", "process_substitution", "expansion")
# One byte for each character keeps offsets equal. The grammar loses the dash of `python - <<E`.
_AS_LETTER = re.compile(r"[^\x00-\x7f]|(?<= )-(?= )")
# It also rejects `<<E 2>&1 | tail`, and so is not shown the `2>&1`.
_MERGED_DOCUMENT = re.compile(r"""<<-? ?['"]?\w+['"]? (2>&1) """)
_CHUNK = 256
_MAX_PIPES = 1000  # an error after a pipeline costs memory by the square of its length


class Syntax(Struct):
    """Offsets are in characters."""

    valid: bool = False
    starts: set[int] = field(default_factory=set)
    ends: set[int] = field(default_factory=set)
    comments: set[int] = field(default_factory=set)
    closers: dict[int, int] = field(default_factory=dict)  # from just after a `$(` or `${` to its closer


def parse(script: str, deadline: float) -> Syntax:
    """`deadline` is in the thread's CPU time: recovering from some errors takes the parser minutes."""
    from tree_sitter import Parser

    if script.count("|") > _MAX_PIPES:
        return Syntax()
    syntax, source = Syntax(), bytearray(_AS_LETTER.sub("x", script).encode())
    for merged in _MERGED_DOCUMENT.finditer(script):
        at = merged.start(1)
        source[at : at + 4] = b"    "
        syntax.starts |= {at, at + 3}
        syntax.ends |= {at + 3, at + 4}
    try:
        tree = Parser(_bash()).parse(
            lambda offset, _: bytes(source[offset : offset + _CHUNK]),
            progress_callback=lambda *_: time.thread_time() > deadline,
        )
    except ValueError:
        return Syntax()
    syntax.valid, pending = not tree.root_node.has_error, [tree.root_node]
    while pending:
        node = pending.pop()
        syntax.starts.add(node.start_byte)
        syntax.ends.add(node.end_byte)
        children = node.children
        if node.type == "comment":
            syntax.comments.add(node.start_byte)
        elif node.type in _NESTING and children:
            syntax.closers[children[0].end_byte] = node.end_byte - 1
        pending += children
    return syntax


@functools.cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())
