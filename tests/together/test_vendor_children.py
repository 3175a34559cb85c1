"""Subagents on a vendor's CLI, and under one."""

import pytest

from agentd.api import UsageError
from tests.children.support import children, fan_out, scripts, task
from tests.support.scripts import merged
from tests.support.waiting import eventually, is_running
from tests.vendors.support import INIT, MODELS, Fake, answers, lent

PARK = {"mode": "standard", "approver": "park"}
APPEND = lent("bash", command="echo once >> log")
CHILD = {"subagents": {"models": {"child": MODELS["claude-code"]}}}
WRITER = task(label="writer", write=True)


@pytest.fixture
def fake(rig):
    return Fake(rig)


def under_a_script(fake, *starts, **vendor):
    parent = scripts(fake.rig.home.parent, main=[fan_out(WRITER), {"expect": "Written.", "text": "Done."}])
    return merged(fake.config(*starts, **vendor), merged(parent, CHILD))


def under_a_cli(fake, parents, childs):
    return merged(fake.config(*childs), fake.config(*parents, cli="gemini-cli", more=CHILD))


async def park(fake, config):
    async with fake.rig.open(config=config) as agent:
        result = await agent.run(**PARK)
        assert result.status == "parked"
        await eventually(lambda: not any(map(is_running, fake.logged("start"))))
    assert not (fake.rig.cwd / "log").exists()
    return result.turn_id


async def test_a_childs_approval_outlasts_a_restart_and_its_call_runs_once(fake, rig):
    config = under_a_script(fake, [INIT, APPEND], answers("Written."))
    turn = await park(fake, config)
    async with rig.open(config=config) as agent:
        await agent.service.resume_unfinished()
        [approval] = await agent.service.approvals("s")
        assert (approval.tool, len(fake.logged("start"))) == ("bash", 1)
        await agent.decide_all("allow")
        result = await agent.service.wait(turn)
    assert (result.status, result.text, (rig.cwd / "log").read_text()) == ("completed", "Done.", "once\n")
    assert f"vendor-{fake.logged('start')[0]}" in fake.logged("args")[1]
    assert "do not repeat them" in fake.logged("prompt")[1]


async def test_a_native_call_that_was_approved_meanwhile_is_let_through_once(fake, rig):
    asks = ["hook", "Bash", {"command": "make deploy"}]
    config = under_a_script(fake, [INIT, asks], [INIT, asks, asks], tools="native")
    turn = await park(fake, config)
    async with rig.open(config=config) as agent:
        await agent.decide_all("allow")
        assert (await agent.service.wait(turn)).status == "parked"
        assert (fake.logged("hook"), len(await agent.service.approvals("s"))) == ([0], 1)


@pytest.mark.parametrize(("how", "status"), [("deny", "stopped"), ("cancel", "cancelled")])
async def test_a_refusal_after_the_restart_ends_the_family_and_starts_no_cli(fake, rig, how, status):
    config = under_a_script(fake, [INIT, APPEND])
    turn = await park(fake, config)
    async with rig.open(config=config) as agent:
        await (agent.decide_all("deny") if how == "deny" else agent.service.cancel(turn))
        assert (await agent.service.wait(turn)).status == status
        [child] = await children(agent, turn)
        assert (child.turn.status, await agent.service.approvals()) == (status, [])
    assert (len(fake.logged("start")), (rig.cwd / "log").exists()) == (1, False)


@pytest.mark.parametrize("background", [False, True])
async def test_a_cli_starts_a_subagent_that_parks_across_a_restart(fake, rig, background):
    delegates = answers("Too soon.", lent("agent", tasks=[WRITER], background=background))
    config = under_a_cli(fake, (delegates, answers("Done.")), ([INIT, APPEND], answers("Written.")))
    turn = await park(fake, config)
    async with rig.open(config=config) as agent:
        await agent.decide_all("allow")
        result = await agent.service.wait(turn)
        assert len(await children(agent, turn)) == 1
    assert (result.status, result.text, (rig.cwd / "log").read_text()) == ("completed", "Done.", "once\n")
    assert sum("## writer: completed\nWritten." in prompt for prompt in fake.logged("prompt")) == 1
    assert result.usage.input_tokens == (300 if background else 200)


async def test_a_child_whose_cli_is_gone_after_the_restart_goes_on_once_it_is_back(fake, rig):
    config = under_a_script(fake, [INIT, APPEND], answers("Written."))
    turn = await park(fake, config)
    hidden = fake.path.rename(fake.path.with_name("away"))
    async with rig.open(config=config) as agent:
        await agent.decide_all("allow")
        with pytest.raises(UsageError, match="cannot be resumed here: claude-code needs the program"):
            await agent.service.wait(turn)
    hidden.rename(fake.path)
    async with rig.open(config=config) as agent:
        await agent.service.resume_unfinished()
        assert (await agent.service.wait(turn)).text == "Done."
    assert (rig.cwd / "log").read_text() == "once\n"
