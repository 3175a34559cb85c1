"""The approvers that leave the answer to a person, or to nobody."""

from collections.abc import Callable

from ports.approver import Answer, Question, Wait
from ports.policy import Verdict


class Block:
    """Nobody answers."""

    def can_answer(self, question: Question) -> bool:
        return False

    async def ask(self, question: Question) -> Answer:
        return Answer(Verdict("blocked", "approver", question.reason))


class Park:
    """Anyone permitted answers, at any later time."""

    def can_answer(self, question: Question) -> bool:
        return True

    async def ask(self, question: Question) -> Wait:
        return Wait()


class Prompt:
    """A client that is attached to the session answers, or one that has only just left it."""

    def __init__(self, is_attached: Callable[[str], bool], is_expected: Callable[[str], bool]) -> None:
        self._is_attached, self._is_expected = is_attached, is_expected

    def can_answer(self, question: Question) -> bool:
        is_there = self._is_expected if question.settings.attended else self._is_attached
        return is_there(question.session_id)

    async def ask(self, question: Question) -> Wait:
        return Wait(attended=True)
