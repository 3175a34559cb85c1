"""The states that take one batch of calls from request to results."""

import itertools
from collections.abc import Iterator
from typing import Literal

import anyio

from ports.events import TurnParked
from states import approvals, children, gate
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
    if not (unsettled := approvals.unsettled(session)):
        return Trigger.EXECUTE
    return Trigger.ASK if any(approvals.can_settle(session, call) for call in unsettled) else Trigger.BLOCK


async def approving_tools(session: Session) -> Literal[Trigger.EXECUTE, Trigger.PARK]:
    waits = [
        (call, wait)
        for call in approvals.unsettled(session)
        if (wait := await approvals.settle(session, call))
    ]
    if waits:
        await approvals.request(session, waits)
    if not approvals.unsettled(session):
        return Trigger.EXECUTE
    turn = session.turn
    session.record(TurnParked(turn.id, result_of(session.id, turn, "parked"), session.state.is_attended))
    return Trigger.PARK


async def blocking_tools(session: Session) -> Literal[Trigger.EXECUTE]:
    for call in approvals.unsettled(session):
        approvals.block(session, call)
    return Trigger.EXECUTE


async def executing_tools(session: Session) -> Literal[Trigger.EXECUTED, Trigger.WAIT]:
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
        if any(call.result is None for call in calls):
            children.wait(session)
            return Trigger.WAIT
    return Trigger.EXECUTED


async def post_tool_execution(session: Session) -> Literal[Trigger.PROCEED]:
    await remind(session, "post_tool")
    for call in session.state.batch.values():
        if call.started:
            await fire_hooks(session, "post_tool", call.request, call.action, call.result)
    return Trigger.PROCEED


async def _run_each(session: Session, calls: Iterator[Call]) -> None:
    for call in calls:
        await run_call(session, call)
        if call.result is None and not call.read_only:  # it waits for children, who may write
            return
