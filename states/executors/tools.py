"""The states that take one batch of calls from request to results."""

import itertools
from collections.abc import Iterator
from typing import Literal

import anyio

from ports.approver import Approver, Question
from ports.events import ApprovalDecided, ApprovalRequested, ToolDecided, TurnParked
from ports.policy import Verdict
from ports.values import new_id
from states import gate
from states.calls import run_call
from states.outcome import result_of
from states.points import fire_hooks, remind
from states.projection import Call
from states.session import Session
from states.table import Trigger

_CONCURRENT_READS = 8


async def evaluating_tools(session: Session) -> Literal[Trigger.EXECUTE, Trigger.ASK, Trigger.BLOCK]:
    for call in session.state.open_calls:
        if call.verdict is None:
            await gate.decide(session, call)
    if not _asked(session):
        return Trigger.EXECUTE
    approver = _approver(session)
    return Trigger.ASK if approver and approver.can_answer(session.id) else Trigger.BLOCK


async def approving_tools(session: Session) -> Literal[Trigger.EXECUTE, Trigger.PARK]:
    state, turn, approver = session.state, session.turn, _approver(session)
    assert approver is not None
    for call, reason in _asked(session):
        request = call.request
        if call.decision:
            session.record(ToolDecided(turn.id, request.id, _verdict_of(call.decision)))
        elif call.approval_id is None:
            await session.commit()
            question = Question(session.id, request, reason, state.first_intent, state.latest_intent)
            if answer := await approver.ask(question):
                session.record(ToolDecided(turn.id, request.id, answer.verdict, usage=answer.usage))
    if not (undecided := _asked(session)):
        return Trigger.EXECUTE
    for call, reason in undecided:
        if call.approval_id is None:
            request = call.request
            session.record(
                ApprovalRequested(
                    turn.id, new_id("approval"), request.id, request.name, request.arguments, reason
                )
            )
    session.record(TurnParked(turn.id, result_of(session.id, turn, "parked")))
    return Trigger.PARK


async def blocking_tools(session: Session) -> Literal[Trigger.EXECUTE]:
    for call, reason in _asked(session):
        verdict = Verdict("blocked", "approver", f"{reason}, and nobody is there to approve it.")
        session.record(ToolDecided(session.turn.id, call.request.id, verdict))
    return Trigger.EXECUTE


async def executing_tools(session: Session) -> Literal[Trigger.EXECUTED]:
    """Neighbouring reads overlap. Any other call waits for those before it and holds up those after."""
    for read_only, group in itertools.groupby(session.state.open_calls, lambda call: call.read_only):
        calls = list(group)
        shared = iter(calls)
        if read_only and len(calls) > 1:
            async with anyio.create_task_group() as workers:
                for _ in calls[:_CONCURRENT_READS]:
                    workers.start_soon(_run_each, session, shared)
        else:
            await _run_each(session, shared)
    return Trigger.EXECUTED


async def post_tool_execution(session: Session) -> Literal[Trigger.PROCEED]:
    await remind(session, "post_tool")
    for call in session.state.batch.values():
        if call.started:
            await fire_hooks(session, "post_tool", call.request, call.result)
    return Trigger.PROCEED


async def _run_each(session: Session, calls: Iterator[Call]) -> None:
    for call in calls:
        await run_call(session, call)


def _asked(session: Session) -> list[tuple[Call, str]]:
    """The calls that still need approval, each with the policy's reason."""
    calls = session.state.open_calls
    return [(call, call.verdict.reason) for call in calls if call.verdict and call.verdict.outcome == "ask"]


def _approver(session: Session) -> Approver | None:
    return session.ports.approvers.get(session.turn.settings.approver)


def _verdict_of(decided: ApprovalDecided) -> Verdict:
    return Verdict("allowed" if decided.decision == "allow" else "rejected", decided.by, decided.message)
