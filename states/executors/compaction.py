"""The state that asks for one summary. Until it has one, nothing changes."""

from typing import Literal

from ports.events import CompactionFailed
from ports.model import ModelError, Reply
from ports.turns import Failure
from states.compaction.plan import make_plan
from states.context import current_context
from states.retry import after_failure, wait_to_retry
from states.session import Session
from states.standing import take_in_file
from states.table import Trigger

_MOST_OVERFLOWS = 6  # each halves what the summariser reads
_WORTH_A_PLAINER_TRY = ("empty_reply", "bad_generation", "bad_request", "stale_signature")


async def compacting(session: Session) -> Literal[Trigger.PROCEED, Trigger.FAIL]:
    if await take_in_file(session):  # first, or merging an edit would bring back what is summarised
        return Trigger.PROCEED
    plan = make_plan(session, await current_context(session))
    await session.commit()
    try:
        reply = await session.ports.model.reply(plan.request, lambda kind, text: None)
        summary = _summary_in(reply)
    except ModelError as error:
        return await _recover(session, error)
    session.record(plan.outcome(session, summary, reply.usage))
    await take_in_file(session)
    return Trigger.PROCEED


def _summary_in(reply: Reply) -> str:
    summary = reply.message.text.strip()
    if reply.message.calls:
        problem = "the model called a tool, where it should have written a summary"
    elif reply.stop != "end":
        problem = "the summary was cut off or refused"
    elif not summary:
        problem = "the summary was empty"
    else:
        return summary
    raise ModelError("empty_reply", problem, usage=reply.usage)


async def _recover(session: Session, error: ModelError) -> Literal[Trigger.PROCEED, Trigger.FAIL]:
    turn, overflowed = session.turn, error.kind == "context_overflow"
    if overflowed:
        again = turn.summary_overflows < _MOST_OVERFLOWS
    elif error.kind in _WORTH_A_PLAINER_TRY:
        again = not turn.summary_failures
    else:
        failed = after_failure(turn, error, has_signatures=False)
        if failed.next != "give_up":
            session.record(failed)
            await wait_to_retry(session, failed)
            return Trigger.PROCEED
        again = False
    session.record(CompactionFailed(turn.id, str(error), error.usage, not again, overflowed))
    if again:
        return Trigger.PROCEED
    if turn.settings.chore:
        session.run.failure = Failure("compaction", f"nothing was compacted: {error}")
        return Trigger.FAIL
    if not turn.overflowed:
        return Trigger.PROCEED
    message = f"the conversation is too long for {turn.model.name}, and could not be compacted: {error}"
    session.record(
        failed := after_failure(turn, ModelError("context_overflow", message), has_signatures=False)
    )
    if failed.next == "fallback":
        return Trigger.PROCEED
    session.run.failure = Failure(failed.kind, failed.message)
    return Trigger.FAIL
