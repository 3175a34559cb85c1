"""What a hook's run means at its point."""

from msgspec import Struct

from adapters.hooks.answer import Answer, Unreadable, read_answer
from adapters.hooks.output import Output, clipped
from ports.bounds import HookSpec
from ports.hooks import HookOutcome, HookReport

MAX_OUTPUT = 4_000  # characters, in a reason or a report
MAX_CONTEXT = 10_000

_SEND_BACK = "Your answer was not accepted. {}\nDeal with that, then give your complete answer again."


class Run(Struct, frozen=True):
    payload: bytes
    output: Output
    code: int | None
    problem: str | None  # why there is no code
    seconds: float


def outcome_of(spec: HookSpec, run: Run) -> HookOutcome:
    answer, problem = Answer(), run.problem
    if run.code == 0:
        try:
            answer = read_answer(run.output, run.payload)
        except Unreadable as error:
            problem = f"printed unreadable output: {error}"
    shown = clipped(run.output.text, MAX_OUTPUT)
    objection = _objection(
        spec.name, answer, problem or (f"exited with code {run.code}" if run.code else None), shown
    )
    context = clipped(answer.context, MAX_CONTEXT) if answer.context and answer.context.strip() else None
    veto = None

    if objection and spec.guard and spec.point == "pre_tool":
        veto = objection
    elif objection and spec.guard and spec.point == "post_session":
        veto, context = _SEND_BACK.format(_joined(objection, context)), None
    elif objection and spec.guard and spec.point == "post_tool":
        context = _joined(objection, context)
    elif answer.veto is not None:
        problem = "its veto was ignored: only a guard at pre_tool or post_session can veto"
    if context and spec.point in ("post_stream", "post_session"):
        context, problem = (
            None,
            f"its context was ignored: at {spec.point} it could keep the turn from ending",
        )
    return HookOutcome(veto, context, HookReport(run.code, round(run.seconds, 3), shown, problem))


def _objection(name: str, answer: Answer, failure: str | None, shown: str) -> str | None:
    if failure:
        return _joined(f"The hook {name!r} {failure.rstrip('.')}.", shown)
    if answer.veto is None:
        return None
    return clipped(answer.veto.strip(), MAX_OUTPUT) or f"The hook {name!r} objects, and gives no reason."


def _joined(*parts: str | None) -> str:
    return "\n".join(filter(None, parts))
