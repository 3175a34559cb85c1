"""A checkpoint is the conversation and nothing else, so it carries no approval, grant or signature."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from agentd.http.turns.inputs import as_data
from agentd.http.wire import MAX_BODY, Checkpoint
from ports.errors import UsageError
from ports.messages import AssistantMessage, Message, Text, ToolCall, ToolResults, UserMessage
from ports.values import Value
from states.conversation import is_note
from states.requests import is_ending

_FAMILY = "agentd.history/"
SCHEMA = f"{_FAMILY}v1"
_ENVELOPE = 4096  # bytes for the rest of the body that restores it
_MEMORY = "memory"
_LEFT_OUT = "Left out: a checkpoint carries no memory."


class _State(Value, frozen=True, forbid_unknown_fields=True):
    history: tuple[Message, ...]


def checkpoint_of(history: Sequence[Message]) -> Checkpoint:
    """Blocks. Raises UsageError."""
    # Reminders speak of this host: its paths, mode and jobs. That a request was given up stays true.
    kept = (message for message in history if is_ending(message) or not is_note(message))
    state = msgspec.json.encode(_State(tuple(map(_portable, kept))))
    if len(state) > MAX_BODY - _ENVELOPE:
        raise UsageError(f"the conversation takes {len(state):,} bytes, and a checkpoint holds 2 MiB")
    return Checkpoint(SCHEMA, msgspec.json.decode(state))


def history_in(checkpoint: Checkpoint) -> tuple[Message, ...]:
    """Another runtime's state is shown to the model as data. Blocks. Raises UsageError."""
    if not checkpoint.schema_version.startswith(_FAMILY):
        data = as_data("checkpoint", {"schemaVersion": checkpoint.schema_version, "state": checkpoint.state})
        return (UserMessage((Text(data, quoted=True),)),)
    if checkpoint.schema_version != SCHEMA:
        raise UsageError(f"this agentd reads {SCHEMA}, and not {checkpoint.schema_version}; upgrade it")
    try:
        return msgspec.convert(checkpoint.state, _State).history
    except msgspec.ValidationError as error:
        raise UsageError(f"the state is not {SCHEMA}: {str(error)[:300]}") from None


def _portable(message: Message) -> Message:
    match message:
        case UserMessage():
            return message
        case AssistantMessage():
            calls = (ToolCall(c.id, c.name, {} if c.name == _MEMORY else c.arguments) for c in message.calls)
            return AssistantMessage((Text(message.text), *calls))
        case ToolResults():
            results = (replace(r, text=_LEFT_OUT) if r.name == _MEMORY else r for r in message.results)
            return ToolResults(tuple(results))
