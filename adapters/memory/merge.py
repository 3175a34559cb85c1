"""Joining two machines' changes to one MEMORY.md. There is never a conflict for a person to settle."""

import hashlib
import re
from collections import Counter

from adapters.memory.document import Piece, fact_text, paragraphs_of, pieces

_BLANK_LINE = re.compile(r"(?<=\n\n)(?!\n)")


def merged(base: str, ours: str, theirs: str) -> str:
    """Fact by fact and paragraph by paragraph. What either side wrote stays, and what it removed goes."""
    if ours in (base, theirs):
        return theirs
    if theirs == base:
        return ours
    was, mine, other = _units(base), _units(ours), _units(theirs)
    before: dict[tuple[Piece, int], list[Piece]] = {}
    added: list[Piece] = []
    for unit in mine:
        if unit in other:
            before[unit], added = added, []
        elif unit not in was:
            added.append(unit[0])
    result: list[Piece] = []
    for unit in other:
        if unit in mine or unit not in was:
            result += [*before.get(unit, ()), unit[0]]
    return paragraphs_of(_with_distinct_names(result + added))


def _units(text: str) -> dict[tuple[Piece, int], None]:
    """An ordered set. Each repeat of a paragraph is a unit of its own."""
    seen: Counter[Piece] = Counter()
    units: dict[tuple[Piece, int], None] = {}
    for piece in pieces(text):
        for part in filter(str.strip, [piece.text] if piece.name else _BLANK_LINE.split(piece.text)):
            unit = Piece(part.strip("\n"), piece.name)
            seen[unit] += 1
            units[unit, seen[unit]] = None
    return units


def _with_distinct_names(units: list[Piece]) -> list[str]:
    """Where both sides wrote one fact, the second version is kept under a name of its own."""
    taken: set[str | None] = set()
    texts = []
    for unit in units:
        if unit.name and unit.name in taken:
            mark = hashlib.sha256(unit.content.encode()).hexdigest()[:6]
            texts.append(fact_text(f"{unit.name[:48]}.conflict-{mark}", unit.content))
        else:
            texts.append(unit.text)
        taken.add(unit.name)
    return texts
