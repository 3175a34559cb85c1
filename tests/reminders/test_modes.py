"""What the model is told of its mode."""

import pytest

from ports.modes import MODES
from tests.support.embedded import FunctionHook
from tests.support.scripts import call, calls, write


def notes(rig):
    return [event.text for event in rig.stored("note.added") if "Mode:" in event.text]


@pytest.mark.parametrize("mode", MODES)
async def test_every_mode_is_described(rig, mode):
    await rig.run("Done.", request={"mode": mode})
    [note] = notes(rig)
    assert f"Mode: {mode} (" in note
    assert ("Your final reply is your plan" in note) is (mode == "plan")


async def test_a_change_between_turns_is_told_once_with_its_guidance(rig):
    own = {
        "name": "own",
        "trigger": "on_mode_change",
        "guidance": {"readonly": "Hands off since {previous_mode}."},
    }
    for mode in ("auto", "readonly", "readonly", "auto"):
        await rig.run("Done.", config={"reminders": [own]}, request={"mode": mode})
    first, second, third = notes(rig)
    assert len(rig.stored("note.added")) == 3
    assert "\n\n" not in first
    assert second.endswith("do not attempt it.\n\nHands off since auto.")
    assert third.endswith("was readonly until now. Go on with the request, making the changes that it needs.")


async def test_without_the_guidance_the_new_mode_is_still_told(rig):
    for mode in ("auto", "readonly"):
        await rig.run(
            "Done.", config={"reminders": [{"name": "mode_change", "enabled": False}]}, request={"mode": mode}
        )
    assert notes(rig)[1].endswith("Mode: readonly (nothing can be changed)")


async def test_a_change_in_the_middle_of_a_turn_is_told_before_the_next_step_and_not_again(rig):
    async def change(moment):
        await agent.service.change_mode("s", "readonly", "test")
        await agent.until_stored("mode.changed")

    script = [
        calls(call("list_files")),
        {"expect": ["Mode: readonly", "was auto"], "text": "Done."},
        "Again.",
    ]
    async with rig.open(*script, hooks=[FunctionHook("post_tool", change)]) as agent:
        assert [(await agent.run(mode=mode)).text for mode in ("auto", "readonly")] == ["Done.", "Again."]
        rig.events = await agent.events()
    assert len(notes(rig)) == 2


async def test_an_approved_plan_is_followed_by_the_new_mode(rig):
    script = ["Write a.", calls(write("a"), expect=["Mode: standard", "was plan"]), "Done."]
    async with rig.open(*script, config={"policy": {"allow": ["write_file"]}}) as agent:
        turn = await agent.start(mode="plan", approver="park")
        assert (await agent.service.wait(turn)).status == "parked"
        [approval] = await agent.service.approvals()
        await agent.service.decide(approval.approval_id, "allow", "test")
        assert (await agent.service.wait(turn)).text == "Done."


@pytest.mark.parametrize(
    ("network", "told"), [(["a.example", "*.b.example"], "only a.example, *.b.example"), (True, "every host")]
)
async def test_the_note_says_what_commands_reach_without_asking(rig, network, told):
    for granted in (False, network):
        await rig.run(
            "Done.", config={"sandbox": {"kind": "auto", "network": granted}}, request={"mode": "standard"}
        )
    without, granted = notes(rig)
    assert "Network" not in without
    assert f"commands reach {told}" in granted
