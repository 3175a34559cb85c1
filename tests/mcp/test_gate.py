import json

import pytest

from agentd.api import UsageError
from ports.mcp import is_mcp_name, names_tool
from tests.mcp.support import DONE, offered, on_demand, search, texts, tool, use, warnings
from tests.support.scripts import APIS, MODELS, calls

STANDARD = {"mode": "standard", "approver": "block"}
ON_DEMAND = {"max_listed_tokens": 0}


@pytest.mark.parametrize(
    ("name", "covers"),
    [
        *((name, True) for name in ("mcp__git__a.b", "mcp__git__a*", "mcp__git__*", "mcp__git", "mcp__*")),
        *((name, False) for name in ("mcp__gi", "mcp__git__a", "mcp__github__*", "mcp__git__b*")),
    ],
)
def test_what_a_name_covers(name, covers):
    assert is_mcp_name(name)
    assert names_tool(name, "mcp__git__a.b") == covers
    assert not names_tool(name, "mcp_search")


@pytest.mark.parametrize(
    "rule", ["mcp__", "mcp__gi*", "mcp__git__", "mcp__*__a", "mcp__git__a(x)", "mcp_call"]
)
async def test_a_rule_that_could_never_match_is_refused(rig, rule):
    with pytest.raises(UsageError, match="policy rule"):
        await rig.run(config={"policy": {"deny": [rule]}})


@pytest.mark.parametrize("loaded", [False, True])
async def test_rules_decide_on_the_real_tool(rig, fake, loaded):
    names = ["docs.find", "drop", "other"]
    config = fake.config(tools=list(map(tool, names)), mcp=ON_DEMAND if loaded else {})
    config["policy"] = {"allow": ["mcp__fake__d*"], "deny": ["mcp__fake__drop", "mcp__fake__dorp"]}
    script = [on_demand(f"mcp__fake__{name}") if loaded else use(name) for name in names]
    result = await rig.run(*script, DONE, config=config, request=STANDARD)
    assert fake.called == ["docs.find"]
    assert [denial.outcome for denial in result.denials] == ["denied", "blocked"]
    assert "names mcp__fake__dorp, which matches no tool; did you mean" in warnings(rig.events)


@pytest.mark.parametrize("believed", [False, True])
async def test_read_only_hints_need_the_operator(rig, fake, believed):
    tools = [tool("look", annotations={"readOnlyHint": True}), tool("act")]
    config = fake.config(tools=tools, settings={"trust_read_only_hints": believed})
    await rig.run(use("look"), use("act"), DONE, config=config, request={"mode": "readonly"})
    assert fake.called == (["look"] if believed else [])


@pytest.mark.parametrize("name", ["mcp__fake__echo", "mcp__fake"])
async def test_a_hook_sees_the_real_call_however_it_is_made(rig, fake, name):
    guard = {"name": "guard", "point": "pre_tool", "tools": [name], "command": "cat >> seen; exit 1"}
    twice = calls({"name": "mcp_call", "arguments": {"name": "mcp__fake__echo", "arguments": '{"a": 1}'}})
    script = on_demand("mcp__fake__echo", a=1), twice, use("echo", a=1), search(), DONE
    await rig.run(*script, config=fake.config(mcp=ON_DEMAND) | {"hooks": [guard]})
    seen = [json.loads(line) for line in (rig.cwd / "seen").read_text().splitlines()]
    assert [(one["tool"], one["arguments"]) for one in seen] == [("mcp__fake__echo", {"a": 1})] * 3
    assert fake.called == []


async def test_an_approval_survives_a_restart_and_names_the_real_tool(rig, fake):
    config = fake.config(mcp=ON_DEMAND)
    async with rig.open(on_demand("mcp__fake__echo", a=1), DONE, config=config) as agent:
        parked = await agent.run(mode="standard", approver="park")
    async with rig.open(config=config) as agent:
        [approval] = await agent.decide_all("allow")
        assert (await agent.service.wait(parked.turn_id)).status == "completed"
    assert "mcp__fake__echo" in approval.reason
    assert fake.called == ["echo"]


MANY = [
    *(tool(f"filler_{n}", description="Does one of many things. " * 20) for n in range(60)),
    tool("createIssue", {"properties": {"title": {"type": "string"}}}, description="Opens a ticket."),
]


@pytest.mark.parametrize("api", APIS)
async def test_a_large_set_is_loaded_without_changing_the_prefix(rig, fake, api):
    script = search("create issues"), on_demand("mcp__fake__createIssue", title="Hi"), DONE
    await rig.run(*script, config=fake.config(tools=MANY), request={"model": MODELS[api]})
    first, _, last = rig.server.requests
    assert (offered(first), first.body["tools"]) == (["mcp_call", "mcp_search"], last.body["tools"])
    found, called = map(json.loads, texts(rig.events))
    assert found["parameters"]["properties"] == {"title": {"type": "string"}}
    assert called == {"tool": "createIssue", "got": {"title": "Hi"}}


async def test_a_small_window_lowers_the_threshold_and_bounds_a_search(rig, fake):
    config = fake.config(tools=MANY[:20]) | {"models": {MODELS["openai-chat"]: {"context_window": 8000}}}
    async with rig.open(search("things"), DONE, DONE, config=config) as agent:
        await agent.run()
        await agent.run(session_id="large", model=MODELS["anthropic"])
        [found] = texts(await agent.events())
    assert [len(offered(request)) for request in rig.server.requests] == [2, 2, 20]
    assert len(found) <= 4000
    assert "Other matching tools: mcp__fake__filler_" in found


async def test_capabilities_narrow_what_is_started_shown_and_called(rig, fake):
    script = DONE, search(), on_demand("mcp__fake__env"), use("env"), on_demand("echo"), DONE
    async with rig.open(*script, config=fake.config(mcp=ON_DEMAND)) as agent:
        await agent.run(capabilities={"tools": ["read_*", "mcp__other__*"]})
        assert (fake.pids, offered(rig.server.requests[0])) == ([], [])
        await agent.run(capabilities={"tools": ["mcp__fake__echo"]})
        listed, *_, misspelt = texts(await agent.events())
    assert listed == "All tools: mcp__fake__echo"
    assert "did you mean 'mcp__fake__echo'?" in misspelt
    assert fake.called == []
