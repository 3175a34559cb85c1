"""The approver that puts each question to a judge."""

from typing import Literal

from ports.approver import Answer, Question
from ports.judge import Case, Judge
from ports.policy import Outcome, Verdict


class Judged:
    def __init__(self, judge: Judge, on_error: Literal["deny", "allow"]) -> None:
        self._judge = judge
        self._outcomes: dict[str, Outcome] = {
            "approved": "allowed",
            "rejected": "denied",
            "undecided": "allowed" if on_error == "allow" else "blocked",
            "unreviewable": "blocked",
        }

    def can_answer(self, question: Question) -> bool:
        """A question or a plan is the agent's prose, which a judge never sees."""
        return question.action.kind == "call"

    async def ask(self, question: Question) -> Answer:
        if question.spent:
            return Answer(Verdict("blocked", "judge", f"the judge was not asked: {question.spent}."))
        call, action = question.call, question.action
        case = Case(
            first_intent=question.first_intent,
            latest_intent=question.latest_intent,
            tool=call.name,
            arguments=call.arguments,
            cwd=question.settings.cwd,
            reason=question.reason,
            paths=tuple(dict.fromkeys((*action.reads, *action.writes))),
        )
        judgement = await self._judge.review(case, question.model)
        return Answer(Verdict(self._outcomes[judgement.decision], "judge", judgement.reason), judgement.usage)
