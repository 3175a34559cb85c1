import anyio
import pytest

from agentd.api import TurnRequest
from ports.errors import UsageError
from tests.support.scripts import bash


async def test_only_modes_that_a_turn_could_start_in_are_offered(rig, monkeypatch):
    monkeypatch.setenv("HOME", str(home := rig.cwd.parent / "home"))
    home.mkdir()
    async with rig.open(config={"clients": {"approvers": ["prompt", "block"]}}) as agent:
        anywhere = await agent.service.choices()
        assert set(anywhere.modes) == {"readonly", "plan", "standard", "auto"}
        at_home = await agent.service.choices(TurnRequest("", str(home), mode="readonly"))
        assert at_home.mode == "readonly"
        assert "auto" not in at_home.modes
        with pytest.raises(UsageError, match="home"):
            await agent.service.choices(TurnRequest("", str(home), mode="auto"))


async def test_a_watcher_of_a_parked_turn_is_answered_once_it_is_decided(rig):
    seen = []

    async def watch():
        seen.append((await agent.service.until_unparked(parked.turn_id)).status)

    async with rig.open(bash("touch x"), "Done.") as agent, anyio.create_task_group() as tasks:
        parked = await agent.run(mode="standard", approver="park")
        tasks.start_soon(watch)
        await anyio.wait_all_tasks_blocked()
        await agent.decide_all("deny")
    assert seen in (["queued"], ["running"], ["stopped"])
