"""A checkpoint is the conversation and nothing else, so it carries no approval, grant or signature."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from agentd.http.turns.grants import as_data
from agentd.http.turns.masking import Mask
from agentd.http.wire import MAX_BODY, Checkpoint
from ports.errors import UsageError
from ports.messages import AssistantMessage, Message, Text, ToolCall, ToolResults, UserMessage
from ports.values import Value

_FAMILY = "agentd.history/"
SCHEMA = f"{_FAMILY}v1"
_ENVELOPE = 4096  # bytes for the rest of the body that restores it


class _State(Value, frozen=True, forbid_unknown_fields=True):
    history: tuple[Message, ...]


def checkpoint_of(history: Sequence[Message], mask: Mask) -> Checkpoint:
    """Blocks. Raises UsageError."""
    state = msgspec.json.encode(_State(tuple(_portable(message, mask) for message in history)))
    if len(state) > MAX_BODY - _ENVELOPE:
        raise UsageError(f"the conversation takes {len(state):,} bytes, and a checkpoint holds 2 MiB")
    return Checkpoint(SCHEMA, msgspec.json.decode(state))


def history_in(checkpoint: Checkpoint) -> tuple[Message, ...]:
    """Another runtime's state is shown to the model as data. Blocks. Raises UsageError."""
    if not checkpoint.schema_version.startswith(_FAMILY):
        return (
            as_data("checkpoint", {"schemaVersion": checkpoint.schema_version, "state": checkpoint.state}),
        )
    if checkpoint.schema_version != SCHEMA:
        raise UsageError(f"this agentd reads {SCHEMA}, and not {checkpoint.schema_version}; upgrade it")
    try:
        return msgspec.convert(checkpoint.state, _State).history
    except msgspec.ValidationError as error:
        raise UsageError(f"the state is not {SCHEMA}: {str(error)[:300]}") from None


def _portable(message: Message, mask: Mask) -> Message:
    match message:
        case UserMessage():
            parts = (Text(mask.text(p.text)) if isinstance(p, Text) else p for p in message.parts)
            return replace(message, parts=tuple(parts))
        case AssistantMessage():
            calls = (ToolCall(c.id, c.name, mask.json(c.arguments)) for c in message.calls)
            return AssistantMessage((Text(mask.text(message.text)), *calls))
        case ToolResults():
            return ToolResults(tuple(replace(one, text=mask.text(one.text)) for one in message.results))
