"""The part of a history that a CLI has not seen, as one prompt."""

import json
import re
from collections.abc import Iterator, Sequence

from adapters.vendors.bookmark import Bookmark
from adapters.vendors.cli import Prompt
from adapters.vendors.native_calls import PREFIX, effect_of
from ports.messages import AssistantMessage, Image, Message, ToolCall, ToolResult, ToolResults, UserMessage

_MOST_PAST = 400_000  # characters. The oldest go first
_MOST_OLD_RESULT = 4000
_PAST = (
    "Your record of this conversation is missing the part below. Its calls have already been made, even "
    "if your record says that they were interrupted: use these results, and do not repeat them."
)
_OUR_TAG = re.compile(r"<(?=/?(?:conversation|user|assistant|call|result|error)>)", re.IGNORECASE)
_CUT_SHORT = "Your last run was cut short. Check what it did before you repeat any of it."
_MAY_HAVE_RUN = "It was allowed, and may have run. Check before repeating it."
_NOT_RUN = "It is now allowed, but has not run. Make exactly this call again."


def retell(messages: Sequence[Message], mark: Bookmark, provider: str) -> Prompt:
    """`messages` end with something other than a reply."""
    start = max((i + 1 for i, one in enumerate(messages) if not isinstance(one, UserMessage)), default=0)
    start = max(start, mark.seen)
    news = users_words(messages[start:])
    past = "\n".join(_past(messages, mark, provider, start))
    if len(past) > _MOST_PAST:
        past = "[The beginning is left out.]\n" + past[-_MOST_PAST:]
    lead = [f"{_PAST}\n<conversation>\n{past}\n</conversation>"] if past else []
    if mark.sent > mark.seen:
        lead.append(_CUT_SHORT)
    last = messages[start - 1] if start > mark.seen else None
    shown = [image for one in last.results for image in one.images] if isinstance(last, ToolResults) else []
    said = "\n\n".join(filter(None, (*mark.queued, news.text)))
    return Prompt("\n\n".join([*lead, said or "Go on."]), (*shown, *news.images))


def afresh(messages: Sequence[Message], mark: Bookmark) -> Bookmark:
    """For a new session, where the marked one is not to be had. A call that was allowed can still be made."""
    return Bookmark(unsent=_unsent_results(messages, mark) or 0)


def users_words(messages: Sequence[Message]) -> Prompt:
    users = [message for message in messages if isinstance(message, UserMessage)]
    images = tuple(part for message in users for part in message.parts if isinstance(part, Image))
    return Prompt("\n\n".join(message.text for message in users if message.text), images)


def unused_permissions(messages: Sequence[Message], mark: Bookmark) -> list[object]:
    """The effects of its own calls that the gate has just allowed, after the CLI that asked had gone."""
    if (index := _unsent_results(messages, mark)) is None:
        return []
    reply, results = messages[index - 1 : index + 1]
    assert isinstance(reply, AssistantMessage)
    assert isinstance(results, ToolResults)
    pairs = zip(reply.calls, results.results, strict=False)
    return [effect_of(call.name, call.arguments) for call, result in pairs if _is_permission(call, result)]


def _unsent_results(messages: Sequence[Message], mark: Bookmark) -> int | None:
    """Where the last results are, if no CLI was given them and the user has said nothing since."""
    index = len(messages) - 1
    while index and isinstance(message := messages[index], UserMessage) and message.hidden:
        index -= 1
    follows_mark = index == mark.seen + 1 if mark.session else 0 < index == mark.unsent
    return index if follows_mark and mark.sent <= index and isinstance(messages[index], ToolResults) else None


def _is_permission(call: ToolCall, result: ToolResult) -> bool:
    return call.name.startswith(PREFIX) and not result.is_error


def _past(messages: Sequence[Message], mark: Bookmark, provider: str, end: int) -> Iterator[str]:
    calls: dict[str, ToolCall] = {}
    unsent = _unsent_results(messages, mark)
    for index in range(mark.seen, end):
        match message := messages[index]:
            case UserMessage():
                yield _tagged("user", message.text)
            case AssistantMessage(origin=origin):
                calls = {call.id: call for call in message.calls}
                is_own = 0 < index == mark.seen and origin is not None and origin.provider == provider
                if message.text and not is_own:
                    yield _tagged("assistant", message.text)
            case ToolResults():
                for result in message.results:
                    call = calls.get(result.call_id) or ToolCall(result.call_id, result.name, {})
                    yield _told(call, result, is_latest=index == end - 1, is_unsent=index == unsent)


def _told(call: ToolCall, result: ToolResult, *, is_latest: bool, is_unsent: bool) -> str:
    name, arguments, text = call.name, call.arguments, result.text
    if name.startswith(PREFIX):
        name, arguments = arguments.get("tool", name), arguments.get("input", arguments)
    if _is_permission(call, result):
        text = _NOT_RUN if is_unsent else _MAY_HAVE_RUN
    elif not is_latest and len(text) > _MOST_OLD_RESULT:
        text = text[:_MOST_OLD_RESULT] + "\n[The rest is left out.]"
    tag = "error" if result.is_error else "result"
    return _tagged("call", f"{name} {json.dumps(arguments, ensure_ascii=False)}") + "\n" + _tagged(tag, text)


def _tagged(tag: str, text: str) -> str:
    """So that a tool's output cannot pose as the user."""
    return f"<{tag}>{_OUR_TAG.sub('&lt;', text)}</{tag}>"
