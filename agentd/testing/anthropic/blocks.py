"""The shape of Anthropic's messages and content blocks."""

import re
from dataclasses import dataclass

from agentd.testing.anthropic.errors import invalid
from agentd.testing.images import MEDIA_TYPES, apparent_type, decoded
from agentd.testing.shape import Node, names

THINKING = ("thinking", "redacted_thinking")

_FIELDS = {
    "text": names("type text cache_control citations"),
    "image": names("type source cache_control transformations"),
    "tool_use": names("type id name input cache_control caller toolset_name"),
    "tool_result": names("type tool_use_id content is_error cache_control status toolset_name"),
    "thinking": names("type thinking signature"),
    "redacted_thinking": names("type data"),
}
_UNCHECKED = names("""
    document search_result server_tool_use mcp_tool_use container_upload compaction tool_reference
    tool_addition tool_removal mcp_tool_listing fallback
""")
_ONLY_FROM = {"tool_use": "assistant", "tool_result": "user", "image": "user"} | dict.fromkeys(
    THINKING, "assistant"
)
_MAX_IMAGE_BYTES = 5 * 2**20


@dataclass(slots=True)
class Turn:
    """Adjacent messages of one role, which the API treats as one."""

    role: str
    blocks: list[Node]

    def of_type(self, kind: str) -> list[Node]:
        return [block for block in self.blocks if block["type"].value == kind]


def blocks_of(content: Node) -> list[Node]:
    if isinstance(content.value, str):
        return [Node({"type": "text", "text": content.value}, (*content.path, 0))] if content.value else []
    return list(content)


def turns_of(body: Node) -> list[Turn]:
    turns: list[Turn] = []
    for message in body["messages"]:
        role = message["role"].value
        if not turns or turns[-1].role != role:
            turns.append(Turn(role, []))
        turns[-1].blocks += blocks_of(message["content"])
    return turns


def check_message(message: Node, is_last: bool) -> None:
    role = message["role"].one_of(("user", "assistant", "system"))
    if role == "system" and message.path[-1] == 0:
        raise invalid(message.path, "use the top-level `system` parameter for the system prompt")
    message.only(
        ("role", "content", "clear_at", "output_config") if role == "system" else ("role", "content")
    )
    blocks = blocks_of(message["content"])
    if not blocks and role != "system" and not (is_last and role == "assistant"):
        exception = "except for the optional final assistant message"
        raise invalid(message.path, f"all messages must have non-empty content {exception}")
    for block in blocks:
        check_block(block, role)


def check_block(block: Node, role: str) -> None:
    kind = block["type"].string()
    if kind in _UNCHECKED or kind.endswith("_tool_result"):
        return
    block.only(_FIELDS[block["type"].one_of(_FIELDS)])
    if _ONLY_FROM.get(kind, role) != role:
        raise invalid(block.path, f"`{kind}` blocks can only be in `{_ONLY_FROM[kind]}` messages")
    match kind:
        case "text" if not block["text"].string().strip():
            need = "contain non-whitespace text" if block["text"].value else "be non-empty"
            raise invalid(block.path, f"text content blocks must {need}")
        case "image":
            _check_image(block["source"])
        case "tool_use":
            check_pattern(block["id"], "[a-zA-Z0-9_-]+")
            block["name"].expect(0 < len(block["name"].string()) <= 200, "1 to 200 characters")
            block["input"].object()
        case "tool_result":
            _check_result(block)
        case "thinking":
            block["thinking"].string()
            block["signature"].string()


def check_pattern(text: Node, pattern: str) -> None:
    if not re.fullmatch(pattern, text.string()):
        raise invalid(text.path, f"String should match pattern '^{pattern}$'")


def _check_result(block: Node) -> None:
    block["tool_use_id"].string()
    content = block["content"]
    if block["is_error"].value and not content.value:
        raise invalid(block.path, "content cannot be empty if `is_error` is true")
    for inner in () if isinstance(content.value, str) else content:
        check_block(inner, "user")


def _check_image(source: Node) -> None:
    if source["type"].one_of(("base64", "url", "file")) != "base64":
        return
    source.only(("type", "media_type", "data"))
    media_type = source["media_type"].one_of(MEDIA_TYPES)
    if len(source["data"].string()) > _MAX_IMAGE_BYTES:
        raise invalid(source.path, "image exceeds 5 MB maximum")
    if not (image := decoded(source["data"].value)):
        raise invalid(source.path, "invalid base64 data")
    if apparent_type(image) not in (None, media_type):
        raise invalid(source.path, f"Image does not match the provided media type {media_type}")
