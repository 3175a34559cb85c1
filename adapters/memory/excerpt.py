"""What the model is shown of MEMORY.md ahead of the conversation."""

import re

from adapters.memory.document import facts, notes, paragraphs_of

_OUR_TAG = re.compile(
    r"<(?=\s*+/?\s*+(?:PERSISTENT_MEMORY|COMPACTION_NOTICE|system-reminder))", re.IGNORECASE
)
_NOTICE = "[Older memory is left out. {}]"
_NOTICES = {True: _NOTICE.format("The memory tool reads it."), False: _NOTICE.format("MEMORY.md holds it.")}


def defused(text: str) -> str:
    """Unable to close the tags around it, or to speak as agentd. The lines stay where they are."""
    return _OUR_TAG.sub("&lt;", text)


def excerpt(text: str, room: int, *, has_tool: bool) -> str:
    text = defused(text.strip())
    if _size(text) <= room:
        return text
    notice, free = _NOTICES[has_tool], notes(text)
    room -= _size(notice) + 2
    # The newest summary stands in for the conversation itself, so facts never take all of the room.
    for_notes = min(_size(free), room // 3)
    kept = []
    for fact in reversed(facts(text)):
        if (size := _size(fact.text) + 2) <= room - for_notes:
            kept.append(fact.text)
            room -= size
    head = _head(free, room // 4) if _size(free) > room else ""
    tail = _tail(free[len(head) :], room - _size(head) - 2 * bool(head))
    return paragraphs_of([head, notice, *reversed(kept), tail]).strip()


def shown_notes(recalled: str) -> str:
    """The free text of an excerpt, after its gap."""
    for notice in _NOTICES.values():
        recalled = recalled.rpartition(notice)[2]
    return notes(recalled)


def _head(text: str, room: int) -> str:
    """Whole paragraphs. People write at the top, and summaries are added at the end."""
    return text.encode()[: max(room, 0)].decode(errors="ignore").rpartition("\n\n")[0]


def _tail(text: str, room: int) -> str:
    """From the start of a paragraph, or failing that a line, unless that would waste half of the room."""
    data = text.encode()
    if len(data) <= room:
        return text
    tail = data[len(data) - max(room, 0) :].decode(errors="ignore")
    for boundary in ("\n\n", "\n"):
        if 0 <= (start := tail.find(boundary)) <= len(tail) // 2:
            return tail[start:]
    return tail


def _size(text: str) -> int:
    return len(text.encode())
