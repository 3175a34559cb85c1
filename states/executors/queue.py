"""The states that decide what comes next: which turn, and which step of it."""

from typing import Literal

import anyio

from ports.events import NoticesDelivered, PromptDelivered, TurnResumed, TurnStarted
from ports.turns import Failure
from states.limits import limit_reached, too_many_crashes
from states.points import reach
from states.projection import SessionState
from states.session import Run, Session
from states.table import Trigger

_INTERRUPTED = Failure("interrupted", "its process was killed, and a newer turn on the session closed it")
_REJECTED = Failure("rejected", "a person rejected a call or the plan")


async def idle(session: Session) -> Literal[Trigger.START, Trigger.REST, Trigger.CANCEL, Trigger.FAIL]:
    state = session.state
    session.run = Run()
    session.honour_cancels()
    await session.commit()
    while True:
        await anyio.lowlevel.checkpoint_if_cancelled()
        await session.drain_inbox()
        if state.turn and state.turn.cancelled:
            return Trigger.CANCEL
        turn = state.turn or next(iter(state.queue.values()), None)
        if turn is None or (_waits(state) and not state.is_attended):
            return Trigger.REST
        admission = await session.admit(turn)
        if not turn.cancelled:  # which it may have been meanwhile
            break
    if admission == "leave" or (admission == "run" and _waits(state)):
        return Trigger.REST
    if state.turn is None:
        session.record(TurnStarted(turn.id, session.runner))
    elif admission == "run":
        session.record(TurnResumed(turn.id, session.runner))
    if admission == "close":
        session.run.failure = _INTERRUPTED
        return Trigger.FAIL
    if failure := too_many_crashes(turn):
        session.run.failure = failure
        return Trigger.FAIL
    await session.commit()  # so that a crash counts against the turn, however early it comes
    if timeout := turn.settings.limits.timeout:
        session.run.deadline = anyio.current_time() + timeout - turn.elapsed
    return Trigger.START


def _waits(state: SessionState) -> bool:
    decided = any(call.outcome == "ask" and call.decision for call in state.open_calls)
    return state.turn is not None and state.turn.parked and not decided


async def checking_queue(
    session: Session,
) -> Literal[Trigger.CALL_MODEL, Trigger.EVALUATE, Trigger.COMPLETE, Trigger.STOP]:
    state, turn, run = session.state, session.turn, session.run
    await session.equip()
    if state.open_calls:
        return Trigger.EVALUATE  # resuming after a crash or a decision
    if not turn.delivered:
        await reach(session, "pre_session")
    await session.drain_inbox()
    if not turn.delivered or can_take_steers(session):
        await _deliver_prompts(session)
    if can_take_notices(session):
        session.record(NoticesDelivered(turn.id))
    if turn.rejected:
        run.failure = _REJECTED
        return Trigger.STOP
    if not state.awaits_model:
        return Trigger.COMPLETE
    await session.safe_point()
    run.failure = limit_reached(turn, run.deadline) or await session.cap_reached()
    return Trigger.STOP if run.failure else Trigger.CALL_MODEL


def can_take_steers(session: Session) -> bool:
    return bool(session.state.steers) and _can_answer(session)


def can_take_notices(session: Session) -> bool:
    return bool(session.state.notices) and _can_answer(session)


def _can_answer(session: Session) -> bool:
    return not session.turn.rejected and limit_reached(session.turn, session.run.deadline) is None


async def _deliver_prompts(session: Session) -> None:
    turn = session.turn
    await reach(session, "pre_queue_drain")
    if not turn.delivered:
        session.record(PromptDelivered(turn.id, turn.id))
    for steer in session.state.steers:
        session.record(PromptDelivered(turn.id, steer.id))
    await reach(session, "post_queue_drain")
