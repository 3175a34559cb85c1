"""A hook's payload, in the same words whichever CLI sent it."""

import re
from typing import Any, BinaryIO, NamedTuple

from agentd.vendor_hooks import Unusable
from agentd.vendor_hooks.loose import load, string, table
from agentd.vendor_hooks.slash import SlashCommand, slash_command

_MOST_BYTES = 128 << 20
_EVENTS = {
    **dict.fromkeys(("UserPromptSubmit", "BeforeAgent"), "prompt"),
    **dict.fromkeys(("PreToolUse", "BeforeTool"), "pre_tool"),
    **dict.fromkeys(("PostToolUse", "AfterTool"), "post_tool"),
    **dict.fromkeys(("Stop", "AfterAgent"), "stop"),
    "PreCompress": "pre_compact",
}


class Payload(NamedTuple):
    event: str
    vendor_event: str
    session_id: str | None
    cwd: str | None
    transcript_path: str | None
    prompt: str | None
    slash_command: SlashCommand | None
    tool: str | None
    tool_input: Any
    tool_response: Any
    answer: str | None
    detail: str | None  # why a session started or ended, or a notification's text


def read_payload(source: BinaryIO) -> Payload:
    content = source.read(_MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise Unusable(f"the payload is larger than {_MOST_BYTES >> 20} MiB")
    if not content.strip():
        raise Unusable("it is empty; expected a hook's JSON payload")
    try:
        given = table(load(content))
    except ValueError as error:
        raise Unusable(f"the payload is not JSON: {error}") from None

    def first(*names: str) -> str | None:
        return next(filter(None, (string(given.get(name)) for name in names)), None)

    if not (name := first("hook_event_name")):
        raise Unusable("the payload is not an object with a `hook_event_name`")
    prompt = first("prompt")
    return Payload(
        event=_EVENTS.get(name) or re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower(),
        vendor_event=name,
        session_id=first("session_id"),
        cwd=first("cwd"),
        transcript_path=first("agent_transcript_path", "transcript_path"),
        prompt=prompt,
        slash_command=slash_command(prompt or ""),
        tool=first("tool_name"),
        tool_input=given.get("tool_input"),
        tool_response=given.get("tool_response"),
        answer=first("last_assistant_message", "prompt_response"),
        detail=first("source", "reason", "message", "trigger", "error"),
    )
