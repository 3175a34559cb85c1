"""Keeping an agent's files in step with its standing session."""

import anyio

from ports.errors import AgentdError, UsageError
from ports.events import HistoryCleared, HistoryMirrored, MessageImported, NoteAdded, SummaryRemembered
from ports.messages import Message
from ports.mirror import Synced
from states.compaction.plan import style_of
from states.compaction.wording import notice
from states.conversation import is_note, is_visible
from states.session import Session


async def remember_summary(session: Session) -> None:
    """The journal has it first, so a crash here loses nothing."""
    conversation = session.state.conversation
    if (compacted := conversation.unremembered) is None:
        return
    await session.commit()
    replacing, lead = (conversation.memory or "") if compacted.to_memory == "replace" else None, None
    try:
        await session.ports.memory.add_summary(session.kit.scene, compacted.carried, replacing)
    except AgentdError as error:
        session.warn([f"the summary stays in the conversation, as it could not be saved: {error}"])
        lead = (*notice(style_of(session), compacted.carried), *filter(is_visible, compacted.lead))
    session.warn_of_scene()
    session.record(SummaryRemembered(session.turn.id, lead))


async def take_in_file(session: Session) -> bool:
    """Whether the history has changed. Another writer may be adding to it, so this waits for the lock."""
    if not session.kit.scene.is_standing:
        return False
    while (synced := await _sync(session)).is_locked:
        await session.safe_point()
    if synced.digest is None and session.turn.settings.chore == "strip_signatures":
        raise UsageError(" ".join(synced.warnings))
    if synced.taken_in is not None and session.turn.delivered:
        _restate(session)
    return synced.taken_in is not None


async def _sync(session: Session) -> Synced:
    """Take in an edited session.jsonl, and write what is new to it. No call may be open."""
    conversation, turn = session.state.conversation, session.turn
    await remember_summary(session)  # before the file loses what it summarises
    await session.commit()
    synced = await session.ports.mirror.sync(
        session.kit.scene,
        conversation.history,
        conversation.mirrored,
        conversation.unmirrored,
        strip=turn.settings.chore == "strip_signatures",
        only_grew=conversation.only_grew,
    )
    session.warn(synced.warnings)
    if synced.digest is not None:
        if synced.taken_in is not None:
            _import(session, list(synced.taken_in))
        if synced.digest != conversation.mirrored or conversation.unmirrored is not None:
            session.record(HistoryMirrored(turn.id, synced.digest))
    return synced


def _import(session: Session, history: list[Message]) -> None:
    """Lines that were only appended cost neither a copy of the rest nor the cached prefix."""
    turn = session.turn
    known = [message for message in session.state.conversation.history if not is_note(message)]
    if history[: len(known)] != known:
        session.record(HistoryCleared(turn.id, afresh=not (history or turn.delivered)))
        known = []
    for message in history[len(known) :]:
        session.record(MessageImported(turn.id, message))


def _restate(session: Session) -> None:
    """An edit in mid-turn neither takes the request away nor answers it."""
    conversation, turn = session.state.conversation, session.turn
    for request in turn.requests:
        if request not in conversation.messages:
            session.record(MessageImported(turn.id, request))
    if not conversation.awaits_model:
        session.record(NoteAdded(turn.id, "history", "The history was edited. Go on with the request."))


async def sync_file_at_end(session: Session) -> None:
    """Before the result is out, so that whoever gets it finds the file current."""
    if not session.turn.settings.standing or session.state.conversation.unmirrored is None:
        return
    with anyio.CancelScope(shield=True):
        try:
            await session.equip()
        except AgentdError as error:
            session.warn([f"session.jsonl is behind until the next turn: {error}"])
        else:
            await _sync(session)
