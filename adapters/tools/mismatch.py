"""Why an edit did not match, in words that let the model get the next attempt right."""

import difflib
import re
from collections import Counter

from anyio.from_thread import check_cancelled

from adapters.tools.text import counted, numbered
from ports.values import well_formed

_PLACES_LISTED = 10
_EXCERPT_LINES = 20
_EXCERPT_COLUMNS = 200
_LINES_COMPARED = 20_000
_LINE_NUMBER = re.compile(r"^ {0,8}\d{1,9}(?:\t|$)", re.MULTILINE)


def excerpt(text: str, start: int, stop: int) -> str:
    """Lines `start` up to `stop`, counting from 0, numbered as read_file numbers them."""
    start = max(start, 0)
    lines = text.removesuffix("\n").split("\n", stop)[start:stop] if text else []
    rows = [
        numbered(number, line[:_EXCERPT_COLUMNS] + " [line cut]" * (len(line) > _EXCERPT_COLUMNS))
        for number, line in enumerate(lines[:_EXCERPT_LINES], start + 1)
    ]
    if len(lines) > _EXCERPT_LINES:
        rows.append(f"[{counted(len(lines) - _EXCERPT_LINES, 'more line')}; read_file shows them]")
    return well_formed("\n".join(rows))


def explain_ambiguity(text: str, old: str, name: str) -> str:
    places: list[int] = []
    found = text.find(old)
    while found >= 0 and len(places) < _PLACES_LISTED:
        places.append(text.count("\n", 0, found) + 1)
        found = text.find(old, found + 1)
    lines = ", ".join(map(str, dict.fromkeys(places))) + (", ..." if found >= 0 else "")
    return (
        f"'old_string' matches {max(text.count(old), len(places))} times in {name} (lines {lines}). "
        "Quote more of the surrounding text, or set replace_all to true."
    )


def explain_absence(text: str, old: str, new: str) -> str:
    unnumbered = _LINE_NUMBER.sub("", old)
    if unnumbered.strip() and unnumbered in text:
        return "It includes read_file's line numbers. Leave out each number and the tab after it."

    height = old.strip().count("\n") + 1
    lines, wanted = _without_whitespace(text), _without_whitespace(old.strip())
    squeezed = "\n".join(lines)
    if any(wanted) and (found := squeezed.find("\n".join(wanted))) >= 0:
        line = squeezed.count("\n", 0, found)
        return f"Only whitespace or indentation differs. The file has:\n{excerpt(text, line, line + height)}"

    hints = []
    if "\ufffd" in old:
        hints.append(
            "U+FFFD stands for bytes that are not valid text and cannot be matched: edit around them."
        )
    if len(new.strip()) >= 10 and new in text:
        hints.append("'new_string' is already there, so the edit may have been made before.")
    if (closest := _closest_line(lines, wanted)) is not None:
        hints.append(f"The closest passage is:\n{excerpt(text, closest, closest + height)}")
    return " ".join(hints) or "Nothing in the file is like it. Read the file again."


def _without_whitespace(text: str) -> list[str]:
    return ["".join(line.split()) for line in text.split("\n")]


def _closest_line(lines: list[str], wanted: list[str]) -> int | None:
    """The start of the passage that shares most lines with `wanted`, or else resembles its longest."""
    positions = {line: position for position, line in enumerate(wanted) if len(line) > 3}
    votes: Counter[int] = Counter()
    for number, line in enumerate(lines):
        if line in positions:
            votes[number - positions[line]] += len(line)
    if votes:
        return max(votes.most_common(1)[0][0], 0)

    longest = max(wanted, key=len)
    matcher = difflib.SequenceMatcher(b=longest[:_EXCERPT_COLUMNS], autojunk=False)
    best, closest = 0.6, None
    for number, line in enumerate(lines[:_LINES_COMPARED] if longest else ()):
        check_cancelled()
        matcher.set_seq1(line[:_EXCERPT_COLUMNS])
        if matcher.real_quick_ratio() > best and matcher.quick_ratio() > best and matcher.ratio() > best:
            best, closest = matcher.ratio(), max(number - wanted.index(longest), 0)
    return closest
