"""The prefix of a request. A change to it is journalled first."""

from typing import Literal

from ports.events import ContextChanged
from states.session import Session
from states.window import memory_room


async def current_context(session: Session) -> ContextChanged:
    turn, kit, conversation = session.turn, session.kit, session.state.conversation
    old, memory = conversation.context, await _memory(session)
    # A turn that resumes keeps its prompt, even if it has edited AGENTS.md itself.
    system = old.system if old and turn.steps else kit.system_prompt
    reason: Literal["start", "history", "model", "system", "tools", "memory"]
    if old is None:
        reason = "start"
    elif conversation.rewritten:
        reason = "history"
    elif old.model != turn.model.name:
        reason = "model"
    elif old.system != system:
        reason = "system"
    elif old.tools != kit.specs:
        reason = "tools"
    elif old.memory != memory:
        reason = "memory"
    else:
        return old
    context = ContextChanged(turn.id, reason, turn.model.name, system, kit.specs, memory)
    session.record(context)
    return context


async def _memory(session: Session) -> str | None:
    """Read when a turn begins and after a compaction. At any other time it would cost the cached prefix."""
    conversation, run, scene = session.state.conversation, session.run, session.kit.scene
    if not scene.has_memory:
        return None
    if not conversation.rewritten and (run.memory_is_fresh or session.turn.steps):
        return conversation.memory
    text = await session.ports.memory.recall(scene, memory_room(session))
    run.memory_is_fresh = True
    session.warn_of_scene()
    return text if text or scene.agent else None
