"""What a person does while the judge is thinking."""

import pytest

from ports.judge import Judgement
from ports.usage import Usage
from tests.children.support import results
from tests.support.embedded import Gate
from tests.support.scripts import calls, write

JUDGED = {"mode": "auto-with-judge"}
BOTH = calls(write("a"), write("b"))


class SlowJudge(Gate):
    """Approves everything, and holds its review of that number until opened."""

    def __init__(self, held=1):
        super().__init__()
        self.cases, self._held = [], held

    async def review(self, case, model):
        self.cases.append(case)
        if len(self.cases) == self._held:
            await self.pass_through()
        return Judgement("approved", "Asked for.", Usage(7))


def files(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("held", [1, 2])
async def test_a_steer_withdraws_what_was_judged_by_older_words(rig, tape, held):
    judge, again = SlowJudge(held), calls(write("b"), expect=["Not run", "Leave a alone."])
    async with rig.open(BOTH, again, "Done.", judge=judge) as agent:
        turn = await agent.start("Write a and b.", **JUDGED)
        await judge.reached.wait()
        await agent.service.steer("s", "Leave a alone.")
        judge.open()
        result = await agent.service.wait(turn)
        reviews = [e.usage for e in await agent.events() if e.type == "tool.decided" and e.usage]
    assert (result.status, result.denials, files(rig.cwd)) == ("completed", (), ["b"])
    assert (judge.cases[-1].latest_intent, len(reviews)) == ("Leave a alone.", len(judge.cases))
    assert ((await tape.replay()).divergence, files(tape.cwd)) == (None, ["b"])


async def test_the_judge_is_not_asked_while_a_steer_is_unread(rig, tape):
    judge = SlowJudge(held=0)
    async with rig.open({**BOTH, "text": "I will.", "hold": True}, "Stopped.", judge=judge) as agent:
        turn = await agent.start(**JUDGED)
        await rig.requests(1)
        await agent.service.steer("s", "Stop.")
        rig.server.release()
        assert (await agent.service.wait(turn)).text == "Stopped."
    assert (judge.cases, files(rig.cwd)) == ([], [])
    assert (await tape.replay()).divergence is None


async def test_a_queued_turn_is_no_steer(rig):
    judge = SlowJudge()
    async with rig.open(BOTH, "Done.", "Later.", judge=judge) as agent:
        await agent.start("Write.", **JUDGED)
        await judge.reached.wait()
        later = await agent.start("Something else.")
        judge.open()
        await agent.service.wait(later)
    assert (files(rig.cwd), {case.latest_intent for case in judge.cases}) == (["a", "b"], {"Write."})


@pytest.mark.parametrize("held", [1, 2])
async def test_a_cancel_does_not_wait_for_the_judge_and_nothing_runs(rig, tape, held):
    judge = SlowJudge(held)
    async with rig.open(BOTH, {"expect": "Next.", "text": "Fine."}, judge=judge) as agent:
        turn = await agent.start(**JUDGED)
        await judge.reached.wait()
        steer = await agent.service.steer("s", "Faster.")
        await agent.service.cancel(turn)
        ended = [(await agent.service.wait(one)).status for one in (turn, steer.turn_id)]
        assert ended == ["cancelled", "cancelled"]
        assert (await agent.run("Next.")).text == "Fine."
        assert [result.text[:7] for result in await results(agent)] == ["Not run"] * 2
    assert ((await tape.replay()).divergence, files(rig.cwd), files(tape.cwd)) == (None, [], [])


@pytest.mark.parametrize(
    ("mode", "status", "written"),
    [("readonly", "completed", []), ("standard", "blocked", []), ("auto", "completed", ["b"])],
)
async def test_after_a_change_of_mode_the_new_one_decides(rig, tape, mode, status, written):
    judge = SlowJudge()
    async with rig.open(BOTH, calls(write("b")), "Done.", judge=judge) as agent:
        turn = await agent.start(**JUDGED)
        await judge.reached.wait()
        await agent.service.change_mode("s", mode, "ana")
        await agent.until_stored("mode.changed")
        judge.open()
        result = await agent.service.wait(turn)
    assert (result.status, files(rig.cwd), len(judge.cases)) == (status, written, 1)
    assert ((await tape.replay()).divergence, files(tape.cwd)) == (None, written)


async def test_a_restart_asks_again_only_about_the_open_call(rig):
    judge = SlowJudge(held=2)
    async with rig.open(BOTH, "Done.", judge=judge) as agent:
        turn = await agent.start(**JUDGED)
        await judge.reached.wait()
    async with rig.open(judge=judge) as agent:
        assert (await agent.service.wait(turn)).status == "completed"
    assert ([case.arguments["path"] for case in judge.cases], files(rig.cwd)) == (["a", "b", "b"], ["a", "b"])
