"""What building a request involves in every dialect. One encoder follows one growing history."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache

import msgspec
import structlog

from adapters.models.efforts import nearest
from adapters.models.identifiers import CallIds, wire_name
from adapters.models.narration import narrated
from adapters.models.schemas import portable_schema
from adapters.models.target import Target
from adapters.models.transcript import Body, Transcript
from adapters.models.wire_json import Unusable, dumps, merged
from ports.messages import (
    AssistantMessage,
    Image,
    Message,
    Reasoning,
    ReplyPart,
    Text,
    ToolCall,
    ToolResult,
    UserMessage,
)
from ports.model import ModelRequest
from ports.model_choice import Effort
from ports.providers import CallIdStyle
from ports.tools import ToolSpec
from ports.values import JsonObject

_log = structlog.get_logger()

_NO_MESSAGE = "(empty message)"
_NO_OUTPUT = "(no output)"
_NO_IMAGE = "(an image was left out: this model cannot see images)"
_NO_GIF = "(an image was left out: this model cannot see GIF files, but can see PNG, JPEG and WebP)"

_shared = lru_cache(16)(msgspec.Raw)  # most sessions have the same tools and the same prompt


class Encoder(ABC):
    messages_field = "messages"

    def __init__(self, target: Target, request: ModelRequest) -> None:
        self.tool_names: dict[str, str] = {}  # from the wire's names back to ours
        self.characters = len(request.system)  # of plain text sent, to compare with the reported input
        self._target = target
        self._origin = target.origin
        self._transcript = Transcript()
        self._ids = CallIds(self._id_style())
        self._mark = self._cache_mark()
        self._encoded_messages = 0
        system = request.system if request.system.strip() else ""
        preamble = self._preamble(system, self._portable_tools(request.tools))
        self._fixed = {field: _shared(dumps(value)) for field, value in preamble.items() if value}
        # Claude's hosts may refuse calls and results in a request that defines no tools.
        self._narrate_calls = not self.tool_names and target.serves("claude")

    @abstractmethod
    def _preamble(self, system: str, tools: list[ToolSpec]) -> JsonObject:
        """The fields that carry the system prompt and the tools. Empty ones are left out."""

    @abstractmethod
    def _options(self, request: ModelRequest) -> JsonObject: ...

    @abstractmethod
    def _add_user(self, parts: list[Text | Image]) -> None:
        """There is at least one part, and no blank text."""

    @abstractmethod
    def _add_reply(self, reply: AssistantMessage, *, signed: bool) -> None:
        """Unless `signed`, nothing in the parts' `native` may be sent."""

    @abstractmethod
    def _add_results(self, results: list[ToolResult]) -> None:
        """No result has blank text."""

    def _id_style(self) -> CallIdStyle:
        return "plain"

    def _cache_mark(self) -> JsonObject | None:
        return None

    def is_for(self, target: Target) -> bool:
        return target is self._target

    def encode(self, request: ModelRequest) -> Body:
        for index in range(self._encoded_messages, len(request.messages)):
            message = request.messages[index]
            self._add(
                narrated(message) if self._narrate_calls else message, signed=index >= request.signed_from
            )
            self._encoded_messages += 1
        head = self._options(request)
        for extra in (self._target.provider.settings.extra_body, self._target.settings.extra_body):
            head = merged(head, extra)
        return self._transcript.render(head | self._fixed, self.messages_field, self._mark)

    def _add(self, message: Message, *, signed: bool) -> None:
        if isinstance(message, UserMessage):
            self.characters += len(message.text)
            parts = [self._visible(part) for part in message.parts if not is_blank(part)]
            self._add_user(parts or [Text(_NO_MESSAGE)])
        elif isinstance(message, AssistantMessage):
            self.characters += len(message.text)
            if message.calls or message.text.strip():  # reasoning alone is refused, or means nothing
                self._add_reply(message, signed=signed and message.origin == self._origin)
        elif message.results:
            self.characters += sum(len(result.text) for result in message.results)
            self._add_results([self._sendable(result) for result in message.results])

    def _visible(self, part: Text | Image) -> Text | Image:
        """An image that the model refuses would fail every later request, so a note takes its place."""
        if isinstance(part, Image):
            if not self._target.settings.images:
                return Text(_NO_IMAGE)
            if part.media_type == "image/gif" and self._target.serves("gemini"):
                return Text(_NO_GIF)
        return part

    def _sendable(self, result: ToolResult) -> ToolResult:
        shown = [self._visible(image) for image in result.images]
        if notes := [part.text for part in shown if isinstance(part, Text)]:
            images = tuple(part for part in shown if isinstance(part, Image))
            return msgspec.structs.replace(
                result, text="\n".join((result.text, *notes)).lstrip(), images=images
            )
        return result if result.text.strip() else msgspec.structs.replace(result, text=_NO_OUTPUT)

    def _portable_tools(self, tools: Sequence[ToolSpec]) -> list[ToolSpec]:
        portable = []
        for tool in tools:
            try:
                parameters = portable_schema(tool.parameters)
            except Unusable as problem:
                _log.warning("tool left out: its schema cannot be sent", tool=tool.name, reason=str(problem))
                continue
            portable.append(ToolSpec(wire_name(tool.name), tool.description, parameters))
            self.tool_names[portable[-1].name] = tool.name
        return portable

    def _effort(self, request: ModelRequest, accepted: Sequence[Effort]) -> Effort | None:
        """None also for a model that does not reason, which would refuse any level."""
        effort, levels = request.model.effort, self._target.settings.efforts or accepted
        return nearest(effort, levels) if effort and levels else None

    def _cache_key(self, request: ModelRequest) -> JsonObject:
        wanted = self._target.provider.settings.prompt_cache_key and request.session_id
        return {"prompt_cache_key": request.session_id[-64:]} if wanted else {}


def is_blank(part: ReplyPart | Image) -> bool:
    return isinstance(part, Text) and not part.text.strip()


def without_dangling_reasoning(parts: Sequence[ReplyPart]) -> Sequence[ReplyPart]:
    """A reply that was cut while reasoning must not end with that reasoning."""
    end = len(parts)
    while isinstance(parts[end - 1], Reasoning) or is_blank(parts[end - 1]):
        end -= 1
    return parts[:end]


def cache_mark(ttl: str | None) -> JsonObject | None:
    return {"5m": {"type": "ephemeral"}, "1h": {"type": "ephemeral", "ttl": "1h"}}.get(ttl or "off")


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def name_and_arguments(call: ToolCall) -> JsonObject:
    return {"name": wire_name(call.name), "arguments": dumps(call.arguments).decode()}


def images_as_user_parts(results: Sequence[ToolResult]) -> list[Text | Image]:
    """For APIs whose results hold only text."""
    parts: list[Text | Image] = []
    for result in results:
        if result.images:
            parts += (Text(f"The result of {wire_name(result.name)} includes:"), *result.images)
    return parts
