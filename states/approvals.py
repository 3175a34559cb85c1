"""Settling the calls that the policy asks about. Questions and plans take the same way."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from ports.approver import Answer, Question, Wait
from ports.events import ApprovalDecided, ApprovalRequested, NoteAdded, ToolDecided
from ports.policy import Verdict
from ports.tools import ToolError
from ports.values import new_id
from states.gate import overtaken
from states.limits import budget_spent, cap_reached
from states.previews import preview_batch
from states.projection import Call
from states.session import Session


def unsettled(session: Session) -> list[Call]:
    return [call for call in session.state.open_calls if call.outcome == "ask"]


def can_settle(session: Session, call: Call) -> bool:
    if call.asked or _coverage(session, call) in session.state.allowed:
        return True
    approver = session.ports.approvers.get(session.turn.settings.answerer)
    return approver is not None and approver.can_answer(_question(session, call))


def block(session: Session, call: Call) -> None:
    verb = "answer" if call.kind == "question" else "approve"
    _record(session, call, _for_want_of_an_answer(call, "approver", f"nobody is there to {verb} it"))


async def settle(session: Session, call: Call) -> Wait | None:
    """Give the call its final verdict if that can be done now. Says how to wait, unless it already does."""
    await session.commit()
    if call.decision:
        _record(session, call, _verdict_of(call, call.decision))
        _pass_on_remark(session, call, call.decision)
    elif call.asked:
        pass  # only its own decision settles it, or that could be accepted and then ignored
    elif by := session.state.allowed.get(_coverage(session, call)):
        _record(session, call, Verdict("allowed", by, "allowed for the session"))
    elif call.kind == "call" and (withdrawn := overtaken(session)):
        _record(session, call, withdrawn)
    elif not can_settle(session, call):
        block(session, call)
    else:
        spent = budget_spent(session.turn) or await cap_reached(session)
        question = _question(session, call, spent.message if spent else None)
        answer = await session.ports.approvers[question.settings.answerer].ask(question)
        if not isinstance(answer, Answer):
            return answer
        session.record(ToolDecided(session.turn.id, call.request.id, answer.verdict, usage=answer.usage))
    return None


async def request(session: Session, waits: Sequence[tuple[Call, Wait]]) -> None:
    """Put the calls to a person, less those that would fail anyway."""
    previews = await preview_batch(session.kit, session.state.open_calls)
    turn, expires_at = session.turn, None
    if expiry := turn.settings.approval_expiry:
        expires_at = datetime.fromtimestamp(session.ports.clock.now() + expiry, UTC)
    for call, wait in waits:
        preview = previews.get(call.request.id)
        if isinstance(preview, ToolError):
            _record(session, call, Verdict("invalid", "tool", str(preview)))
            continue
        requested = ApprovalRequested(
            turn.id,
            approval_id=new_id("approval"),
            call_id=call.request.id,
            tool=call.real.name,
            arguments=call.real.arguments,
            reason=_reason(call),
            kind=call.kind,
            diff=preview.diff if preview else None,
            basis=preview.basis if preview else None,
            covers=_coverage(session, call),
            expires_at=expires_at,
            attended=wait.attended,
        )
        session.record(requested)


def _question(session: Session, call: Call, spent: str | None = None) -> Question:
    assert call.action is not None
    turn, (first_intent, latest_intent) = session.turn, session.state.intents
    return Question(
        session_id=turn.settings.parent.root_session if turn.settings.parent else session.id,
        settings=turn.settings,
        model=turn.model,
        call=call.real,
        action=call.action,
        reason=_reason(call),
        first_intent=first_intent,
        latest_intent=latest_intent,
        spent=spent,
    )


def _coverage(session: Session, call: Call) -> str:
    action, tool = call.action, session.kit.tools.get(call.request.name)
    assert action is not None
    assert call.verdict is not None
    subject: object = (action, call.request.arguments)
    if tool and tool.manifest.described:  # so one approval covers a file, whichever tool changes it
        subject = (sorted({*action.reads, *action.writes}), action.writes, action.command, action.wants)
        if action.program or action.env:
            subject = (action, call.request.arguments)
    if action.host:  # one approval covers a host
        subject = (action.tool, action.host)
    if session.turn.settings.parent:  # what a peer's session was allowed, its caller was not
        subject = (subject, session.turn.id)
    root, opens = session.kit.rules.workspace.root, sorted(call.verdict.opens)
    essence = msgspec.json.encode((root, subject, opens), order="sorted")
    return hashlib.sha256(essence).hexdigest()


def _verdict_of(call: Call, decided: ApprovalDecided) -> Verdict:
    if decided.decision == "allow":
        return Verdict("allowed", decided.by, decided.message)
    if decided.lapsed:
        return _for_want_of_an_answer(call, decided.by, decided.message)
    if call.kind == "question":
        return Verdict("unanswered", decided.by, f"the user dismissed it. {decided.message}".strip())
    return Verdict("rejected", decided.by, decided.message)


def _pass_on_remark(session: Session, call: Call, decided: ApprovalDecided) -> None:
    """Now, since the call may yet be withdrawn or interrupted. The fold puts it after the batch's results."""
    if call.kind == "call" and decided.decision == "allow" and decided.message:
        remark = f"The user allowed your {call.request.name} call, and said: {decided.message}"
        session.record(NoteAdded(session.turn.id, "approval", remark))


def _for_want_of_an_answer(call: Call, by: str, cause: str) -> Verdict:
    if call.kind == "question":
        return Verdict("unanswered", by, f"{cause}.")
    return Verdict("blocked", by, f"{_reason(call)}, and {cause}.")


def _reason(call: Call) -> str:
    assert call.verdict is not None
    return call.verdict.reason


def _record(session: Session, call: Call, verdict: Verdict) -> None:
    session.record(ToolDecided(session.turn.id, call.request.id, verdict))
