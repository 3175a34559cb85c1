"""A journal's records as the protocol's events, one for one, so sequences are the journal's own.

A payload holds only what is listed here: no prompt of the operator's, setting, signature or image.
"""

from datetime import UTC, datetime
from typing import Any

import msgspec

from agentd.http.wire import MAX_PAYLOAD, Event, within
from ports import events
from ports.records import Record
from ports.turns import Result
from ports.values import JsonObject

_CLIPS = (32_000, 2_000, 100)  # characters of each string


def event_of(record: Record) -> Event:
    payload = msgspec.to_builtins(_payload(record.event))
    return Event(record.seq, record.type, _fitted(payload), datetime.fromtimestamp(record.at, UTC))


def summary_of(result: Result) -> JsonObject:
    denials = [{"tool": one.tool, "outcome": one.outcome, "reason": one.reason} for one in result.denials]
    return {"text": result.text, "steps": result.steps, "usage": result.usage, "denials": denials}


def _payload(event: events.Event) -> JsonObject:
    match event:
        case events.TurnAccepted(settings=settings):
            models = [model.name for model in settings.models]
            return {
                "turn_id": event.turn_id,
                "agent": settings.agent,
                "models": models,
                "mode": settings.mode,
            }
        case events.ModelReplied(message=message):
            calls = [{"call_id": c.id, "tool": c.name, "arguments": c.arguments} for c in message.calls]
            return {"text": message.text, "calls": calls, "usage": event.usage, "stop": event.stop}
        case events.ModelFailed():
            return _fields(event, "model", "kind", "next")
        case events.ModelInterrupted() | events.Warned():
            return _fields(event, "text")
        case events.ToolDecided():
            return {"call_id": event.call_id, **_fields(event.verdict, "outcome", "by", "reason")}
        case events.ApprovalRequested():
            return _fields(event, "approval_id", "call_id", "tool", "arguments", "reason")
        case events.ChildAsked():
            return {
                "label": event.label,
                **_fields(event.request, "approval_id", "tool", "arguments", "reason"),
            }
        case events.ChildStarted():
            return {"turn_id": event.child_turn, **_fields(event, "call_id", "label")}
        case events.ChildEnded():
            return _fields(event.result, "turn_id", "status", "usage")
        case events.ChildAnswered(decision=decided):
            return {"approval_id": event.approval_id, "decision": decided.decision if decided else "deny"}
        case events.ApprovalDecided():
            return _fields(event, "approval_id", "decision")
        case events.ToolStarted():
            return _fields(event, "call_id")
        case events.ToolFinished(result=result):
            return {"tool": result.name, **_fields(result, "call_id", "text", "is_error")}
        case events.TurnEnded(result=ending):
            return {**_fields(ending, "status", "error"), **summary_of(ending)}
    return {}


def _fields(value: object, *names: str) -> JsonObject:
    return {name: getattr(value, name) for name in names}


def _fitted(payload: JsonObject) -> msgspec.Raw:
    if encoded := within(MAX_PAYLOAD, payload):
        return encoded
    for most in _CLIPS:
        if encoded := within(MAX_PAYLOAD, {**_clipped(payload, most), "truncated": True}):
            return encoded
    return msgspec.Raw(b'{"truncated":true}')


def _clipped(value: Any, most: int) -> Any:
    if isinstance(value, dict):
        return {key[:most]: _clipped(inner, most) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_clipped(inner, most) for inner in value]
    return value[:most] if isinstance(value, str) else value
