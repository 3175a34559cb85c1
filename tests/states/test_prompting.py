"""The approver `prompt`: a client that is attached answers."""

from tests.support.embedded import Clock
from tests.support.scripts import calls, write
from tests.support.waiting import eventually

PROMPT = {"mode": "standard", "approver": "prompt"}


async def test_with_nobody_attached_a_call_is_blocked_at_once(rig):
    result = await rig.run(calls(write("a")), "Could not.", request=PROMPT)
    assert (result.status, rig.stored("approval.requested")) == ("blocked", [])


async def test_a_turn_that_is_asking_holds_no_slot_and_gives_its_waiters_no_result(rig):
    async with rig.open(
        calls(write("a")), "Other.", "Done.", config={"limits": {"max_concurrent_turns": 1}}
    ) as agent:
        with agent.service.subscribe("s", attend=True):
            turn = await agent.start(**PROMPT)
            await agent.until_stored("turn.parked")
            assert (await agent.run(session_id="other")).text == "Other."
            asking = await agent.service.turn(turn)
            assert (asking.status, asking.result) == ("parked", None)
            await agent.decide_all("allow")
            assert (await agent.service.wait(turn)).status == "completed"
    assert (rig.cwd / "a").exists()


async def test_an_approval_outlasts_a_brief_loss_of_its_client_and_a_restart(rig):
    clock = Clock()
    async with rig.open(calls(write("a")), "Done.", clock=clock) as agent:
        with agent.service.subscribe("s", attend=True):
            turn = await agent.start(**PROMPT)
            await agent.until_stored("turn.parked")
            clock.ahead = 10_000  # a person may think for as long as they like
            assert len(await agent.service.approvals()) == 1
        clock.ahead += 20
        assert len(await agent.service.approvals()) == 1
    clock.ahead += 10_000
    async with rig.open(clock=clock) as agent:
        await agent.decide_all("allow")
        assert (await agent.service.wait(turn)).status == "completed"


async def test_an_approval_is_blocked_once_its_client_has_stayed_away(rig):
    clock = Clock()
    async with rig.open(calls(write("a")), {"expect": "went away", "text": "OK."}, clock=clock) as agent:
        with agent.service.subscribe("s", attend=True):
            turn = await agent.start(**PROMPT)
            await agent.until_stored("turn.parked")
        clock.ahead = 31
        assert (await agent.service.wait(turn)).status == "blocked"
    assert not (rig.cwd / "a").exists()


async def test_a_client_that_has_just_left_does_not_hold_up_a_headless_turn(rig):
    async with rig.open(calls(write("a")), "Could not.") as agent:
        with agent.service.subscribe("s", attend=True):
            pass
        assert (await agent.run(**PROMPT)).status == "blocked"
        assert "approval.requested" not in [event.type for event in await agent.events()]


async def test_a_daemon_leaves_alone_what_a_standalone_run_is_asking(rig):
    clock = Clock()
    async with rig.open(calls(write("a")), clock=clock) as daemon, rig.open(as_daemon=False) as standalone:
        with standalone.service.subscribe("s", attend=True):
            await standalone.start(**PROMPT)
            await eventually(daemon.service.approvals)
            clock.ahead = 100
            assert len(await daemon.service.approvals()) == 1


async def test_a_newer_turn_closes_a_standalone_one_that_was_killed_while_it_asked(rig):
    async with rig.open(calls(write("a")), "Next.", as_daemon=False) as agent:
        with agent.service.subscribe("s", attend=True):
            turn = await agent.start(**PROMPT)
            await agent.until_stored("turn.parked")
    async with rig.open(as_daemon=False) as agent:
        assert (await agent.service.turn(turn)).status == "suspended"
        assert (await agent.run()).text == "Next."
        assert (await agent.service.wait(turn)).error.kind == "interrupted"
        assert await agent.service.approvals() == []
