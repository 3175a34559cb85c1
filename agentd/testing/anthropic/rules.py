"""What the Messages API refuses."""

import re
from collections.abc import Iterator

from agentd.testing.anthropic import signing
from agentd.testing.anthropic.blocks import (
    THINKING,
    Turn,
    blocks_of,
    check_block,
    check_message,
    check_pattern,
    turns_of,
)
from agentd.testing.anthropic.errors import invalid
from agentd.testing.failure import Failure
from agentd.testing.request import Request
from agentd.testing.schemas import root_union
from agentd.testing.shape import Node, names

_PARAMETERS = names("""
    model messages max_tokens system tools tool_choice thinking output_config stream stop_sequences metadata
    temperature top_p top_k cache_control container diagnostics inference_geo service_tier speed
""")
_BETA_PARAMETERS = names("""
    billing_policy compaction context_management fallback_credit_token fallbacks mcp_servers output_format
    resumption server_timeout_minutes thread
""")
_TOOL_FIELDS = names("""
    type name description input_schema cache_control strict allowed_callers defer_loading
    eager_input_streaming input_examples
""")
_PROPERTY_KEY = "[a-zA-Z0-9_.-]{1,64}"
_EFFORTS_SINCE = {"low": 0, "medium": 0, "high": 0, "max": 4.6, "xhigh": 4.7}


def check(request: Request) -> None:
    body = Node(request.body)
    if "anthropic-version" not in request.headers:
        raise Failure("anthropic-version: header is required")
    betas = request.headers.get("anthropic-beta", "")
    body.only(_PARAMETERS | _BETA_PARAMETERS if betas else _PARAMETERS)
    version = _version(body["model"].string())
    body["max_tokens"].integer(0)
    body["temperature"].within(0, 1)
    for block in blocks_of(body["system"]):
        block["type"].one_of(("text",))
        check_block(block, "system")
    _check_tools(body["tools"])
    messages = body["messages"].nonempty_array()
    for message in messages:
        check_message(message, message is messages[-1])
    turns = turns_of(body)
    _check_pairing(turns)
    if turns[-1].role == "assistant" and (version is None or version >= 4.6):
        ending = "The conversation must end with a user message."
        raise Failure(f"This model does not support assistant message prefill. {ending}")
    _check_cache_marks(body, turns)
    _check_effort(body["output_config"]["effort"], version)
    if body["thinking"]:
        _check_thinking(body, turns, version, betas)
    signing.check(body, turns)


def _version(model: str) -> float | None:
    """4.5 for claude-haiku-4-5-20251001. None for a name that tells nothing."""
    match = re.search(r"claude-(?:[a-z]+-)?(\d)(?:[-.](\d)(?!\d))?", model)
    return float(f"{match[1]}.{match[2] or 0}") if match else None


def _check_tools(tools: Node) -> None:
    seen = set()
    for tool in tools:
        if tool["type"].value not in (None, "custom"):
            continue
        tool.only(_TOOL_FIELDS)
        check_pattern(tool["name"], "[a-zA-Z0-9_-]{1,128}")
        if tool["name"].value in seen:
            raise invalid(tools.path, "Tool names must be unique.")
        seen.add(tool["name"].value)
        schema = tool["input_schema"]
        if root_union(schema.object()):
            raise invalid(
                schema.path, "input_schema does not support oneOf, allOf, or anyOf at the top level"
            )
        schema["type"].one_of(("object",))
        keys = schema["properties"].object() if schema["properties"] else ()
        if not all(re.fullmatch(_PROPERTY_KEY, key) for key in keys):
            raise invalid(
                schema["properties"].path, f"Property keys should match pattern '^{_PROPERTY_KEY}$'"
            )


def _check_pairing(turns: list[Turn]) -> None:
    seen = set()
    calls: dict[str, Node] = {}
    for turn in [*turns, Turn("user", [])]:
        for position, block in enumerate(turn.blocks):
            if block["type"].value != "tool_result":
                continue
            call_id = block["tool_use_id"].value
            if call_id not in calls:
                message = (
                    f"unexpected `tool_use_id` found in `tool_result` blocks: {call_id}. Each `tool_result` "
                    "block must have a corresponding `tool_use` block in the previous message."
                )
                raise invalid(block.path, message)
            if position and turn.blocks[position - 1]["type"].value != "tool_result":
                break
            del calls[call_id]
        if calls:
            ids = ", ".join(calls)
            message = f"`tool_use` ids were found without `tool_result` blocks immediately after: {ids}"
            raise invalid(next(iter(calls.values())).path[:2], message)
        for block in turn.of_type("tool_use"):
            if (call_id := block["id"].value) in seen:
                raise invalid(block.path, "`tool_use` ids must be unique")
            seen.add(call_id)
            calls[call_id] = block


def _markable(body: Node, turns: list[Turn]) -> Iterator[Node]:
    """Whatever can carry a cache mark, in the order in which the API reads it."""
    yield from body["tools"]
    yield from blocks_of(body["system"])
    for turn in turns:
        for block in turn.blocks:
            if block["type"].value == "tool_result":
                yield from blocks_of(block["content"])
            yield block
    yield body


def _check_cache_marks(body: Node, turns: list[Turn]) -> None:
    marks = [mark for holder in _markable(body, turns) if (mark := holder["cache_control"])]
    if len(marks) > 4:
        raise Failure(f"A maximum of 4 blocks with cache_control may be provided. Found {len(marks)}.")
    short_seen = False
    for mark in marks:
        mark["type"].one_of(("ephemeral",))
        if not mark["ttl"] or mark["ttl"].one_of(("5m", "1h")) == "5m":
            short_seen = True
        elif short_seen:
            message = "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block"
            raise invalid(mark["ttl"].path, message)


def _check_effort(effort: Node, version: float | None) -> None:
    if effort and _EFFORTS_SINCE[effort.one_of(_EFFORTS_SINCE)] > (version or float("inf")):
        raise Failure(f"This model does not support effort level '{effort.value}'.")


def _check_thinking(body: Node, turns: list[Turn], version: float | None, betas: str) -> None:
    thinking = body["thinking"]
    kind = thinking["type"].one_of(("enabled", "adaptive", "disabled", "between_tools"))
    fields = {"type", "display"}
    if "thinking-binding-controls" in betas:
        fields.add("block_binding")
    thinking.only(fields | {"budget_tokens"} if kind == "enabled" else fields)
    if version and ((kind == "enabled" and version >= 4.7) or (kind == "adaptive" and version < 4.6)):
        raise Failure(f'"thinking.type.{kind}" is not supported for this model.')
    if kind != "enabled":
        return
    budget = thinking["budget_tokens"].integer(1024)
    if budget >= body["max_tokens"].value and "interleaved-thinking" not in betas:
        raise Failure("`max_tokens` must be greater than `thinking.budget_tokens`.")
    if body["tool_choice"]["type"].value in ("any", "tool"):
        raise Failure("Thinking may not be enabled when tool_choice forces tool use.")
    if body["temperature"].value not in (None, 1):
        raise Failure("`temperature` may only be set to 1 when thinking is enabled.")
    _check_tool_turn_opens_with_thinking(turns)


def _check_tool_turn_opens_with_thinking(turns: list[Turn]) -> None:
    openers: list[Node] = []
    for turn in turns:
        if turn.role == "assistant":
            openers += turn.blocks[:1]
        elif turn.role == "user" and not turn.of_type("tool_result"):
            openers.clear()
    if openers and not any(block["type"].value in THINKING for block in (openers[0], openers[-1])):
        message = (
            f"Expected `thinking` or `redacted_thinking`, but found `{openers[0]['type'].value}`. "
            "When `thinking` is enabled, a final `assistant` message must start with a thinking block."
        )
        raise invalid(openers[0]["type"].path, message)
