"""The states that decide what comes next: which turn, and which step of it."""

from typing import Literal

import anyio

from ports.errors import UsageError
from ports.events import (
    NoteAdded,
    NoticesDelivered,
    PromptDelivered,
    SignaturesStripped,
    TurnResumed,
    TurnStarted,
)
from ports.turns import Failure
from states import children
from states.compaction import scope as compaction
from states.limits import cap_reached, keep_deadline, limit_reached, too_many_crashes
from states.points import reach
from states.projection import SessionState
from states.requests import can_be_answered, is_ending
from states.session import Run, Session
from states.standing import remember_summary, take_in_file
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
        if turn.waiting and session.has_waited:  # it has let its workspace go, so it must queue anew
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
    keep_deadline(session)
    return Trigger.START


def _waits(state: SessionState) -> bool:
    decided = any(call.outcome == "ask" and call.decision for call in state.open_calls)
    return state.turn is not None and state.turn.parked and not decided


async def checking_queue(
    session: Session,
) -> Literal[Trigger.CALL_MODEL, Trigger.COMPACT, Trigger.EVALUATE, Trigger.COMPLETE, Trigger.STOP]:
    state, turn, run = session.state, session.turn, session.run
    await session.equip()
    if state.open_calls:
        return Trigger.EVALUATE  # resuming after a crash or a decision
    await remember_summary(session)
    if not (turn.delivered or turn.compactions):
        session.warn_of_scene()
        await take_in_file(session)
    if turn.settings.chore:
        return await _do_chore(session)
    if not turn.delivered:
        if not turn.prompt.parts:
            _reopen(session)
        await reach(session, "pre_session")
    await session.drain_inbox()
    if not turn.delivered or can_take_steers(session):
        await _deliver_prompts(session)
    if can_take_notices(session):
        session.record(NoticesDelivered(turn.id))
    await children.report_news(session)
    if turn.rejected:
        run.failure = _REJECTED
        return Trigger.STOP
    if not state.conversation.awaits_model:
        return Trigger.COMPLETE
    if await _is_out_of_budget(session):
        return Trigger.STOP
    return Trigger.COMPACT if compaction.is_due(session) else Trigger.CALL_MODEL


def _reopen(session: Session) -> None:
    """For a turn with no prompt of its own."""
    history = session.state.conversation.history
    if not can_be_answered(history):
        raise UsageError("there is nothing to answer: the history does not end with a user's message")
    if is_ending(history[-1]):
        session.record(NoteAdded(session.turn.id, "ending", "The user now asks you to go on with it."))


async def _do_chore(session: Session) -> Literal[Trigger.COMPACT, Trigger.COMPLETE, Trigger.STOP]:
    """A chore changes the history and gets no answer. It is a turn so that it queues like any other."""
    turn = session.turn
    if turn.settings.chore == "add":
        if not turn.delivered:
            session.record(PromptDelivered(turn.id, turn.id))
    elif turn.settings.chore == "strip_signatures":
        session.record(SignaturesStripped(turn.id))
    elif compaction.is_due(session):
        return Trigger.STOP if await _is_out_of_budget(session) else Trigger.COMPACT
    return Trigger.COMPLETE


async def _is_out_of_budget(session: Session) -> bool:
    keep_deadline(session)
    await session.safe_point()
    session.run.failure = limit_reached(session.turn, session.run.deadline) or await cap_reached(session)
    return session.run.failure is not None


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
