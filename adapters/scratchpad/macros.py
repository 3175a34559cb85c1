"""Replacing each <SCRATCHPAD_DATA id="k3f9" /> by its entry. What is put in is never scanned. It blocks."""

import re

import msgspec

from adapters.scratchpad.keeper import Keeper
from adapters.scratchpad.slices import read_piece
from ports.errors import UsageError, suggestion

OPENER = "<SCRATCHPAD_DATA"

_MOST_MACROS = 300
_ATTRIBUTE = re.compile(rb"""\s+(\w{1,40})\s*=\s*\\?["']([^"'\\<>]{0,200})\\?["']""")
_MACRO = re.compile(rb"%b((?:%b){1,12})\s*/?>" % (OPENER.encode(), _ATTRIBUTE.pattern))
_OF_HANDLES = ("size", "lines", "mime")  # so that a handle can be pasted as it is


class _Macro(msgspec.Struct, frozen=True):
    id: str
    skip_lines: int = 0
    num_lines: int = 0
    json_escape: bool = False


def expand(keeper: Keeper, text: bytes, most_bytes: int, *, as_input: bool = False) -> bytes:
    parts: list[bytes] = []
    position = size = 0
    for number, found in enumerate(_MACRO.finditer(text)):
        if number == _MOST_MACROS:
            raise UsageError(f"One text can have at most {_MOST_MACROS} macros")
        whole_input = as_input and not number and found[0] == text.strip()
        content, is_binary = _content(keeper, _parse(found[1]), most_bytes, whole_input)
        if is_binary:
            return content
        parts += text[position : found.start()], content
        position, size = found.end(), size + found.start() - position + len(content)
        if size > most_bytes:
            break
    if size + len(text) - position > most_bytes:
        raise _too_large(most_bytes)
    return b"".join([*parts, text[position:]])


def _parse(attributes: bytes) -> _Macro:
    given = {name.decode(): value.decode(errors="replace") for name, value in _ATTRIBUTE.findall(attributes)}
    for name in given:
        if name not in (*_Macro.__struct_fields__, *_OF_HANDLES):
            raise UsageError(
                f"A macro has no attribute {name!r}; {suggestion(name, _Macro.__struct_fields__)}"
            )
    try:
        return msgspec.convert(given, _Macro, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(f"A {OPENER}> macro is not valid: {error}") from None


def _content(keeper: Keeper, macro: _Macro, most_bytes: int, whole_input: bool) -> tuple[bytes, bool]:
    piece = read_piece(keeper, macro.id, most_bytes, macro.skip_lines, macro.num_lines)
    if piece.entry.is_binary and (macro.json_escape or not whole_input):
        raise UsageError(f"Entry {macro.id} is binary, so it can only be the whole of stdin, unescaped")
    if piece.more:
        raise _too_large(most_bytes)
    data = piece.data
    if macro.num_lines and not whole_input:  # as with $(...), so that a line can be an argument
        data = data.removesuffix(b"\n").removesuffix(b"\r")
    if macro.json_escape:
        data = msgspec.json.encode(data.decode(errors="replace"))[1:-1]
    return data, piece.entry.is_binary


def _too_large(most_bytes: int) -> UsageError:
    return UsageError(f"With its macros expanded, the text is over {most_bytes} bytes")
