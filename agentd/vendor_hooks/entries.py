"""What one line of a transcript adds to the conversation, in Claude Code's format or Codex's."""

import re
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from agentd.vendor_hooks.loose import load, string, table, texts

# What each CLI writes in the user's name.
_CLAUDES_OWN = re.compile(
    r"\s*(?:<(?:system-reminder|local-command-\w+|bash-std(?:out|err)|ide_\w+)>"
    r"|\[Request interrupted by user)"
)
_CODEXS_OWN = re.compile(
    r"\s*(?:<(?:environment_context|user_instructions|turn_aborted|skill|subagent_notification)>"
    r"|# AGENTS\.md instructions)"
)
_COMMAND_PART = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)


class Entry(NamedTuple):
    kind: Literal["prompt", "text", "call", "result", "error"]
    text: str  # for a call, the tool's name
    arguments: Any = None
    message_id: str | None = None  # Claude Code gives each block of a message its own line


def entries_of(record: dict[str, Any]) -> list[Entry]:
    match record.get("type"):
        case "user" | "assistant" if record.get("isMeta") or record.get("isCompactSummary"):
            return []
        case "user":
            return _claude_user(table(record.get("message")).get("content"))
        case "assistant":
            return _claude_assistant(table(record.get("message")), bool(record.get("isApiErrorMessage")))
        case "response_item":
            return _codex_item(table(record.get("payload")))
        case "event_msg" if (event := table(record.get("payload"))).get("type") == "task_complete":
            return [Entry("error", text) for text in texts(table(event.get("error")).get("message"))]
    return []


def _claude_user(content: object) -> list[Entry]:
    blocks = list(map(table, content)) if isinstance(content, list) else []
    if results := [block for block in blocks if block.get("type") == "tool_result"]:
        return [Entry("result", "\n".join(texts(block.get("content")))) for block in results]
    prompt = "\n".join(text for text in texts(content) if not _CLAUDES_OWN.match(text))
    if prompt.startswith("<command-") and (parts := dict(_COMMAND_PART.findall(prompt))):
        prompt = f"{parts.get('name', '')} {parts.get('args', '')}".strip()
    attached = any(block.get("type") in ("image", "document") for block in blocks)
    return [Entry("prompt", prompt)] if prompt or attached else []


def _claude_assistant(message: dict[str, Any], failed: bool) -> list[Entry]:
    content, entries = message.get("content"), []
    if failed:
        return [Entry("error", text) for text in texts(content)]
    if message.get("model") == "<synthetic>":
        return []
    for block in map(table, content if isinstance(content, list) else [{"text": content}]):
        if block.get("type") == "tool_use":
            entries.append(Entry("call", string(block.get("name")) or "tool", block.get("input")))
        entries += [Entry("text", text, message_id=string(message.get("id"))) for text in texts([block])]
    return entries


def _codex_item(item: dict[str, Any]) -> list[Entry]:
    kind, said = string(item.get("type")) or "", texts(item.get("content"))
    if kind.endswith("_call"):
        arguments = item.get("arguments") or item.get("input") or item.get("action")
        if kind == "function_call" and isinstance(arguments, str):
            with suppress(ValueError):
                arguments = load(arguments)
        return [Entry("call", string(item.get("name")) or kind.removesuffix("_call"), arguments)]
    if kind.endswith("_call_output"):
        return [Entry("result", "\n".join(texts(item.get("output"))))]
    if kind == "message" and item.get("role") == "assistant" and said:
        return [Entry("text", "\n\n".join(said))]
    if kind == "message" and item.get("role") == "user":
        origins = table(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds")
        if isinstance(origins, list) and origins and "unknown" not in origins:
            is_users = any(str(origin).startswith("user.") for origin in origins)
            return [Entry("prompt", "\n".join(said))] if is_users else []
        if typed := [text for text in said if not _CODEXS_OWN.match(text)]:
            return [Entry("prompt", "\n".join(typed))]
    return []
