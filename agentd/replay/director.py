"""One turn of a replay: it plays the parts of the model and of the approvers, and watches the rest."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NoReturn

import anyio
from msgspec.structs import replace

from agentd.replay.comparison import Comparison, Played
from agentd.replay.findings import Divergence
from agentd.replay.likeness import Likeness
from agentd.replay.recording import RecordedTurn
from agentd.replay.stage import Stage, until_cancelled
from agentd.replay.terms import reaches_out
from agentd.service.service import Service
from ports import events
from ports.approver import Answer, Question, Wait
from ports.bounds import Point
from ports.errors import UsageError
from ports.messages import AssistantMessage, Text, ToolCall
from ports.model import ModelError, Reply
from ports.policy import Verdict
from ports.tools import Action, ToolOutput
from ports.usage import Usage
from ports.values import new_id

# What they do lies beyond the workspace, or needs a model. The gate still decides on them.
_STOOD_IN_FOR = ("agent", "call_agent", "a2a_query", "a2a_send", "memory", "schedule")


class Director:
    def __init__(
        self,
        stage: Stage,
        service: Service,
        turn: RecordedTurn,
        likeness: Likeness,
        session_id: str,
        play_child: Callable[[events.ChildStarted], Awaitable[None]],
    ) -> None:
        self.turn, self.id, self.steps = turn, new_id("turn"), 0
        self._stage, self._service, self._session_id = stage, service, session_id
        self._compare, self._likeness, self._play_child = Comparison(turn, likeness), likeness, play_child
        self.calls: dict[str, Played] = {}  # of the last reply, by their new ids
        self._approvals: dict[str, Played] = {}
        self._mode, self._mode_stored = turn.settings.mode, anyio.Event()
        self._rested, self._has_ended = anyio.Event(), False
        self._fallbacks, self._sent_back, self._has_news, self._is_cut = 0, "", False, False

    def observe(self, event: events.Event) -> None:
        if not self._is_cut and (divergence := self._check(event)):
            self._stage.halt(divergence)
        if isinstance(event, events.TurnEnded):
            self._has_ended = True
        if isinstance(event, events.TurnEnded | events.TurnParked):
            self._rested.set()

    async def see_through(self) -> None:
        """Once the turn has been submitted."""
        while not self._has_ended:
            await self._service.wait(self.id)  # which starts it, or resumes it
            await self._rested.wait()  # its result can be read before its last events are compared
            await self._stage.hold_if_halted()
            self._rested = anyio.Event()
            if not self._has_ended:
                await self._decide_next()

    def _check(self, event: events.Event) -> Divergence | None:
        match event:
            case events.ToolDecided() if call := self.calls.get(event.call_id):
                return self._compare.of_verdict(call, event.verdict)
            case events.ToolFinished() if call := self.calls.get(event.result.call_id):
                return self._compare.of_result(call, event.result)
            case events.PlanProposed() if plan := self.turn.steps[self.steps - 1].plan:
                self.calls = {event.call_id: Played(plan, self.steps, [plan.verdicts[0].verdict])}
            case events.ApprovalRequested() if call := self.calls.get(event.call_id):
                self._approvals[event.approval_id] = call
            case events.ModeChanged():
                self._mode = event.mode
                self._mode_stored.set()
            case events.AnswerRefused():
                self._sent_back = f": {event.source} sent the answer back: {event.feedback}"
            case events.NoticesDelivered():
                self._has_news = True
            case events.Warned():
                self._stage.note(event.text)
            case events.TurnEnded():
                return self._compare.of_ending(event.result, self.steps)
        return None

    async def reply(self) -> Reply:
        steps, has_news, self._has_news = self.turn.steps, self._has_news, False
        if self.steps == len(steps):
            if self.turn.ends_from_outside:
                await self._cut()
            if has_news and not self._sent_back and steps:  # a job ended later than it did then
                return Reply(AssistantMessage((Text(steps[-1].reply.message.text),)), Usage(1, cost_usd=0))
            ending = f"goes on to step {self.steps + 1}{self._sent_back}"
            await self._stage.stop_here(self._compare.ending(ending, self.steps))
        step = steps[self.steps]
        if self._fallbacks < step.fallbacks:  # the next model may have another window
            self._fallbacks += 1
            raise ModelError("quota", "the recorded turn fell back to its next model here")
        if await self._take_mode(step.seq):
            await self._mode_stored.wait()
        self.steps, self._sent_back = self.steps + 1, ""
        self.calls = {new_id("call"): Played(call, self.steps) for call in step.calls}
        self._stage.steps, self._stage.calls = self._stage.steps + 1, self._stage.calls + len(step.calls)
        made = [self._made(call_id, call.recorded.request) for call_id, call in self.calls.items()]
        message = AssistantMessage((Text(step.reply.message.text), *made))
        return Reply(message, replace(step.reply.usage, cost_usd=0), step.reply.stop)

    def _made(self, call_id: str, recorded: ToolCall) -> ToolCall:
        return ToolCall(
            call_id, recorded.name, self._likeness.arguments(recorded), malformed=recorded.malformed
        )

    def goes_on_at(self, point: Point) -> bool:
        """Whether a steer, a reminder or other news made the turn go on after the last reply."""
        if not self.steps or (step := self.turn.steps[self.steps - 1]).calls or step.plan or step.sent_back:
            return False
        is_over = self.turn.result is not None and self.turn.result.answered
        if self.steps == len(self.turn.steps) and (is_over or not self.turn.ends_from_outside):
            return False
        reaches_end = self._mode != "plan" and self.turn.settings.schema is None and step.reply.stop == "end"
        return point == ("post_session" if step.waited and reaches_end else "post_stream")

    async def ask(self, question: Question) -> Answer | Wait:
        await self._stage.hold_if_halted()
        call = self.calls.get(question.call.id)
        if call is None or len(call.recorded.verdicts) < 2:
            return Wait()
        recorded, (seq, verdict, _) = call.recorded, call.recorded.verdicts[1]
        will_run = verdict.outcome == "allowed" and recorded.ran and question.call.name not in _STOOD_IN_FOR
        terms = self._stage.terms
        if will_run and not terms.trusted and reaches_out(question, call.verdicts[0], terms.cwd):
            problem = f"its approval reaches beyond the workspace ({question.reason})"
            await self._refuse(
                call, f"{problem}. If you trust the file, and want that done again, add --trust"
            )
        if verdict.by == "tool" or (recorded.decision and not recorded.decision.lapsed):
            return Wait()  # as it did then, so the change is previewed, and an answer reaches its tool
        await self._take_mode(seq)
        return Answer(Verdict(verdict.outcome, verdict.by, verdict.reason))

    async def _decide_next(self) -> None:
        """While the turn is parked. One at a time, so that no decision is still on its way at the next."""
        for approval_id, call in self._approvals.items():
            if (decision := call.recorded.decision) and len(call.recorded.verdicts) > 1:
                del self._approvals[approval_id]
                seq, verdict, _ = call.recorded.verdicts[1]
                await self._take_mode(seq - 1 if call.recorded.request.name == "plan" else seq)
                is_allowed = verdict.outcome == "allowed" and decision.decision == "allow"
                await self._service.decide(
                    approval_id,
                    "allow" if is_allowed else "deny",
                    decision.by,
                    decision.message,
                    mode=decision.mode if is_allowed else None,
                )
                return
        is_changed = any(len(call.recorded.verdicts) > 1 for call in self._approvals.values())
        if is_changed or self.steps < len(self.turn.steps) or not self.turn.ends_from_outside:
            ending = f"waits after step {self.steps}, for a decision that nobody made in the recording"
            await self._stage.stop_here(self._compare.ending(ending, self.steps))
        self._is_cut = True
        await self._service.cancel(self.id)

    async def run(self, call_id: str, action: Action, run: Callable[[], Awaitable[ToolOutput]]) -> ToolOutput:
        call = self.calls[call_id]
        recorded, name = call.recorded, call.recorded.request.name
        if divergence := self._compare.of_start(call):
            self._stage.halt(divergence)
        await self._stage.hold_if_halted()
        call.stood_in = name in _STOOD_IN_FOR or not recorded.ran
        if not (call.stood_in or action.read_only or self._stage.terms.may_change):
            problem = f"it could change {self._stage.terms.cwd}"
            await self._refuse(call, f"{problem}. Name a scratch copy with --cwd, or this one with `--cwd .`")
        if not call.stood_in and action.command and self._likeness.garbles(action.command):
            problem = f"it names the workspace, and a shell would take {self._stage.terms.cwd!r} apart"
            await self._refuse(call, f"{problem}. Give --cwd a path with no spaces or special characters")
        try:
            return await (self._stand_in(call) if call.stood_in else run())
        finally:
            if recorded.result_seq:
                await self._take_mode(recorded.result_seq)

    async def _stand_in(self, call: Played) -> ToolOutput:
        recorded, result = call.recorded, call.recorded.result
        for child in recorded.children:
            await self._play_child(child)
        if not recorded.children and recorded.started:
            why = "its recorded result stands in" if recorded.ran else "it never finished in the recording"
            self._stage.note(f"{self._place(call)} was not run: {why}")
        return ToolOutput(result.text, result.is_error, bounded=True) if result else ToolOutput("Not run.")

    async def _take_mode(self, seq: int) -> bool:
        """Whether that is a change, which the loop then finds in its inbox."""
        mode = self.turn.mode_after(seq)
        if mode == self._mode:
            return False
        self._mode, self._mode_stored = mode, anyio.Event()
        changed = events.ModeChanged(self.id, mode, "replay")
        await self._service.ports.journal.change_mode(self._session_id, changed)
        return True

    async def _cut(self) -> NoReturn:
        self._is_cut = True
        await self._service.ports.journal.request_cancel(self.id)
        await until_cancelled()

    async def _refuse(self, call: Played, problem: str) -> NoReturn:
        await self._stage.stop_here(UsageError(f"stopped before {self._place(call)}: {problem}"))

    def _place(self, call: Played) -> str:
        return f"the {call.recorded.request.name} call in step {call.step} of turn {self.turn.id}"


@dataclass(slots=True)
class DirectedStage(Stage):
    directors: dict[str, Director] = field(default_factory=dict)  # by the replay's own turn ids
