"""Keeping an agent's files in step with its standing session."""

import anyio

from ports.errors import AgentdError
from ports.events import HistoryCleared, HistoryMirrored, MessageImported, SummaryRemembered
from ports.messages import Text, UserMessage
from states.compaction.wording import summary_block
from states.session import Session


async def remember_summary(session: Session) -> None:
    """The journal has it first, so a crash here loses nothing."""
    conversation, turn = session.state.conversation, session.turn
    if (compacted := conversation.unremembered) is None:
        return
    await session.commit()
    replacing = (conversation.memory or "") if compacted.to_memory == "replace" else None
    instead = None
    try:
        await session.ports.memory.add_summary(session.kit.scene, compacted.summary, replacing)
    except AgentdError as error:
        session.warn([f"the summary stays in the conversation, as it could not be saved: {error}"])
        instead = UserMessage((Text(summary_block(compacted.summary)),), hidden=True)
    session.warn_of_scene()
    session.record(SummaryRemembered(turn.id, instead))


async def sync_file(session: Session) -> None:
    """Take in an edited session.jsonl, and write what is new to it. No call may be open."""
    conversation, turn, scene = session.state.conversation, session.turn, session.kit.scene
    if not scene.is_standing:
        return
    await remember_summary(session)  # before the file loses what it summarises
    await session.commit()
    strip = turn.settings.chore == "strip_signatures"
    synced = await session.ports.mirror.sync(
        scene, conversation.history, conversation.mirrored, conversation.unmirrored, strip=strip
    )
    session.warn(synced.warnings)
    if synced.digest is None:
        return
    if synced.taken_in is not None:
        session.record(HistoryCleared(turn.id))
        for message in synced.taken_in:
            session.record(MessageImported(turn.id, message))
    if synced.digest != conversation.mirrored or conversation.unmirrored is not None:
        session.record(HistoryMirrored(turn.id, synced.digest))


async def sync_file_at_end(session: Session) -> None:
    """Before the result is out, so that whoever gets it finds the file current."""
    place = session.turn.settings.bounds.agent
    if place is None or place.standing_session != session.id:
        return
    with anyio.CancelScope(shield=True):
        try:
            await session.equip()
        except AgentdError as error:
            if session.state.conversation.unmirrored is not None:
                session.warn([f"session.jsonl is behind until the next turn: {error}"])
        else:
            await sync_file(session)
