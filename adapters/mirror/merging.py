"""What a history and a file come to together. No I/O."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from adapters.mirror.entries import Entry, key_of
from adapters.mirror.lines import Line
from adapters.mirror.rendering import rendered
from ports.messages import AssistantMessage, Message, Text, ToolResults, UserMessage

_OPENING = UserMessage((Text("(The conversation starts here.)"),), hidden=True)


class Merged(Struct, frozen=True):
    lines: list[Line]
    taken_in: list[Message] | None = None


def extended(found: Sequence[Entry], history: Sequence[Message], new: int) -> Merged:
    """For a file that nobody has edited. Its lines stay as they are, with all that the journal lacks."""
    old, fresh = _split(history, new)
    lines: defaultdict[bytes, list[Sequence[Line]]] = defaultdict(list)
    for entry in found:
        lines[entry.key()].append(entry.lines)
    # From the end, because that is what a compaction keeps.
    kept = [(lines[entry.key()] or [entry.lines]).pop() for entry in reversed(list(rendered(old)))]
    return Merged([*(line for group in reversed(kept) for line in group), *_lines(list(rendered(fresh)))])


def edited(found: Sequence[Entry], history: Sequence[Message], new: int) -> Merged:
    """The file's history, and then those of the new messages that it lacks."""
    old, fresh = _split(history, new)
    ours, pending = list(rendered(old)), list(rendered(fresh))
    if written := _already_written(_keys(found), _keys(ours), pending):
        last = pending[written - 1].messages[-1]
        ours, pending = ours + pending[:written], pending[written:]
        fresh = fresh[next(at for at in reversed(range(len(fresh))) if fresh[at] is last) + 1 :]
    entries = [*found, *pending]
    if _keys(found) == _keys(ours):
        return Merged(_lines(entries))
    taken_in = [*_reused(found, ours), *fresh]
    if entries and not isinstance(entries[0].messages[0], UserMessage):
        entries, taken_in = [*rendered([_OPENING]), *entries], [_OPENING, *taken_in]
    return Merged(_lines(entries), taken_in)


def _split(history: Sequence[Message], new: int) -> tuple[Sequence[Message], Sequence[Message]]:
    start = max(len(history) - new, 0)
    if 0 < start < len(history) and isinstance(history[start], ToolResults):
        start -= 1
    return history[:start], history[start:]


def _already_written(found: list[bytes], ours: list[bytes], pending: Sequence[Entry]) -> int:
    """How many of the pending entries reached the file in a sync that a crash has hidden.

    Copies are counted, since a turn may say just what an earlier one said.
    """
    surplus, keys, written = Counter(found) - Counter(ours), _keys(pending), 0
    for count, key in enumerate(keys, 1):
        if not surplus[key]:
            break
        surplus[key] -= 1
        # A sync comes between turns. Another writer's turn may merely start as ours does.
        ends_turn = count == len(keys) or isinstance(pending[count].messages[0], UserMessage)
        if ends_turn or key == found[-1]:
            written = count
    return written


def _reused(found: Sequence[Entry], ours: Sequence[Entry]) -> Iterator[Message]:
    """The journal's own messages where they say the same, since only they hold the providers' blocks."""
    known: defaultdict[bytes, deque[Entry]] = defaultdict(deque)
    for entry in ours:
        known[key_of(entry.messages[0])].append(entry)
    for entry in found:
        same = known[key_of(entry.messages[0])]
        own = same.popleft() if same else entry
        if own is entry or own.key() == entry.key():
            yield from own.messages
            continue
        reply, results = own.messages[0], entry.messages[-1]
        assert isinstance(reply, AssistantMessage)
        assert isinstance(results, ToolResults)
        pairs = zip(reply.calls, results.results, strict=True)
        yield from (reply, ToolResults(tuple(replace(result, call_id=call.id) for call, result in pairs)))


def _keys(entries: Sequence[Entry]) -> list[bytes]:
    return [entry.key() for entry in entries]


def _lines(entries: Sequence[Entry]) -> list[Line]:
    return [line for entry in entries for line in entry.lines]
