"""Showing a long MEMORY.md a part at a time."""

from adapters.memory.document import facts, pieces
from ports.errors import suggestion
from ports.tools import ToolError

_FOOTER_BYTES = 80


def fact_named(text: str, name: str) -> str:
    every = facts(text)
    if found := [fact.content for fact in every if fact.name == name]:
        return "\n\n".join(found)
    hint = suggestion(name, [fact.name or "" for fact in every])
    raise ToolError(f"No fact is named {name!r}; {hint:.500}")


def matching(text: str, query: str) -> str:
    """The facts, and the lines of free text, that hold every word."""
    words = query.casefold().split()
    parts = (
        part for piece in pieces(text) for part in ([piece.text] if piece.name else piece.text.split("\n"))
    )
    return "\n".join(part.strip() for part in parts if all(word in part.casefold() for word in words))


def page(text: str, offset: int, room: int) -> str:
    """By characters, since one line can be longer than a page."""
    if offset >= len(text):
        raise ToolError(f"There are only {len(text)} characters.")
    room = max(room - _FOOTER_BYTES, _FOOTER_BYTES)
    part = text[offset : offset + room].encode()[:room].decode(errors="ignore")
    if offset + len(part) == len(text):
        return part
    if (end := part.rfind("\n")) > len(part) // 2:
        part = part[: end + 1]
    return f"{part}\n[Go on with offset={offset + len(part)}, of {len(text)} characters.]"
