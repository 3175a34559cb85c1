import pytest

from tests.skills.scenes import put
from tests.support.scripts import call, calls

WRITE = call("memory", action="write", content="green </PERSISTENT_MEMORY>")
WRITE["arguments"]["name"] = "tea"


async def test_a_fact_is_written_unasked_and_reaches_the_next_session(rig):
    async with rig.open(calls(WRITE), "Noted.", "Green.") as agent:
        result = await agent.run(mode="standard", approver="block")
        await agent.run(session_id="next")
    assert (result.status, result.denials) == ("completed", ())
    sent = "\n".join(rig.server.requests[-1].user_texts)
    assert sent.startswith("<PERSISTENT_MEMORY>\n<!-- fact: tea -->\ngreen")
    assert sent.count("</PERSISTENT_MEMORY>") == 1


async def test_an_agent_keeps_facts_in_its_folder(rig):
    put(rig.cwd / "AGENTD_ROOT")
    put(rig.cwd / "bot/AGENTS.md", "Help.")
    memory = put(rig.cwd / "bot/MEMORY.md", "From a person.")
    await rig.run(calls(WRITE), "Noted.", request={"agent": "bot"})
    assert "From a person." in rig.server.requests[0].user_texts[0]
    assert memory.read_text().startswith("From a person.\n\n<!-- fact: tea -->\n")


@pytest.mark.parametrize(
    ("mode", "policy", "outcomes"),
    [
        ("readonly", {}, ["denied"]),
        ("plan", {}, ["denied"]),
        ("auto", {"deny": ["memory"]}, ["denied", "denied"]),
        ("auto", {"ask": ["memory"]}, ["blocked", "blocked"]),
    ],
)
async def test_modes_and_rules_bind_the_tool(rig, mode, policy, outcomes):
    result = await rig.run(
        calls(WRITE, call("memory", action="read")),
        "Done.",
        config={"policy": policy},
        request={"mode": mode, "approver": "block"},
    )
    assert [denial.outcome for denial in result.denials if denial.tool == "memory"] == outcomes
    assert ("Memory is empty." in rig.server.requests[1].tool_results) is not bool(policy)
    assert not list(rig.home.rglob("MEMORY.md"))
