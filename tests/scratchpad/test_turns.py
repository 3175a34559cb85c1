"""The scratchpad and an agent's commands, through the real container and its gate."""

import pytest

from tests.scratchpad.support import handle_in, macro
from tests.support.embedded import FunctionTool
from tests.support.scripts import APIS, MODELS, bash, call, calls


@pytest.fixture
def ana(rig):
    (rig.cwd / "WACKYPUB_ROOT").touch()
    folder = rig.cwd / "ana"
    for name in ("tools", "scratchpad"):
        (folder / name).mkdir(parents=True)
    (folder / "AGENTS.md").write_text("You are Ana.")
    (folder / "tools/say").write_text('#!/bin/sh\necho "$@"; cat\n')
    (folder / "tools/say").chmod(0o755)
    (folder / "scratchpad/good-cli.txt").write_text("hello")
    (folder / "scratchpad/evil-1-cli.txt").write_text("--force")
    return folder


def say(*args, **more):
    return calls(call("run_command", command="say", args=args, **more))


async def test_output_of_any_tool_can_be_read_in_a_later_turn(rig):
    async def talk():
        return "".join(f"{n}\n" for n in range(1, 50_001))

    replies = bash("seq 50000"), calls(call("talk")), "Done."
    async with rig.open(*replies, tools=[FunctionTool("talk", talk)]) as agent:
        await agent.run()
        ids = map(handle_in, rig.server.requests[-1].tool_results)
        rig.server.add(
            calls(*(call("get_scratchpad", id=i, skip_lines=24_999, num_lines=1) for i in ids)), "OK."
        )
        await agent.run()
    assert [text.strip() for text in rig.server.requests[-1].tool_results[-2:]] == ["25000", "25000"]


@pytest.mark.parametrize("mode", ["readonly", "standard"])
async def test_the_tools_run_unasked_unless_a_rule_names_them(rig, ana, mode):
    result = await rig.run(
        calls(call("create_scratchpad", text="note"), call("delete_scratchpad", id="good")),
        calls(call("list_scratchpads")),
        "Done.",
        config={"policy": {"deny": ["list_scratchpads"]}},
        request={"agent": "ana", "mode": mode},
    )
    assert (result.status, [denial.tool for denial in result.denials]) == ("completed", ["list_scratchpads"])
    assert sorted(path.read_text() for path in (ana / "scratchpad").iterdir()) == ["--force", "note"]


@pytest.mark.parametrize("api", APIS)
async def test_a_command_runs_in_every_dialect(rig, ana, api):
    reply = say(macro("good"), stdin=macro("evil"), env={"NO_COLOR": "1"})
    result = await rig.run(reply, "Done.", request={"agent": "ana", "model": MODELS[api]})
    assert result.status == "completed"
    assert rig.stored("tool.finished")[0].result.text == "<STDOUT>hello\n--force</STDOUT>"


async def test_a_macro_cannot_carry_a_denied_argument_past_the_gate_or_a_person(rig, ana):
    config = {"policy": {"deny": ["run_command(say --force *)"], "approver": "park"}}
    async with rig.open(say(macro("evil")), "Done.", config=config) as agent:
        turn_id = await agent.start(agent="ana")
        assert (await agent.service.wait(turn_id)).status == "parked"
        await agent.decide_all("allow")
        assert (await agent.until_stored("tool.finished")).result.text.startswith("Not run: with its macros")
        await agent.until_stored("turn.ended")
