"""Mode `plan` ends by putting the agent's answer, which is its plan, through the gate."""

from ports.events import ModeChanged, NoteAdded, ToolFinished
from ports.messages import ToolResult
from states.projection import Call, Turn
from states.session import Session


def is_due(turn: Turn) -> bool:
    return turn.settings.mode == "plan" and turn.planned_at != turn.steps


def conclude(session: Session, call: Call) -> None:
    """Act on the plan's verdict. One that nobody could decide stays the turn's answer."""
    turn, verdict = session.turn, call.verdict
    assert verdict is not None
    if verdict.outcome == "allowed":
        if turn.settings.mode == "plan":  # or somebody has chosen another meanwhile
            mode = call.decision.mode if call.decision else None
            session.record(ModeChanged(turn.id, mode or "standard", verdict.by))
        session.record(
            NoteAdded(turn.id, "plan", f"Your plan is approved: carry it out. {verdict.reason}".strip())
        )
    elif verdict.outcome != "blocked":
        session.record(NoteAdded(turn.id, "plan", f"Your plan was rejected. {verdict.reason}".strip()))
    result = ToolResult(call.request.id, call.request.name, verdict.outcome, verdict.outcome != "allowed")
    session.record(ToolFinished(turn.id, result))
