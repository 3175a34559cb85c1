"""Running one decided call, and answering one that did not finish."""

from collections.abc import Callable
from functools import partial

import anyio
import structlog
from msgspec.structs import replace

from ports.events import ToolStarted
from ports.feed import Delta
from ports.media import DEFAULT_IMAGE_SIDE
from ports.tools import Action, ToolContext, ToolError, ToolOutput
from states import children, gate, plans
from states.limits import keep_deadline
from states.masking import Masks
from states.projection import Call
from states.results import finish, fitted, scratchpad_of
from states.session import Session
from states.window import result_room, window

log = structlog.get_logger()

_KEPT_OUTPUT = 8_000  # characters, from the end, for the result of an interrupted call


async def run_call(session: Session, call: Call) -> None:
    """Give the call its result, unless it waits for children. It runs at most once, if twice could harm."""
    if call.kind == "plan":
        plans.conclude(session, call)
        return
    if children.started_by(session, call):
        await children.answer_if_ready(session, call)
        return
    if call.started and not call.can_repeat:
        await answer_interrupted(session)
        return
    await session.safe_point()
    if call.outcome == "allowed":
        await gate.confirm(session, call)
    assert call.verdict is not None
    if call.verdict.outcome != "allowed":
        finish(session, call, ToolOutput(gate.refusal(call.verdict), is_error=True))
        return
    keep_deadline(session)
    await anyio.lowlevel.checkpoint_if_cancelled()
    session.record(ToolStarted(session.turn.id, call.request.id))
    await _store(session, call)
    output = await _invoke(session, call)
    if children.started_by(session, call):
        await children.answer_if_ready(session, call)
    else:
        finish(session, call, output)
    await _store(session, call)
    if not call.read_only:
        session.ports.spool.forget(call.request.id)


async def _store(session: Session, call: Call) -> None:
    """Before an effect, the batch's verdicts and the intent are on disk; after it, the result.

    Reading a file has none, and is usually over at once, so its events share the step's other sync.
    """
    action = call.action
    if action and action.read_only and action.reads and not (action.starts_process or action.host):
        session.commit_soon()
    else:
        await session.commit()


async def answer_interrupted(session: Session) -> None:
    """Answer the call that was having its effect when its process died, if one was."""
    for call in session.state.open_calls:
        if call.started and not call.can_repeat:
            answer_unfinished(session, call, await session.ports.spool.recall(call.request.id))
            await session.commit()
            session.ports.spool.forget(call.request.id)


def answer_unfinished(session: Session, call: Call, output: str = "") -> None:
    """Providers refuse a history with an unanswered call, so every call gets a result."""
    if not call.started:
        text = "Not run: the turn ended before this call started."
    else:
        text = "Interrupted, outcome unknown: the call may have had its effect. Check before repeating it."
        if output:
            text += f"\nOutput so far:\n{output}"
    finish(session, call, ToolOutput(text, is_error=True))


async def _invoke(session: Session, call: Call) -> ToolOutput:
    kit, request, action, turn_id = session.kit, call.request, call.action, session.turn.id
    assert action is not None
    tail, after = "", session.state.seq
    keys = (*session.ports.agents.operator_keys(), *(kit.scene.agent.keys if kit.scene.agent else ()))
    masks = Masks(keys, kit.secrets)

    def on_output(text: str) -> None:
        nonlocal tail
        text = masks.text(text)
        tail = (tail + text[-_KEPT_OUTPUT:])[-_KEPT_OUTPUT:]
        if not call.read_only:
            session.ports.spool.keep(turn_id, request.id, tail)
        session.ports.feed.publish(session.id, Delta(session.id, turn_id, after, "output", text, request.id))

    try:
        context = await _context_for(session, call, on_output, masks)
        if not call.can_repeat:
            await anyio.lowlevel.checkpoint_if_cancelled()
        output = await kit.tools[request.name].run(request.arguments, action, context)
        return await fitted(session, request.name, replace(output, text=masks.text(output.text)))
    except ToolError as error:
        return ToolOutput(masks.text(str(error)), is_error=True)
    except Exception as error:
        log.error("tool failed", session_id=session.id, tool=request.name, exc_info=error)
        cause = masks.text(f"{type(error).__name__}: {error}")
        return ToolOutput(f"The tool failed unexpectedly: {cause}", is_error=True)
    except anyio.get_cancelled_exc_class():
        if not call.can_repeat:  # a suspended read stays open, and runs again
            answer_unfinished(session, call, tail)
            session.ports.spool.forget(request.id)
        raise


async def _context_for(
    session: Session, call: Call, on_output: Callable[[str], None], masks: Masks
) -> ToolContext:
    kit, ports, action = session.kit, session.ports, call.action
    assert action is not None
    manifest = kit.tools[call.request.name].manifest
    trace = kit.settings.trace
    traceparent = trace.traceparent(session.turn.id, call.request.id) if trace else None

    async def permits(other: Action) -> bool:
        return (await kit.rules.decide(other, manifest)).outcome == "allowed"

    return ToolContext(
        await kit.rules.confine(action, call.opened) if action.starts_process else kit.rules.workspace,
        {**kit.scene.env, "TRACEPARENT": traceparent} if traceparent else kit.scene.env,
        masks.around(ports.sandbox),
        kit.rules.may_read,
        on_output,
        answer=call.decision.message if call.decision else "",
        session_id=session.id,
        turn_id=session.turn.id,
        call_id=call.request.id,
        traceparent=traceparent,
        scratchpad=scratchpad_of(session),
        room=result_room(session),
        window=window(session),
        image_side=session.model.image_side or DEFAULT_IMAGE_SIDE,
        permits=permits,
        start_children=partial(children.start, session, call),
    )
