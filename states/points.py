"""The eight points at which reminders and hooks take part in a turn."""

from ports.events import NoteAdded
from ports.hooks import Moment, Point
from ports.messages import ToolCall, ToolResult
from ports.policy import Verdict
from states.session import Session


async def reach(session: Session, point: Point) -> Verdict | None:
    """Reminders first, then hooks. Returns the first veto."""
    await remind(session, point)
    return await fire_hooks(session, point)


async def remind(session: Session, point: Point) -> None:
    moment, state = _moment(session, point), session.state
    for reminder in session.ports.reminders:
        source = f"reminder:{reminder.name}"
        if text := await reminder.due(moment, state.messages, state.last_said.get(source)):
            session.record(NoteAdded(moment.turn_id, source, text))


async def fire_hooks(
    session: Session, point: Point, call: ToolCall | None = None, result: ToolResult | None = None
) -> Verdict | None:
    for hook in session.ports.hooks:
        await session.commit()  # a hook may have effects, and may look the session up
        if outcome := await hook.fire(_moment(session, point, call, result)):
            source = f"hook:{hook.name}"
            if outcome.context:
                session.record(NoteAdded(session.turn.id, source, outcome.context))
            if outcome.veto is not None and point in ("pre_tool", "post_session"):
                return Verdict("denied", source, outcome.veto)
    return None


def _moment(
    session: Session, point: Point, call: ToolCall | None = None, result: ToolResult | None = None
) -> Moment:
    turn = session.turn
    return Moment(point, session.id, turn.id, turn.settings, turn.steps, turn.text, call, result)
