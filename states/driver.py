"""The loop. The daemon, a standalone run and a worker all call `advance`, and nothing else runs a turn."""

import anyio
import structlog

from ports.errors import AgentdError, OwnershipLost, Unreachable, UsageError, root_cause
from ports.events import TurnSuspended
from ports.turns import Failure
from ports.values import well_formed
from states.executors import EXECUTORS
from states.limits import out_of_time
from states.session import Session
from states.table import LEAVING, WORKING, Trigger, fire

log = structlog.get_logger()


async def advance(session: Session) -> None:
    """Run executors until the session is idle or parked.

    Cancelling this suspends the turn: it stays open in the journal, and a later call goes on with it.
    """
    try:
        with anyio.CancelScope() as session.suspension:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_listen, session)
                tasks.start_soon(session.keep_committing)
                trigger = None
                while trigger is not Trigger.REST:
                    trigger = await (_work(session) if session.phase in WORKING else _execute(session))
                    fire(session, trigger, session.state)
                tasks.cancel_scope.cancel()
    finally:
        if (turn := session.state.turn) and turn.runner == session.runner:
            session.record(TurnSuspended(turn.id))
        await session.commit()


async def _listen(session: Session) -> None:
    while True:
        await session.lease.wait_for_mail()
        await session.drain_inbox()


async def _execute(session: Session) -> Trigger:
    return await EXECUTORS[session.phase](session)


async def _work(session: Session) -> Trigger:
    """Run working states' executors, up to one whose trigger leaves them. A cancel, the time limit or an
    error can cut them short.
    """
    turn, run = session.turn, session.run
    if not turn.cancelled:
        with anyio.CancelScope(deadline=run.deadline) as session.interruptible:
            try:
                while (trigger := await _execute(session)) not in LEAVING and not turn.cancelled:
                    fire(session, trigger, session.state)
                return trigger
            except Exception as error:
                if session.write_error or isinstance(root_cause(error), Unreachable | OwnershipLost):
                    raise
                run.failure = _failure_from(root_cause(error), session)
                return Trigger.FAIL
    if turn.cancelled:
        return Trigger.CANCEL
    run.failure = out_of_time(turn)
    return Trigger.STOP


def _failure_from(error: Exception, session: Session) -> Failure:
    if isinstance(error, AgentdError):
        return Failure("setup" if isinstance(error, UsageError) else "internal", well_formed(str(error)))
    log.error("executor failed", session_id=session.id, state=str(session.phase), exc_info=error)
    return Failure("internal", well_formed(f"{type(error).__name__} in {session.phase}: {error}"))
