"""The operator's log of turns. It holds ids, outcomes and costs, and never a prompt or an answer."""

from collections.abc import Callable

import msgspec
import structlog

from ports import events
from ports.feed import Delta, Feed
from ports.records import Record

log = structlog.get_logger()

_OF_EVERY_STEP = {"model.replied", "tool.decided", "tool.started", "tool.finished"}


class LoggedFeed:
    def __init__(self, feed: Feed, observe: Callable[[str, Record], None]) -> None:
        self._feed, self._observe = feed, observe

    def publish(self, session_id: str, item: Record | Delta) -> None:
        self._feed.publish(session_id, item)
        if isinstance(item, Delta):
            return
        self._observe(session_id, item)
        if item.type not in _OF_EVERY_STEP and (facts := _facts(item.event)) is not None:
            log.info(item.type, session_id=session_id, turn_id=item.event.turn_id, **facts)


def _facts(event: events.Event) -> dict[str, object] | None:
    match event:
        case events.TurnStarted() | events.TurnResumed() | events.TurnSuspended() | events.TurnWaiting():
            return {}
        case events.ApprovalRequested():
            return {"approval_id": event.approval_id, "tool": event.tool}
        case events.ApprovalDecided():
            return {"approval_id": event.approval_id, "decision": event.decision, "by": event.by}
        case events.ChildStarted():
            return {"child_session": event.child_session, "child_turn": event.child_turn}
        case events.ModeChanged():
            return {"mode": event.mode, "by": event.by}
        case events.ModelFailed():
            return {"model": event.model, "kind": event.kind, "next": event.next, "wait": event.wait}
        case events.HistoryCompacted():
            return {"kept": event.kept}
        case events.CompactionFailed():
            return {"final": event.final}
        case events.TurnEnded() | events.TurnParked():
            result = event.result
            outcome = {"status": result.status, "error": result.error and result.error.kind}
            return {**outcome, "steps": result.steps, **msgspec.structs.asdict(result.usage)}
    return None
