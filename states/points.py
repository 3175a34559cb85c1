"""The eight points at which reminders and hooks take part in a turn."""

from ports.bounds import Point
from ports.events import HookRan, NoteAdded
from ports.hooks import Moment
from ports.messages import ToolCall, ToolResult
from ports.policy import Verdict
from ports.reminders import PaidNote
from ports.tools import Action, real_call
from states.limits import limit_reached
from states.session import Session


async def reach(session: Session, point: Point) -> Verdict | None:
    """Reminders first, then hooks. Returns the first veto."""
    moment, seq = await _moment(session, point), session.state.seq
    await _remind(session, moment)
    return await _fire(session, moment if session.state.seq == seq else await _moment(session, point))


async def remind(session: Session, point: Point) -> None:
    await _remind(session, await _moment(session, point))


async def _remind(session: Session, moment: Moment) -> None:
    point, state = moment.point, session.state
    would_force_a_step = point in ("post_stream", "post_session") and not state.open_calls
    if would_force_a_step and limit_reached(session.turn, session.run.deadline):
        return  # or an answer would end as `limit` for the sake of a nudge
    for reminder in session.ports.reminders.at(moment):
        source = f"reminder:{reminder.name}"
        note = await reminder.due(moment, state.conversation.messages, state.last_said.get(source))
        if isinstance(note, PaidNote):
            session.record(NoteAdded(moment.turn_id, source, note.text, note.usage))
        elif note:
            session.record(NoteAdded(moment.turn_id, source, note))


async def fire_hooks(
    session: Session,
    point: Point,
    call: ToolCall | None = None,
    action: Action | None = None,
    result: ToolResult | None = None,
) -> Verdict | None:
    return await _fire(session, await _moment(session, point, call, action, result))


async def _fire(session: Session, moment: Moment) -> Verdict | None:
    point, call = moment.point, moment.call
    for hook in session.ports.hooks.at(moment):
        await session.commit()  # a hook may have effects, and may look the session up
        if outcome := await hook.fire(moment):
            source = f"hook:{hook.name}"
            if outcome.report:
                call_id = call.id if call else None
                session.record(HookRan(moment.turn_id, hook.name, point, call_id, outcome.report))
            if outcome.context:
                session.record(NoteAdded(moment.turn_id, source, outcome.context))
            if outcome.veto is not None and point in ("pre_tool", "post_session"):
                return Verdict("denied", source, outcome.veto)
    return None


async def _moment(
    session: Session,
    point: Point,
    call: ToolCall | None = None,
    action: Action | None = None,
    result: ToolResult | None = None,
) -> Moment:
    scene, state, turn = (await session.equip()).scene, session.state, session.turn
    return Moment(
        point=point,
        session_id=session.id,
        turn_id=turn.id,
        settings=scene.settings,
        rules=scene.rules,
        steps=turn.steps,
        session_steps=state.steps,
        text=turn.text,
        stop=turn.stop,
        refused=bool(turn.denials),
        kept=state.kept,
        call=call and real_call(call, action),
        result=result,
        seconds_left=session.seconds_left,
        model=session.run.model,
        action=action,
    )
