"""The file's lines, as a history that every provider accepts. Each entry keeps its own lines."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence

from adapters.mirror.entries import Entry
from adapters.mirror.lines import Faults, Line
from adapters.mirror.parts import field_of, reply_parts, result_of, user_parts
from adapters.mirror.rendering import results_line
from ports.messages import AssistantMessage, Origin, Text, ToolCall, ToolResult, ToolResults, UserMessage
from ports.values import JsonObject

_ORIGIN = Origin("file", "session.jsonl", "")
_INTERRUPTED = "interrupted, outcome unknown"


def imported(lines: Iterable[Line], faults: Faults) -> Iterator[Entry]:
    reply: Entry | None = None
    since: list[Line] = []
    for line in lines:
        if not line.from_model:
            since.append(line)
        elif parts := tuple(reply_parts(line, faults)):
            yield from _exchange(reply, since, faults)
            reply, since = Entry((AssistantMessage(parts, _ORIGIN),), (line,)), []
    yield from _exchange(reply, since, faults)


def _exchange(reply: Entry | None, since: Sequence[Line], faults: Faults) -> Iterator[Entry]:
    """A reply and the user's turns after it. Results move ahead of anything said among them."""
    message = reply.messages[0] if reply else None
    calls = message.calls if isinstance(message, AssistantMessage) else ()
    answered = _matched(calls, [part for line in since for part in line.parts if _is_response(part)])
    results: dict[str, ToolResult] = {}
    result_lines: list[Line] = []
    for line in since:
        responses = [part for part in line.parts if _is_response(part)]
        if kept := [part for part in responses if id(part) in answered]:
            result_lines.append(line.with_parts(kept))
        for part in kept:
            call = answered[id(part)]
            results[call.id] = result_of(call, part["functionResponse"], line.number, faults)
        if len(kept) < len(responses):
            faults.add(
                line.number, "a response answers no call of the turn before, and was skipped", line.raw
            )

    if reply and (unanswered := [call for call in calls if call.id not in results]):
        faults.add(reply.lines[0].number, "a call has no response, so it counts as interrupted")
        made_up = {call.id: ToolResult(call.id, call.name, _INTERRUPTED, True) for call in unanswered}
        result_lines.append(results_line(unanswered, ToolResults(tuple(made_up.values()))))
        results |= made_up
    if reply:
        in_order = [ToolResults(tuple(results[call.id] for call in calls))] if calls else []
        yield Entry((*reply.messages, *in_order), (*reply.lines, *result_lines))

    for line in since:
        said = line.with_parts([part for part in line.parts if not _is_response(part)])
        if parts := tuple(user_parts(said, faults)):
            is_notice = isinstance(parts[0], Text) and parts[0].text.startswith("<COMPACTION_NOTICE>")
            yield Entry((UserMessage(parts, hidden=is_notice),), (said,))


def _matched(calls: Sequence[ToolCall], responses: Sequence[JsonObject]) -> dict[int, ToolCall]:
    """The call that each response answers, by the identity of its part."""
    answered: dict[int, ToolCall] = {}
    ids = {call.wire_id for call in calls} - {""}
    for field in ("id", "name"):
        taken = {call.id for call in answered.values()}
        waiting: defaultdict[str, deque[ToolCall]] = defaultdict(deque)
        for call in calls:
            if call.id not in taken:
                waiting[call.wire_id if field == "id" else call.name].append(call)
        for part in responses:
            answer = part["functionResponse"]
            # One that names a call by its id is never given to another.
            if (field_of(answer, "id") in ids) == (field == "id") and waiting[field_of(answer, field)]:
                answered[id(part)] = waiting[field_of(answer, field)].popleft()
    return answered


def _is_response(part: JsonObject) -> bool:
    return isinstance(part.get("functionResponse"), dict)
