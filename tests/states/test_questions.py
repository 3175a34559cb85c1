import pytest

from agentd.api import UsageError
from tests.support.scripts import call, calls, write

ASK = call("ask_user", question="Which database?", options=["PostgreSQL", "SQLite"])


@pytest.mark.parametrize("mode", ["readonly", "standard", "auto"])
async def test_a_question_parks_the_turn_and_its_answer_reaches_the_model(rig, mode):
    async with rig.open(calls(ASK), {"expect": "The user answered: MySQL", "text": "OK."}) as agent:
        parked = await agent.run(mode=mode, approver="park")
    async with rig.open() as agent:
        with pytest.raises(UsageError, match="agentd answer"):
            await agent.decide_all("allow")
        [question] = await agent.decide_all("allow", "MySQL")
        result = await agent.service.wait(parked.turn_id)
    assert (parked.status, question.kind, result.status) == ("parked", "question", "completed")


@pytest.mark.parametrize("approver", ["block", "prompt", "judge"])
async def test_with_nobody_to_answer_the_agent_goes_on_by_itself(rig, approver):
    script = [calls(ASK, write("a")), {"expect": "reasonable assumption", "text": "OK."}]
    result = await rig.run(*script, request={"approver": approver})
    assert (result.status, result.denials, (rig.cwd / "a").exists()) == ("completed", (), True)


async def test_a_dismissed_question_does_not_stop_the_turn(rig):
    async with rig.open(calls(ASK), {"expect": "dismissed", "text": "OK."}) as agent:
        parked = await agent.run(approver="park")
        await agent.decide_all("deny")
        assert (await agent.service.wait(parked.turn_id)).status == "completed"
