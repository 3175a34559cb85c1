import dataclasses
from types import SimpleNamespace

import anyio
import pytest

from agentd.api import Action
from ports.sandbox import SandboxStatus
from tests.support.embedded import FunctionTool, Gate, with_leases
from tests.support.scripts import APIS, MODELS, bash, call, calls, write


async def test_reads_overlap_and_results_keep_call_order(rig):
    second_done = anyio.Event()

    async def look(id):
        if id == "first":
            await second_done.wait()
        second_done.set()
        return id

    batch = calls(call("look", id="first"), call("look", id="second"))
    await rig.run(batch, "Done.", tools=[FunctionTool("look", look, read_only=True)])
    assert [event.result.text for event in rig.stored("tool.finished")] == ["second", "first"]
    assert rig.server.requests[1].tool_results == ["first", "second"]


async def test_any_other_call_is_a_barrier(rig):
    order = []

    async def note(id):
        order.append(f"+{id}")
        await anyio.wait_all_tasks_blocked()
        order.append(f"-{id}")

    tools = [FunctionTool("look", note, read_only=True), FunctionTool("change", note)]
    batch = [call("look", id="a"), call("change", id="b"), call("change", id="c"), call("look", id="d")]
    await rig.run(calls(*batch), "Done.", tools=tools)
    assert order == ["+a", "-a", "+b", "-b", "+c", "-c", "+d", "-d"]


async def test_verdicts_intent_and_earlier_results_are_on_disk_before_an_effect(rig):
    gate = Gate()
    batch = calls(write("a"), call("slow"), write("b"))
    async with rig.open(batch, tools=[FunctionTool("slow", gate.pass_through)]) as agent:
        await agent.start()
        await gate.reached.wait()
        stored = [event.type for event in await agent.events() if event.type.startswith("tool.")]
    assert stored == ["tool.decided"] * 3 + ["tool.started", "tool.finished", "tool.started"]


class FileReader(FunctionTool):
    async def plan(self, arguments, workspace):
        return Action(self.spec.name, read_only=True, reads=(workspace.root,))


async def test_a_read_that_ends_during_a_commit_is_stored_while_its_neighbour_goes_on(rig):
    committing, never, started = anyio.Event(), anyio.Event(), []

    async def look(id):
        await (committing if id == "quick" else never).wait()
        return id

    async def append(lease, records, consumed=()):
        started.extend(record for record in records if record.event.type == "tool.started")
        if len(started) == 2:
            committing.set()
            await anyio.wait_all_tasks_blocked()
        await lease.append(records, consumed)

    def rewire(ports):
        return with_leases(ports, append=append)

    batch = calls(call("look", id="quick"), call("look", id="slow"))
    async with rig.open(batch, tools=[FileReader("look", look, read_only=True)], rewire=rewire) as agent:
        await agent.start()
        assert (await agent.until_stored("tool.finished")).result.text == "quick"


@pytest.mark.parametrize("api", APIS)
async def test_every_call_is_answered_whatever_became_of_it(rig, api):
    async def broken():
        raise RuntimeError("bug \udc80")

    (rig.cwd / "notes").write_text("milk")
    batch = [
        call("read_file", path="notes"),
        write("a"),
        call("read_flie"),
        call("read_file"),
        call("broken"),
    ]
    request = {"model": MODELS[api], "mode": "standard"}
    tools = [FunctionTool("broken", broken, read_only=True)]
    result = await rig.run(calls(*batch), "I could not write.", request=request, tools=tools)
    read, blocked, unknown, invalid, crashed = rig.server.requests[1].tool_results
    assert "milk" in read
    assert "needs approval" in blocked
    assert "did you mean 'read_file'" in unknown
    assert "path" in invalid
    assert "RuntimeError" in crashed
    assert (result.status, result.text) == ("blocked", "I could not write.")
    assert [(denial.tool, denial.outcome) for denial in result.denials] == [("write_file", "blocked")]
    assert not (rig.cwd / "a").exists()


@pytest.mark.parametrize("api", APIS)
async def test_call_ids_that_a_provider_repeats_stay_apart(rig, api):
    script = [calls(write(name) | {"id": "call_0"}) for name in "abc"]
    assert (await rig.run(*script, "Done.", request={"model": MODELS[api]})).status == "completed"
    assert len({event.call_id for event in rig.stored("tool.started")}) == 3


async def test_readonly_keeps_the_tool_list_and_refuses_at_execution(rig):
    result = await rig.run(
        calls(write("a"), call("bash", command="touch b")), "Could not.", request={"mode": "readonly"}
    )
    assert "write_file" in rig.server.requests[0].tools
    assert (result.status, [denial.by for denial in result.denials]) == ("completed", ["mode:readonly"] * 2)
    assert list(rig.cwd.iterdir()) == []


async def test_without_tools_none_is_offered_and_none_runs(rig):
    await rig.run(calls(write("a")), "Done.", request={"tools": False})
    assert (rig.server.requests[0].tools, list(rig.cwd.iterdir())) == ([], [])


@pytest.mark.parametrize("target", ["../outside", "secret"])
async def test_a_symlink_made_earlier_in_the_batch_cannot_redirect_a_call(rig, target):
    victim = rig.cwd / target
    victim.write_text("hunter2")
    batch = [call("bash", command=f"ln -s {target} link"), call("read_file", path="link"), write("link")]
    await rig.run(calls(*batch), "Done.", config={"policy": {"deny": ["read_file(secret)"]}})
    assert victim.read_text() == "hunter2"
    assert b"hunter2" not in rig.server.requests[1].raw


async def test_a_search_shows_nothing_of_a_denied_file(rig):
    for name in (".env", "public"):
        (rig.cwd / name).write_text(f"TOKEN in {name}\n")
    await rig.run(
        calls(call("grep", pattern="TOKEN")), "Done.", config={"policy": {"deny": ["read_file(**/.env)"]}}
    )
    assert rig.server.requests[1].tool_results == ["public:1:TOKEN in public"]


async def test_with_no_sandbox_commands_are_blocked_with_the_fix(rig):
    async def status():
        return SandboxStatus("none", "Install bubblewrap.")

    def rewire(ports):
        return dataclasses.replace(ports, sandbox=SimpleNamespace(status=status))

    result = await rig.run(bash("touch a"), "Could not.", rewire=rewire)
    assert (result.status, result.error.message) == ("blocked", "bash: Install bubblewrap.")


async def test_commands_get_granted_variables_only_and_the_values_are_not_kept(rig):
    env = {"TOKEN": "granted-value-4711"}
    await rig.run(bash('echo "${#TOKEN} [$TEST_KEY]"'), "Done.", request={"env": env})
    assert rig.server.requests[1].tool_results[0].strip() == "18 []"
    assert not [
        path for path in rig.home.rglob("*") if path.is_file() and b"granted-value" in path.read_bytes()
    ]
