"""Approvers for a turn that nobody is watching."""

from ports.approver import Answer, Question
from ports.policy import Verdict


class Block:
    """Nobody answers."""

    def can_answer(self, session_id: str) -> bool:
        return False

    async def ask(self, question: Question) -> Answer:
        return Answer(Verdict("blocked", "approver", question.reason))


class Park:
    """Anyone permitted answers, at any later time."""

    def can_answer(self, session_id: str) -> bool:
        return True

    async def ask(self, question: Question) -> None:
        return None
