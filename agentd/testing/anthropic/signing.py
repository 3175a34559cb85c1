"""Thinking signatures, which cover the block's text, the model, and everything before the block."""

import hashlib

from agentd.testing.anthropic.blocks import THINKING, Turn, blocks_of, turns_of
from agentd.testing.anthropic.errors import INVALID_SIGNATURE, invalid
from agentd.testing.shape import Node
from agentd.testing.signatures import canonical, sign
from ports.values import JsonObject


class _Prefix:
    """A running hash of what the model has read. Thinking is left out, since clients may drop old blocks."""

    def __init__(self, body: Node) -> None:
        tools = [_essence(tool) for tool in body["tools"]]
        self._hash = hashlib.sha256(canonical([[_essence(b) for b in blocks_of(body["system"])], tools]))

    def add(self, role: str, block: Node) -> None:
        if block["type"].value not in THINKING:
            self._hash.update(canonical([role, _essence(block)]))

    def binding(self, model: str) -> str:
        return sign("anthropic", model, self._hash.hexdigest())


def signature(body: Node, thinking: str) -> str:
    """For a block that opens the reply to this request."""
    prefix = _Prefix(body)
    for turn in turns_of(body):
        for block in turn.blocks:
            prefix.add(turn.role, block)
    return _sealed(prefix.binding(body["model"].value), thinking)


def check(body: Node, turns: list[Turn]) -> None:
    if not any(turn.of_type(kind) for turn in turns for kind in THINKING):
        return
    drop_stale = body["thinking"]["block_binding"]["prefix_mismatch_behavior"].value == "drop_block"
    prefix = _Prefix(body)
    for turn in turns:
        for block in turn.blocks:
            if block["type"].value == "redacted_thinking":  # never issued here, so it is foreign
                raise invalid(block.path, "Invalid `data` in `redacted_thinking` block")
            if block["type"].value == "thinking":
                _check_block(block, prefix.binding(body["model"].value), drop_stale)
            prefix.add(turn.role, block)


def _check_block(block: Node, binding: str, drop_stale: bool) -> None:
    given = block["signature"].value
    bound_to = given[: len(binding)]
    if given != _sealed(bound_to, block["thinking"].value):
        raise invalid(block.path, INVALID_SIGNATURE)
    if bound_to != binding and not drop_stale:
        raise invalid(block.path, f"{INVALID_SIGNATURE}. The block is bound to a different conversation.")


def _sealed(binding: str, thinking: str) -> str:
    return binding + sign(binding, thinking)


def _essence(block: Node) -> JsonObject:
    """A block or tool without its cache mark, spelled in one way."""
    fields = {
        key: value
        for key, value in block.object().items()
        if key not in ("cache_control", "caller", "content") and value not in (None, False, [])
    }
    if fields.get("type") == "custom":
        del fields["type"]
    if fields.get("type") == "tool_result":
        return {**fields, "content": [_essence(inner) for inner in blocks_of(block["content"])]}
    return {**fields, "content": block["content"].value}
