"""The gate. Every call is assessed before its batch runs, and again just before its own effect."""

from msgspec.structs import replace

from ports.errors import suggestion
from ports.events import ToolDecided
from ports.messages import ToolCall
from ports.model import STAND_IN_PREFIX
from ports.policy import Verdict
from ports.sandbox import Sandbox
from ports.tools import Action, ToolError, ToolRefusal
from states.kit import Kit
from states.points import fire_hooks
from states.previews import is_as_shown
from states.projection import Call
from states.session import Session

_REFUSALS = {
    "denied": "Denied: {reason}",
    "rejected": "The user rejected this call. {reason}",
    "blocked": "Not run: {reason} Do not retry it or work around it; say what remains to be done.",
    "unanswered": "No answer: {reason} Go on with the most reasonable assumption, and say which you made.",
}
_MOVED = "Not run: what this call would touch, or the mode, changed after it was checked. Make it again."
_STEERED = Verdict(
    "invalid",
    "steer",
    "Not run: the user has said more. Read that, and make the call again if it still fits.",
)
_STALE = "Not run: the file has changed since this change was approved. Read it, and make the call again."


async def decide(session: Session, call: Call) -> None:
    """Record the policy's verdict, unless a hook vetoes. A hook can never allow."""
    verdict, action = await _assess_for_model(session, await session.equip(), call.request)
    if verdict.outcome in ("allowed", "ask"):
        verdict = await fire_hooks(session, "pre_tool", call.request, action) or verdict
    session.record(ToolDecided(session.turn.id, call.request.id, verdict, action))


async def confirm(session: Session, call: Call) -> None:
    """Withdraw an allowed call's verdict if it no longer holds.

    Since it was given, an earlier call may have moved a symlink, or the mode or the rules have changed.
    """
    await session.drain_inbox()
    kit = await session.equip()
    verdict, action = await _assess_for_model(session, kit, call.request)
    if verdict.outcome in ("allowed", "ask"):
        covered = verdict.outcome == "allowed" or (call.approved and set(verdict.opens) <= set(call.opened))
        if action != call.action or not covered:
            verdict = Verdict("invalid", "gate", _MOVED)
        elif call.verdict and call.verdict.by == "judge" and (outdated := _judge_outdated(session)):
            verdict = outdated
        elif not await is_as_shown(kit, call):
            verdict = Verdict("invalid", "gate", _STALE)
        else:
            return
    session.record(ToolDecided(session.turn.id, call.request.id, verdict, action))


def overtaken(session: Session) -> Verdict | None:
    """For a call that is about to be put to the approver, if that would be on old terms."""
    settings = session.turn.settings
    if settings.mode != session.kit.settings.mode:
        return Verdict("invalid", "gate", _MOVED)
    return _judge_outdated(session) if settings.answerer == "judge" else None


def _judge_outdated(session: Session) -> Verdict | None:
    """The judge stands in for the user, so it yields to their newer words, and to their taking over."""
    if session.turn.settings.answerer != "judge":
        return Verdict("invalid", "gate", _MOVED)
    return _STEERED if any(steer.prompt.own_words for steer in session.state.steers) else None


def refusal(verdict: Verdict) -> str:
    """What the model is told in place of a result."""
    return _REFUSALS.get(verdict.outcome, "{reason}").format(reason=verdict.reason).strip()


async def _assess_for_model(session: Session, kit: Kit, call: ToolCall) -> tuple[Verdict, Action | None]:
    """A stand-in runs nothing, so it exists only for a model that runs the call itself."""
    tool = kit.tools.get(call.name)
    is_stand_in = tool and not tool.manifest.listed and call.name.startswith(STAND_IN_PREFIX)
    if is_stand_in and not session.model.keeps_context:
        return _no_such_tool(kit, call), None
    return await assess(kit, session.ports.sandbox, call)


def _no_such_tool(kit: Kit, call: ToolCall) -> Verdict:
    hint = suggestion(call.name, [spec.name for spec in kit.specs])
    return Verdict("invalid", "gate", f"There is no tool named {call.name!r}; {hint}")


async def assess(kit: Kit, sandbox: Sandbox, call: ToolCall) -> tuple[Verdict, Action | None]:
    """What the policy says of a call. It has no effect."""
    tool = kit.tools.get(call.name)
    if tool is None:
        return _no_such_tool(kit, call), None
    if call.malformed:
        return Verdict("invalid", "gate", f"Not run: {call.malformed}"), None
    try:
        action = await tool.plan(call.arguments, kit.rules.workspace)
    except ToolRefusal as refused:
        return Verdict("denied", refused.by, str(refused)), None
    except ToolError as error:
        return Verdict("invalid", "tool", str(error)), None
    if action.tool != call.name and not kit.settings.has_tool(action.tool):
        return Verdict("denied", "capabilities", f"this turn was not granted {action.tool}"), action
    if tool.manifest.read_only and not action.read_only:
        action = replace(action, read_only=True)
    verdict = await kit.rules.decide(action, tool.manifest)
    if action.starts_process and verdict.outcome != "denied":
        status = await sandbox.status()
        if problem := status.problem_in(kit.settings.mode):
            verdict = Verdict("blocked", "sandbox", problem)
    return verdict, action
