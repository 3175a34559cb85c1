"""The approver that puts each question to a judge."""

from typing import Literal

from ports.approver import Answer, Question
from ports.judge import Judge
from ports.policy import Outcome, Verdict


class Judged:
    def __init__(self, judge: Judge, on_error: Literal["deny", "allow"]) -> None:
        self._judge = judge
        self._outcomes: dict[str, Outcome] = {
            "approved": "allowed",
            "rejected": "denied",
            "undecided": "allowed" if on_error == "allow" else "blocked",
        }

    def can_answer(self, session_id: str) -> bool:
        return True

    async def ask(self, question: Question) -> Answer:
        judgement = await self._judge.review(question)
        return Answer(Verdict(self._outcomes[judgement.decision], "judge", judgement.reason), judgement.usage)
