"""The states around one model call."""

from typing import Literal

from msgspec.structs import replace

from ports.activity import Activity
from ports.events import ContextChanged, ModelReplied, ModelReported, NoteAdded
from ports.feed import Delta
from ports.messages import AssistantMessage
from ports.model import ModelError, ModelRequest
from ports.turns import Failure
from ports.values import JsonObject
from states.compaction.scope import can_make_room
from states.context import current_context
from states.limits import limit_reached
from states.points import reach
from states.retry import after_failure, wait_to_retry
from states.session import Session
from states.table import Trigger
from states.window import fixed_size, history_size


class _LimitReached(Exception):
    """By a model that takes steps of its own within one reply."""


async def streaming_llm(
    session: Session,
) -> Literal[Trigger.REPLIED, Trigger.RETRY, Trigger.FAIL, Trigger.STOP]:
    turn, run, feed = session.turn, session.run, session.ports.feed
    await reach(session, "pre_stream")
    request = _request(session, await current_context(session))
    await session.commit()  # also fences an owner that has been replaced, before it spends money

    def on_delta(kind: Literal["text", "reasoning"], text: str) -> None:
        if kind == "text":
            run.partial_text.append(text)
        feed.publish(session.id, Delta(session.id, turn.id, session.stored, kind, text))

    try:
        reply = await session.ports.model.reply(request, on_delta)
    except ModelError as error:
        run.partial_text.clear()
        return await _recover(session, error)
    except _LimitReached:
        return Trigger.STOP
    run.partial_text.clear()
    session.record(ModelReplied(turn.id, reply.message, reply.usage, reply.stop))
    return Trigger.REPLIED


async def post_stream(session: Session) -> Literal[Trigger.EVALUATE, Trigger.PROCEED]:
    await reach(session, "post_stream")
    return Trigger.EVALUATE if session.state.open_calls else Trigger.PROCEED


def _request(session: Session, context: ContextChanged) -> ModelRequest:
    conversation, folded, turn = session.state.conversation, session.folded, session.turn
    if folded.memo_context is not context:
        folded.memo, folded.memo_context = {}, context
    provider = turn.model.name.partition("/")[0]

    async def report(activity: Activity, keep: JsonObject | None) -> None:
        session.record(ModelReported(turn.id, provider, activity, keep))
        await session.commit()
        if activity.kind == "step" and (failure := limit_reached(turn, session.run.deadline)):
            session.run.failure = failure
            raise _LimitReached

    return ModelRequest(
        turn.model,
        context.system,
        context.tools,
        conversation.messages,
        conversation.signed_from,
        session.id,
        folded.memo,
        session.resting,
        conversation.unseen_replies,
        session.kit.scene,
        report,
        session.state.kept.get(f"model:{provider}"),
    )


async def _recover(session: Session, error: ModelError) -> Literal[Trigger.RETRY, Trigger.FAIL]:
    conversation, turn = session.state.conversation, session.turn
    since = conversation.messages[conversation.signed_from :]
    failed = after_failure(turn, error, has_signatures=any(isinstance(m, AssistantMessage) for m in since))
    if error.kind == "context_overflow" and can_make_room(session):
        size = fixed_size(session) + history_size(session)
        failed = replace(failed, message=str(error), next="compact", size=size)
    session.record(failed)
    if failed.next == "give_up":
        session.run.failure = Failure(failed.kind, failed.message)
        return Trigger.FAIL
    if failed.next == "retry" and error.kind == "stale_signature":
        assert conversation.context is not None
        session.record(replace(conversation.context, turn_id=turn.id, reason="stale_signature"))
    if failed.next == "retry" and error.kind == "bad_generation":
        session.record(
            NoteAdded(turn.id, "model", f"Your last reply was refused as invalid; try again. {error}")
        )
    await wait_to_retry(session, failed)
    return Trigger.RETRY
