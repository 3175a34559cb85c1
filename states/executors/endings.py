"""The states that end a turn. They only record the end: Idle commits it, where no cancel can land."""

from typing import Any, Literal

from msgspec import UNSET

from ports.answers import Mismatch
from ports.events import AnswerRefused, ModelInterrupted, PlanProposed, TurnEnded
from ports.turns import Failure, Status
from ports.values import new_id
from states import children, plans
from states.calls import answer_interrupted, answer_unfinished
from states.executors.queue import can_take_notices, can_take_steers
from states.outcome import result_of, unfinished_note
from states.points import reach
from states.session import Session
from states.standing import sync_file_at_end
from states.table import Trigger

_CUT_SHORT = Failure("max_output_tokens", "the answer was cut off at the model's output limit")
_REFUSED = Failure("refusal", "the model or its provider refused to answer")


async def completing(
    session: Session,
) -> Literal[Trigger.FINISH, Trigger.PROCEED, Trigger.EVALUATE, Trigger.WAIT, Trigger.FAIL, Trigger.STOP]:
    turn, schema = session.turn, session.turn.settings.schema
    if turn.settings.chore:
        return await _end(session, "completed", None)
    if turn.stop != "end":
        session.run.failure = _CUT_SHORT if turn.stop == "length" else _REFUSED
        return Trigger.STOP if turn.stop == "length" else Trigger.FAIL
    if turn.children and await _has_more(session):
        return Trigger.PROCEED
    if turn.unfinished_children:
        children.wait(session)
        return Trigger.WAIT
    if plans.is_due(turn):
        if await _has_more(session):
            return Trigger.PROCEED
        session.record(PlanProposed(turn.id, new_id("call")))
        return Trigger.EVALUATE
    try:
        output = UNSET if schema is None else await session.ports.answers.read(turn.text, schema)
    except Mismatch as mismatch:
        return _send_back(session, "schema", str(mismatch))
    if veto := await reach(session, "post_session"):
        return _send_back(session, veto.by, veto.reason)
    if await _has_more(session):
        return Trigger.PROCEED
    if blocked := next((denial for denial in turn.denials if denial.outcome == "blocked"), None):
        return await _end(session, "blocked", Failure("blocked", f"{blocked.tool}: {blocked.reason}"), output)
    return await _end(session, "completed", None, output)


async def error(session: Session) -> Literal[Trigger.FINISH]:
    await _stop_work(session)
    return await _end(session, "failed", session.run.failure)


async def cancelled(session: Session) -> Literal[Trigger.FINISH]:
    await _stop_work(session)
    _keep_partial_text(session)
    return await _end(session, "cancelled", None)


async def stopped(session: Session) -> Literal[Trigger.FINISH]:
    await _stop_work(session)
    _keep_partial_text(session)
    return await _end(session, "stopped" if session.turn.rejected else "limit", session.run.failure)


async def _stop_work(session: Session) -> None:
    await answer_interrupted(session)
    await children.wind_up(session)


async def _has_more(session: Session) -> bool:
    await session.commit()  # which also finds the mail that another process has only just accepted
    await session.drain_inbox()
    has_input = can_take_steers(session) or can_take_notices(session) or bool(children.have_news(session))
    return session.turn.cancelled or session.state.conversation.awaits_model or has_input


def _send_back(session: Session, source: str, feedback: str) -> Literal[Trigger.PROCEED, Trigger.FAIL]:
    turn = session.turn
    if turn.reworks >= turn.settings.limits.max_reworks:
        message = f"the answer was refused {turn.reworks + 1} times (limits.max_reworks), last by {source}: "
        session.run.failure = Failure("answer_refused", message + feedback)
        return Trigger.FAIL
    session.record(AnswerRefused(turn.id, source, feedback))
    return Trigger.PROCEED


def _keep_partial_text(session: Session) -> None:
    text = "".join(session.run.partial_text)
    if text.strip():
        session.record(ModelInterrupted(session.turn.id, text))


async def _end(
    session: Session, status: Status, failure: Failure | None, output: Any = UNSET
) -> Literal[Trigger.FINISH]:
    turn = session.turn
    for call in session.state.open_calls:
        answer_unfinished(session, call)
    await sync_file_at_end(session)
    result = result_of(session.id, turn, status, failure, output)
    if turn.delivered and not (result.answered or turn.settings.chore):
        session.record(unfinished_note(turn, status))
    session.record(TurnEnded(turn.id, result, round(turn.elapsed, 3)))
    return Trigger.FINISH
