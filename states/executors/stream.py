"""The states around one model call."""

from typing import Literal

import msgspec

from ports.events import ContextChanged, ModelReplied, NoteAdded
from ports.feed import Delta
from ports.messages import AssistantMessage
from ports.model import ModelError, ModelRequest
from ports.turns import Failure
from states.points import reach
from states.retry import after_failure
from states.session import Session
from states.table import Trigger


async def streaming_llm(session: Session) -> Literal[Trigger.REPLIED, Trigger.RETRY, Trigger.FAIL]:
    turn, run, feed = session.turn, session.run, session.ports.feed
    await reach(session, "pre_stream")
    request = _request(session, _current_context(session))
    after = session.state.seq
    await session.commit()  # also fences an owner that has been replaced, before it spends money

    def on_delta(kind: Literal["text", "reasoning"], text: str) -> None:
        if kind == "text":
            run.partial_text.append(text)
        feed.publish(session.id, Delta(session.id, turn.id, after, kind, text))

    try:
        reply = await session.ports.model.reply(request, on_delta)
    except ModelError as error:
        run.partial_text.clear()
        return await _recover(session, error)
    run.partial_text.clear()
    session.record(ModelReplied(turn.id, reply.message, reply.usage, reply.stop))
    return Trigger.REPLIED


async def post_stream(session: Session) -> Literal[Trigger.EVALUATE, Trigger.PROCEED]:
    await reach(session, "post_stream")
    return Trigger.EVALUATE if session.state.open_calls else Trigger.PROCEED


def _current_context(session: Session) -> ContextChanged:
    """The request's prefix. A change to it is journalled first."""
    turn, kit, old = session.turn, session.kit, session.state.context
    # A turn that resumes keeps its prompt, even if it has edited AGENTS.md itself.
    system = old.system if old and turn.steps else kit.system_prompt
    reason: Literal["start", "model", "system", "tools"]
    if old is None:
        reason = "start"
    elif old.model != turn.model.name:
        reason = "model"
    elif old.system != system:
        reason = "system"
    elif old.tools != kit.specs:
        reason = "tools"
    else:
        return old
    context = ContextChanged(turn.id, reason, turn.model.name, system, kit.specs)
    session.record(context)
    return context


def _request(session: Session, context: ContextChanged) -> ModelRequest:
    state, memory = session.state, session.memory
    if memory.memo_context is not context:
        memory.memo, memory.memo_context = {}, context
    return ModelRequest(
        session.turn.model,
        context.system,
        context.tools,
        state.messages,
        state.signed_from,
        session.id,
        memory.memo,
        session.resting,
    )


async def _recover(session: Session, error: ModelError) -> Literal[Trigger.RETRY, Trigger.FAIL]:
    state, turn = session.state, session.turn
    signed = any(isinstance(message, AssistantMessage) for message in state.messages[state.signed_from :])
    failed = after_failure(turn, error, has_signatures=signed)
    session.record(failed)
    if failed.next == "give_up":
        session.run.failure = Failure(failed.kind, failed.message)
        return Trigger.FAIL
    if failed.next == "retry" and error.kind == "stale_signature":
        assert state.context is not None
        session.record(msgspec.structs.replace(state.context, turn_id=turn.id, reason="stale_signature"))
    if failed.next == "retry" and error.kind == "bad_generation":
        session.record(
            NoteAdded(turn.id, "model", f"Your last reply was refused as invalid; try again. {error}")
        )
    await session.commit()  # so that clients see the wait while it lasts
    with session.resting():
        await session.ports.clock.sleep(failed.wait)
    return Trigger.RETRY
