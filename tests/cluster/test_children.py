"""Subagents and peers on workers of different hosts, each with one slot."""

import pytest

from agentd.api import Extensions
from tests.children.support import STEP_COST, ask, children, fan_out, results, scripts, task, workspace
from tests.cluster.members import members_of
from tests.support.embedded import FunctionTool, Gate
from tests.support.scripts import bash, call, calls, write
from tests.support.waiting import eventually, is_running, written
from tests.worktrees.conftest import Repository

pytestmark = pytest.mark.cluster

ONE_SLOT = {"limits": {"max_concurrent_turns": 1}}


async def test_a_fan_out_spreads_adds_up_and_is_approved_or_cancelled_at_any_door(cluster):
    config = scripts(
        cluster.folder,
        main=[
            fan_out(task("meets"), task("meets"), task("asks", write=True)),
            "Done.",
            fan_out(*[task("sleeps", write=True)] * 2),
        ],
        meets=[calls(call("meet")), "Met."],
        asks=[calls(write("approved.txt")), "Wrote."],
        sleeps=[bash("echo $$ > $(mktemp -p . XXXX.pid); exec sleep 600")],
    )
    cluster.configure(**config, **ONE_SLOT)
    gates = {"x": Gate(), "y": Gate()}
    tools = {
        host: Extensions(tools=[FunctionTool("meet", gate.pass_through, read_only=True)])
        for host, gate in gates.items()
    }
    async with members_of(cluster) as members:
        a, b = await members.door("a"), await members.door("b")
        for host in gates:
            await members.worker(host, tools[host])

        turn = await a.start(mode="standard", approver="park")
        for gate in gates.values():
            await gate.reached.wait()
        for gate in gates.values():
            gate.open()
        await eventually(b.service.approvals)
        await b.decide_all("allow")

        async def ended():
            return (info := await a.service.turn(turn)).has_ended and info.result

        result = await eventually(ended)
        assert (result.status, result.usage.cost_usd) == ("completed", pytest.approx(8 * STEP_COST))
        assert (cluster.cwd / "approved.txt").exists()

        turn = await a.start()
        await eventually(lambda: len([*filter(written, cluster.cwd.glob("*.pid"))]) == 2)
        await b.service.cancel(turn)
        assert (await a.service.wait(turn)).status == "cancelled"
        assert [kin.turn.status for kin in await children(a, turn)] == ["cancelled"] * 2
        assert not any(is_running(written(path)) for path in cluster.cwd.glob("*.pid"))


async def test_peers_call_each_other_on_one_slot(cluster):
    workspace(cluster.cwd, ana="ben", ben="cem", cem=None)
    cluster.configure(**ONE_SLOT)
    cluster.server.add(ask("ben"), ask("cem"), {"text": "Cem."}, {"text": "Ben."}, {"text": "Ana."})
    async with members_of(cluster) as members:
        a = await members.door("a")
        await members.worker("x")
        assert (await a.run(agent="ana", session_id=None)).text == "Ana."
    assert "Cem." in (cluster.cwd / "cem/session.jsonl").read_text()


async def test_a_worktree_is_concluded_on_its_host(cluster):
    repo = Repository(cluster.cwd)
    repo.git("init", "-qb", "main")
    repo.commit({"a.txt": "one\n"})
    delegate, gate = calls(call("agent", tasks=[{"prompt": "Do.", "worktree": True}])), Gate()
    cluster.configure(**ONE_SLOT)
    cluster.server.add(delegate, calls(write("whole.txt"), call("meet")), {"text": "Did."}, {"text": "Done."})
    cluster.server.add(delegate, calls(write("half.txt")), bash("sleep 600"))
    async with members_of(cluster) as members:
        a = await members.door("a")
        first = await members.worker("x", Extensions(tools=[FunctionTool("meet", gate.pass_through)]))
        turn = await a.start()
        await gate.reached.wait()
        other = await members.worker("y")
        # As when that one has passed on a child's news, and so is offered the session first.
        cluster.sql("UPDATE sessions SET worker = %s WHERE id = 's'", process_of(other))
        gate.open()
        await a.service.wait(turn)
        [whole] = repo.branches
        assert f"git merge {whole}" in (await results(a))[0].text
        await members.stop(other)

        turn = await a.start()
        await eventually(lambda: len(cluster.server.requests) == 7)
        await a.service.cancel(turn)
        assert (await a.service.wait(turn)).status == "cancelled"
        [half] = await eventually(lambda: set(repo.branches) - {whole})
        assert repo.git("diff", "--name-only", "main", half) == "half.txt"
        told = (await results(a))[1].text
        assert f"{first.home}/worktrees" in told
        assert f"on host x. If it changed anything, a worker there puts that on the branch {half}" in told


def process_of(worker):
    return int(worker.service._scheduler._membership.name, 16)
