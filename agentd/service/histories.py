"""A session's history for a client to keep, and one that a client brings back."""

import base64
import hashlib
from collections.abc import Sequence

from msgspec.structs import replace

from agentd.service.requests import TurnRequest
from ports.agents import OPERATOR_PREFIX
from ports.errors import UsageError
from ports.journal import Journal
from ports.media import DEFAULT_IMAGE_SIDE, Media
from ports.messages import (
    AssistantMessage,
    Image,
    Message,
    Text,
    ToolCall,
    ToolResult,
    ToolResults,
    UserMessage,
)
from ports.turns import TurnSettings
from ports.values import new_id
from states.projection import SessionState
from states.session import Folded

_UNANSWERED = "Interrupted, outcome unknown: the history was taken before this call had a result."


async def history_of(journal: Journal, session_id: str) -> list[Message]:
    """What the model sees, less its memory, with a result for every call. Raises NotFound."""
    folded = Folded(0)
    await folded.catch_up(journal, session_id)
    return history_in(folded.state)


def history_in(state: SessionState) -> list[Message]:
    history, calls = state.conversation.history, state.batch.values()
    if any(call.kind != "plan" for call in state.open_calls):
        results = (
            c.result or ToolResult(c.request.id, c.request.name, _UNANSWERED, is_error=True) for c in calls
        )
        history.append(ToolResults(tuple(results)))
    return history


def fork_turn_id(session_id: str) -> str:
    """Of the turn that brought a fork its history. It follows from the session, so one lookup finds it."""
    return f"fork_{hashlib.sha256(session_id.encode()).hexdigest()[:20]}"


async def with_fork_defaults(request: TurnRequest, journal: Journal) -> TurnRequest:
    """A fork goes on as its agent and on its model, where the request names none."""
    first = await journal.turn(fork_turn_id(request.session_id)) if request.session_id else None
    if first is None or first.session_id != request.session_id or request.delivery == "steer":
        return request
    settings = await journal.settings_of(first.turn_id)
    return replace(
        request, agent=request.agent or agent_name(settings), model=request.model or model_name(settings)
    )


def agent_name(settings: TurnSettings) -> str | None:
    """As a request would name the turn's agent."""
    place = settings.bounds.agent
    return f"{OPERATOR_PREFIX}{place.name}" if place and place.root is None else settings.agent


def model_name(settings: TurnSettings) -> str | None:
    """As a request would name the turn's first choice."""
    first = next(iter(settings.models), None)
    return "/".join(filter(None, (first.name, first.effort))) if first else None


async def checked_history(history: Sequence[Message], media: Media) -> tuple[Message, ...]:
    """One that a provider refused would fail every request. Signatures and origins are dropped."""
    if history and not isinstance(history[0], UserMessage):
        raise UsageError("history must start with a user's message")
    checked: list[Message] = []
    awaited: dict[str, ToolCall] = {}  # by their old ids; providers refuse an id that comes twice
    for number, message in enumerate(history):
        answered = [one.call_id for one in message.results] if isinstance(message, ToolResults) else []
        if answered != list(awaited) or (isinstance(message, ToolResults) and not answered):
            raise UsageError(f"history[{number}] does not answer the calls just before it, in their order")
        match message:
            case UserMessage():
                parts = [await _part(part, media) for part in message.parts]
                checked.append(UserMessage(tuple(parts), message.hidden))
            case AssistantMessage():
                awaited = {
                    call.id: replace(call, id=new_id("call"), wire_id="", native=None)
                    for call in message.calls
                }
                if len(awaited) < len(message.calls):
                    raise UsageError(f"history[{number}] has two calls with one id")
                checked.append(AssistantMessage((Text(message.text), *awaited.values())))
            case ToolResults():
                results = []
                for one in message.results:
                    images = tuple([await _image(image, media) for image in one.images])
                    call = awaited[one.call_id]  # Gemini pairs them by name too
                    results.append(replace(one, call_id=call.id, name=call.name, images=images))
                checked.append(ToolResults(tuple(results)))
                awaited = {}
    if awaited:
        raise UsageError("history ends with calls that have no results")
    return tuple(checked)


async def _part(part: Text | Image, media: Media) -> Text | Image:
    return Text(part.text, quoted=True) if isinstance(part, Text) else await _image(part, media)


async def _image(image: Image, media: Media) -> Image:
    try:
        data = base64.b64decode(image.data, validate=True)
    except ValueError:
        raise UsageError("an image in the history is not base64") from None
    if not (media.kind_of(data[:2048]) or "").startswith("image/"):
        raise UsageError("an image in the history is not a PNG, JPEG, GIF or WebP file")
    parts = await media.prepare(data, "an image in the history", DEFAULT_IMAGE_SIDE)
    return next(part for part in parts if isinstance(part, Image))
