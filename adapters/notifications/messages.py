"""Which outcomes a target hears of, and what it is told. Every part is bounded."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

import msgspec

from adapters.notifications.chat_text import chat_text
from ports.errors import StorageError
from ports.events import TurnEnded, TurnParked
from ports.journal import Approval, Journal, Outcome
from ports.notifications import NotificationTable
from ports.schedules import schedule_of
from ports.turns import Result
from ports.values import JsonObject

_LONGEST_TEXT = 4000
_LONGEST_REASON = 500
_MOST_APPROVALS = 10
_MOST_ARGUMENTS = 20


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    body: bytes


class Unreadable(Exception):
    """The outcome is damaged, or was written by a newer agentd."""


async def is_wanted(journal: Journal, outcome: Outcome, table: NotificationTable) -> bool:
    result = _result(outcome)
    if result.status not in table.on or await journal.turn(result.turn_id) is None:
        return False
    settings = await journal.settings_of(result.turn_id)
    if settings.chore and result.status == "completed":
        return False
    if settings.parent and result.status != "parked" and not table.children:
        return False
    if table.agents is None or settings.agent in table.agents:
        return True
    root = await journal.turn(settings.parent.root_turn) if settings.parent else None
    return root is not None and (await journal.settings_of(root.turn_id)).agent in table.agents


async def message_for(journal: Journal, n: int, table: NotificationTable) -> Message | None:
    """None if there is nothing to tell any more: the session is deleted, or the wait is over."""
    outcome = next((found for found in await journal.outcomes(n - 1, 1) if found.n == n), None)
    if outcome is None:
        return None
    record, result = outcome.record, _result(outcome)
    waiting = await _still_waiting(journal, result) if result.status == "parked" else []
    if result.status == "parked" and not waiting:
        return None
    data = await _data(journal, result, waiting)
    message_id = id_from(result.turn_id, record.seq, record.at)
    return enveloped(message_id, record.type, record.at, chat_text(data), data, table)


def id_from(*facts: object) -> str:
    return f"msg_{hashlib.sha256(msgspec.json.encode(facts)).hexdigest()[:32]}"


def enveloped(
    message_id: str, kind: str, at: float, text: str, data: JsonObject, table: NotificationTable
) -> Message:
    payload: JsonObject = {"text": text}
    if not table.text_only:
        when = datetime.fromtimestamp(at, UTC)
        payload = {"id": message_id, "type": kind, "timestamp": when, **payload, "data": data}
    return Message(message_id, msgspec.json.encode(payload))


def _result(outcome: Outcome) -> Result:
    try:
        event = outcome.record.event
    except StorageError as error:
        raise Unreadable(str(error)) from None
    assert isinstance(event, TurnEnded | TurnParked)
    return event.result


async def _still_waiting(journal: Journal, parked: Result) -> list[Approval]:
    turn = await journal.turn(parked.turn_id)
    if turn is None or (turn.result and turn.result.steps > parked.steps):  # a later outcome tells of that
        return []
    return [one for one in await journal.approvals(parked.session_id) if one.turn_id == parked.turn_id]


async def _data(journal: Journal, result: Result, waiting: list[Approval]) -> JsonObject:
    settings = await journal.settings_of(result.turn_id)
    parent, error = settings.parent, result.error
    return {
        "status": result.status,
        "session_id": result.session_id,
        "turn_id": result.turn_id,
        "root_session_id": parent.root_session if parent else result.session_id,
        "root_turn_id": parent.root_turn if parent else result.turn_id,
        "label": parent.label[:_LONGEST_REASON] if parent else None,
        "agent": settings.agent,
        "schedule": schedule_of(parent.root_turn if parent else result.turn_id),
        "cwd": settings.cwd,
        "text": result.text[:_LONGEST_TEXT],
        "truncated": len(result.text) > _LONGEST_TEXT,
        "steps": result.steps,
        "usage": result.usage,
        "denials": len(result.denials),
        "error": {"kind": error.kind, "message": error.message[:_LONGEST_TEXT]} if error else None,
        "approvals": [_approval(one) for one in waiting[:_MOST_APPROVALS]],
        "approvals_waiting": len(waiting),
    }


def _approval(approval: Approval) -> JsonObject:
    arguments, diff = _bounded(approval.arguments), approval.diff and approval.diff[:_LONGEST_TEXT]
    name = approval.approval_id
    return {
        "approval_id": name,
        "kind": approval.kind,
        "tool": approval.tool[:_LONGEST_REASON],
        "arguments": arguments,
        "reason": approval.reason[:_LONGEST_REASON],
        "diff": diff,
        "truncated": (arguments, diff) != (approval.arguments, approval.diff),
        "expires_at": approval.expires_at,
        "approve": f"agentd answer {name} TEXT" if approval.kind == "question" else f"agentd approve {name}",
        "deny": f"agentd deny {name}",
    }


def _bounded(arguments: JsonObject) -> JsonObject:
    """Short values are served first, so that a long one cannot crowd out a path."""
    texts = {
        key: value if isinstance(value, str) else msgspec.json.encode(value).decode()
        for key, value in islice(arguments.items(), _MOST_ARGUMENTS)
    }
    kept, room = {}, _LONGEST_TEXT
    for key in sorted(texts, key=lambda key: len(texts[key])):
        kept[key] = arguments[key] if len(texts[key]) <= room else texts[key][:room]
        room = max(0, room - len(texts[key]))
    return {key[:100]: kept[key] for key in texts}
