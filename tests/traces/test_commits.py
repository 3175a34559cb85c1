import json

import msgspec
import pytest

from agentd.cli.trace_drawing import draw_hops
from agentd.service.traces.commits import CommitTracer
from ports.errors import NotFound
from tests.support.scripts import call, calls
from tests.versions.support import chain_of, commit_by_hand, converse, git, make_agent, workspace


def tracer(agent, limit=20):
    return CommitTracer(agent.service.setup, str(agent.cwd), 1, limit)


async def test_a_commit_leads_to_its_turn_or_else_to_its_callers_commit(rig):
    make_agent(rig.cwd, files={"AGENTD_ALLOWED_AGENTS": "bo\n"})
    bo = make_agent(rig.cwd, "bo")
    async with rig.open(calls(call("call_agent", agent="bo", prompt="Count.")), "Seven.", "Done.") as agent:
        await workspace(agent).initialise(None, True)
        result = await converse(agent)
        known = await tracer(agent).of_commit("bo", git(bo, "rev-parse", "HEAD")[-8:])
        await agent.service.until_idle()
        await agent.service.housekeeping.delete(known.tree.nodes[1].session_id)
        walked = await tracer(agent).of_commit("bo", "HEAD")
    root, peer = known.tree.nodes
    assert (root.turn_id, known.tree.focus, peer.kind) == (result.turn_id, peer.turn_id, "peer")
    assert (chain_of(bo)["call_chain"], chain_of(bo)["trace_id"]) == (["ana", "bo"], root.trace_id)
    assert walked.tree is None
    assert [(hop.agent, hop.commit.event) for hop in walked.hops] == [
        ("bo", "assistant"),
        ("ana", "tool call (call_agent)"),
        ("ana", "user"),
        ("ana", "init"),
    ]


async def test_wackypubs_commits_are_walked_past_hops_that_lead_nowhere(rig):
    bo, lines = make_agent(rig.cwd, "bo"), ""
    chains = ("{broken", {"caller_id": "gone", "metadata": 7}, {"caller_id": "bo", "trace_id": "a2a-01"})
    for number, chain in enumerate(chains):
        if number == 2:
            chain["metadata"] = {"workspace_revision": "f" * 40}
        lines += json.dumps({"role": "user", "parts": [{"text": f"said {number} \x1b[2J"}]}) + "\n"
        text = json.dumps(chain) if number else chain
        commit_by_hand(bo, {"session.jsonl": lines}, f"user\nAGENT2AGENT: {text}")
    async with rig.open() as agent:
        walked, cut = await tracer(agent).of_trace("a2a-01"), await tracer(agent, 1).of_commit("bo", "HEAD~1")
        for revision in ("nothing", "--all", "HEAD~9"):
            with pytest.raises(NotFound):
                await tracer(agent).of_commit("bo", revision)
    assert [bool(hop.note) for hop in walked.hops] == [True, True, False]
    assert (walked.truncated, cut.truncated, len(cut.hops)) == (False, True, 1)
    drawn = draw_hops(msgspec.to_builtins(walked), 1, 80)
    assert [line for line in drawn if "said" in line] == [f"│  user: said {n} \\x1b[2J" for n in (2, 1, 0)]
