"""The conversation, in a form that belongs to no provider.

A part's `native` holds what its provider needs back besides the neutral fields: signatures,
encrypted reasoning, item ids. Only the adapter that wrote it reads it.
"""

from typing import TypeAlias

from ports.values import JsonObject, Value


class Text(Value, frozen=True, tag="text", omit_defaults=True):
    text: str
    native: JsonObject | None = None
    quoted: bool = False  # from a file that the user attached, so it is not the user's intent


class Image(Value, frozen=True, tag="image"):
    media_type: str
    data: str  # base64


class Reasoning(Value, frozen=True, tag="reasoning", omit_defaults=True):
    text: str
    native: JsonObject | None = None


class ToolCall(Value, frozen=True, tag="tool_call", omit_defaults=True):
    id: str  # ours, from new_id("call"): providers repeat and omit theirs
    name: str
    arguments: JsonObject
    wire_id: str = ""  # the provider's
    malformed: str | None = None  # why the arguments were unusable; they are then {} and nothing runs
    native: JsonObject | None = None


class Opaque(Value, frozen=True, tag="opaque"):
    """A provider's block that has no neutral meaning, such as a server-side search."""

    native: JsonObject


ReplyPart: TypeAlias = Text | Reasoning | ToolCall | Opaque


class Origin(Value, frozen=True):
    api: str
    provider: str
    model: str


class UserMessage(Value, frozen=True, tag="user", tag_field="role", omit_defaults=True):
    parts: tuple[Text | Image, ...]
    hidden: bool = False  # written by agentd for the model; never the user's intent

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def own_words(self) -> str:
        return "\n".join(part.text for part in self.parts if isinstance(part, Text) and not part.quoted)


class AssistantMessage(Value, frozen=True, tag="assistant", tag_field="role"):
    parts: tuple[ReplyPart, ...]
    origin: Origin | None = None  # None for the text of a reply that a cancel cut short

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def calls(self) -> tuple[ToolCall, ...]:
        return tuple(part for part in self.parts if isinstance(part, ToolCall))


class ToolResult(Value, frozen=True):
    call_id: str
    name: str
    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()


class ToolResults(Value, frozen=True, tag="tool", tag_field="role"):
    """One result for each call of the assistant message just before it, in call order."""

    results: tuple[ToolResult, ...]


Message: TypeAlias = UserMessage | AssistantMessage | ToolResults
