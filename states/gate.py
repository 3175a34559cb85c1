"""The gate. Every call is assessed before its batch runs, and again just before its own effect."""

from ports.errors import suggestion
from ports.events import ToolDecided
from ports.messages import ToolCall
from ports.policy import Verdict
from ports.tools import Action, ToolError
from states.points import fire_hooks
from states.projection import Call
from states.session import Session

_REFUSALS = {
    "denied": "Denied: {reason}",
    "rejected": "The user rejected this call. {reason}",
    "blocked": "Not run: {reason} Do not retry it or work around it; say what remains to be done.",
}


async def decide(session: Session, call: Call) -> None:
    """Record the policy's verdict, unless a hook vetoes. A hook can never allow."""
    verdict, action = await _assess(session, call.request)
    if verdict.outcome in ("allowed", "ask"):
        verdict = await fire_hooks(session, "pre_tool", call.request) or verdict
    session.record(ToolDecided(session.turn.id, call.request.id, verdict, action))


async def confirm(session: Session, call: Call) -> None:
    """Withdraw an allowed call's verdict if it no longer holds.

    Since it was given, an earlier call may have moved a symlink, or a restart changed the rules.
    """
    verdict, action = await _assess(session, call.request)
    if verdict.outcome == "allowed" and action == call.action:
        return
    if verdict.outcome == "ask" and call.approved and action == call.action:
        return
    if verdict.outcome in ("allowed", "ask"):
        reason = "Not run: what this call would touch changed after it was checked. Make the call again."
        verdict = Verdict("invalid", "gate", reason)
    session.record(ToolDecided(session.turn.id, call.request.id, verdict, action))


def refusal(verdict: Verdict) -> str:
    """What the model is told in place of a result."""
    return _REFUSALS.get(verdict.outcome, "{reason}").format(reason=verdict.reason).strip()


async def _assess(session: Session, call: ToolCall) -> tuple[Verdict, Action | None]:
    kit = session.kit
    tool = kit.tools.get(call.name)
    if tool is None:
        reason = f"There is no tool named {call.name!r}; {suggestion(call.name, kit.tools)}"
        return Verdict("invalid", "gate", reason), None
    if call.malformed:
        return Verdict("invalid", "gate", f"Not run: {call.malformed}"), None
    try:
        action = await tool.plan(call.arguments, kit.rules.workspace)
    except ToolError as error:
        return Verdict("invalid", "tool", str(error)), None
    verdict = await kit.rules.decide(action)
    if action.command is not None and verdict.outcome != "denied":
        sandbox = await session.ports.sandbox.status()
        if sandbox.problem:
            verdict = Verdict("blocked", "sandbox", sandbox.problem)
    return verdict, action
