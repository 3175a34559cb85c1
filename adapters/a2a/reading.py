"""From the SDK's cards, tasks and messages to text."""

import hashlib
import json
from collections.abc import Iterable

from a2a.types import AgentCard, Message, Part, Role, Task, TaskState
from google.protobuf.json_format import MessageToDict

from adapters.a2a.report import PeerError, Report, State

_LONGEST_ID = 1000
_STATES: dict[int, State] = {
    TaskState.TASK_STATE_COMPLETED: "completed",
    TaskState.TASK_STATE_FAILED: "failed",
    TaskState.TASK_STATE_CANCELED: "cancelled",
    TaskState.TASK_STATE_REJECTED: "rejected",
    TaskState.TASK_STATE_INPUT_REQUIRED: "needs_input",
    TaskState.TASK_STATE_AUTH_REQUIRED: "needs_auth",
}


def read_card(card: AgentCard) -> str:
    lines = [f"{card.name} {card.version}".strip(), card.description]
    for skill in card.skills:
        lines.append(f"Skill {skill.name or skill.id}: {skill.description}")
        lines += [f"  Example: {example}" for example in skill.examples[:3]]
    return _joined(lines)


def read_reply(message: Message) -> Report:
    return Report("replied", _read_parts(message.parts), "", _checked(message.context_id))


def read_task(task: Task) -> Report:
    if not task.id:
        raise PeerError("it gave its task no id")
    pieces = [_read_parts(task.status.message.parts)]
    for artifact in task.artifacts:
        pieces += [f"[{artifact.name}]" if artifact.name else "", _read_parts(artifact.parts)]
    if not any(pieces) and task.history and task.history[-1].role == Role.ROLE_AGENT:
        pieces = [_read_parts(task.history[-1].parts)]
    stamp = hashlib.sha256(task.status.SerializeToString(deterministic=True)).hexdigest()[:16]
    state = _STATES.get(task.status.state, "working")
    return Report(state, _joined(pieces), _checked(task.id), _checked(task.context_id), stamp)


def _read_parts(parts: Iterable[Part]) -> str:
    """A streamed text comes as many parts, which may end anywhere."""
    pieces = [part.text if part.HasField("text") else f"\n{_describe(part)}\n" for part in parts]
    return "".join(pieces).strip("\n")


def _describe(part: Part) -> str:
    if part.HasField("data"):
        return json.dumps(MessageToDict(part.data), ensure_ascii=False, sort_keys=True)
    name = " ".join(filter(None, ("file", part.filename, part.media_type)))
    if part.HasField("url"):
        return f"[{name} at {part.url}]"
    if part.media_type.startswith(("text/", "application/json")):
        return f"[{name}]\n{part.raw.decode(errors='replace')}"
    return f"[{name}, {len(part.raw)} bytes, not shown]"


def _joined(pieces: Iterable[str]) -> str:
    return "\n".join(filter(None, pieces))


def _checked(identifier: str) -> str:
    if len(identifier) > _LONGEST_ID:
        raise PeerError(f"it gave an id of more than {_LONGEST_ID} characters")
    return identifier
