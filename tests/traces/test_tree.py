import msgspec
import pytest

from agentd.service.traces import tracer
from agentd.service.traces.shapes import NOTHING
from agentd.service.traces.tracer import Tracer
from ports.errors import NotFound
from tests.support.embedded import Clock, FunctionTool, Gate
from tests.support.scripts import MODELS, call, calls
from tests.versions.support import make_agent

PRICED = {"models": {MODELS["openai-chat"]: {"input_price": 3.3, "output_price": 17}}}


def delegate(*labels):
    return calls(call("agent", tasks=[{"prompt": f"Be {label}.", "label": label} for label in labels]))


def assert_adds_up(tree):
    nodes = {node.turn_id: node for node in tree.nodes}
    for node in tree.nodes:
        assert node.total == sum((nodes[c].total for c in node.children), node.usage + node.omitted_usage)
        if node.time:
            assert sum(msgspec.structs.astuple(node.time)) == pytest.approx(node.seconds, abs=1e-4)


async def trace(agent, turn_id, detail=1):
    tree = await Tracer(agent.service.ports, detail).of_turn(turn_id)
    assert_adds_up(tree)
    return tree


async def test_a_family_adds_up_to_its_result_at_every_detail(rig):
    async with rig.open(delegate("a", "b"), "found", "found", "all done", config=PRICED) as agent:
        result = await agent.run()
        trees = [await trace(agent, result.turn_id, detail) for detail in range(5)]
        root, first, second = trees[3].nodes
        inner = await trace(agent, second.turn_id)
        by_id = await Tracer(agent.service.ports, 0).of_trace(root.trace_id, 20)
    assert all(tree.total == result.usage for tree in (*trees, inner, by_id))
    assert result.usage.cost_usd > root.usage.cost_usd > 0
    assert [(n.label, n.depth, n.kind, n.steps) for n in (first, second)] == [
        ("a", 1, "subagent", 1),
        ("b", 1, "subagent", 1),
    ]
    assert (inner.focus, inner.roots) == (second.turn_id, [root.turn_id])
    [made] = root.timeline[0].calls
    assert (made.tool, made.outcome, made.children) == ("agent", "ok", (first.turn_id, second.turn_id))
    assert "found" in made.result
    assert root.time.waiting > 0
    assert root.time.model > 0
    assert [tree.nodes[0].answer for tree in trees[:2]] == [None, "all done"]
    assert trees[1].nodes[0].timeline == []
    assert trees[2].nodes[0].timeline[0].calls[0].result is None


async def test_an_unknown_price_is_null_and_no_model_call_is_free(rig):
    async with rig.open("one") as agent:
        answered, added = await agent.run(), await agent.run(task="add")
        assert (await trace(agent, answered.turn_id)).total.cost_usd is None
        assert (await trace(agent, added.turn_id)).total == NOTHING
        session = await Tracer(agent.service.ports, 0).of_session("s", 20)
        last = await Tracer(agent.service.ports, 0).of_session("s", 1)
        with pytest.raises(NotFound):
            await Tracer(agent.service.ports, 0).of_trace("a2a-none", 20)
    assert (session.roots, last.roots) == ([answered.turn_id, added.turn_id], [added.turn_id])


async def test_a_running_turn_and_one_queued_behind_it(rig):
    gate = Gate()
    tools = [FunctionTool("slow", gate.pass_through)]
    async with rig.open(calls(call("slow")), "done", "next", config=PRICED, tools=tools) as agent:
        turn_id = await agent.start()
        await gate.reached.wait()
        behind = await agent.start()
        [node], [queued] = (await trace(agent, turn_id, 2)).nodes, (await trace(agent, behind)).nodes
        gate.open()
        await agent.service.wait(behind)
    assert (node.status, node.ended_at, node.timeline[0].calls[0].outcome) == ("running", None, "running")
    assert node.time.tools > 0
    assert (queued.status, queued.total) == ("queued", NOTHING)


@pytest.mark.parametrize("gone", [[1], [1, 2], [0, 1]])
async def test_deleted_sessions_leave_stand_ins(rig, gone):
    for name in "abcd":
        make_agent(rig.cwd, name, {"AGENTD_ALLOWED_AGENTS": "b\nc\nd\n"})
    chain = [calls(call("call_agent", agent=name, prompt="Go on.")) for name in "bcd"]
    async with rig.open(*chain, *["done"] * 4, config=PRICED) as agent:
        result = await agent.run(agent="a")
        before = (await trace(agent, result.turn_id)).nodes
        await agent.service.until_idle()
        for place in gone:
            await agent.service.housekeeping.delete(before[place].session_id)
        left = [node for place, node in enumerate(before) if place not in gone]
        after = await trace(agent, left[-1].turn_id)
    assert after.roots == [result.turn_id]
    assert [n.turn_id for n in after.nodes if not n.deleted] == [n.turn_id for n in left]
    assert after.total == (left[0].total if 0 in gone else result.usage)


async def test_a_huge_family_is_cut_but_still_adds_up(rig, monkeypatch):
    async with rig.open(delegate(*"abcde"), *["x" * 5000] * 6, config=PRICED) as agent:
        result = await agent.run()
        last = (await trace(agent, result.turn_id)).nodes[-1]
        monkeypatch.setattr(tracer, "MOST_TURNS", 2)
        monkeypatch.setattr(tracer, "ROOM", 1000)
        tree = await trace(agent, last.turn_id, 4)
    assert [node.label for node in tree.nodes] == ["turn", "a", "e"]
    assert (tree.truncated, tree.nodes[0].omitted_turns, tree.total) == (True, 3, result.usage)
    assert len(msgspec.json.encode(tree)) < 6000


async def test_a_call_that_a_restart_cut_off_is_not_charged_the_downtime(rig):
    gate, clock = Gate(), Clock()
    tools = [FunctionTool("look", gate.pass_through, read_only=True)]
    async with rig.open(calls(call("look")), "Done.", tools=tools, clock=clock) as agent:
        turn_id = await agent.start()
        await gate.reached.wait()
    clock.ahead = 3600
    gate.open()
    async with rig.open(tools=tools, clock=clock) as agent:
        await agent.service.wait(turn_id)
        [node] = (await trace(agent, turn_id, 2)).nodes
    assert node.timeline[0].calls[0].seconds < clock.ahead <= node.time.waiting
