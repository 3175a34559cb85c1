"""Whole turns whose approver is the judge. The judge has an endpoint of its own."""

import pytest

from agentd.testing import ScriptedServer
from tests.judge.support import APPROVED, REJECTED, shown
from tests.support.scripts import KEY, MODELS, call, calls, merged, write

JUDGED = {"mode": "auto-with-judge"}


@pytest.fixture
def judge():
    with ScriptedServer([], api_key=KEY) as server:
        yield server
    assert server.violations == []


def config_with(judge, **settings):
    provider = {"api": "openai-chat", "base_url": judge.base_url("openai-chat"), "api_key_env": "TEST_KEY"}
    return {"providers": {"own": provider}, "judge": {"model": "own/small", **settings}}


async def test_it_sees_the_users_words_and_the_action_and_nothing_else(rig, judge):
    (rig.cwd / "notes.txt").write_text("TOOL-OUTPUT")
    content = "A line of the file.\n" * 1000
    replies = [
        "EARLIER-ANSWER",
        "EARLIER-ANSWER",
        calls(call("read_file", path="notes.txt"), text="AGENT-PROSE"),
        calls(write("out.txt", content), text="AGENT-PROSE", reasoning="AGENT-REASONING"),
        "Done.",
    ]
    judge.add(APPROVED)
    prompts = ["The first wish.", "A wish in between.", "The latest wish."]
    async with rig.open(*replies, config=config_with(judge)) as agent:
        for prompt in prompts:
            result = await agent.run(prompt, **JUDGED)
    assert (result.status, (rig.cwd / "out.txt").read_text()) == ("completed", content)
    [request] = judge.requests
    assert (shown(request, "first_request"), shown(request, "latest_request")) == (prompts[0], prompts[2])
    assert shown(request, "action")["arguments"] == {"path": "out.txt", "content": content}
    assert shown(request, "context")["paths"] == [str(rig.cwd / "out.txt")]
    session = rig.server.requests[-1]
    reminders = [text for text in session.user_texts if text not in prompts]
    assert reminders
    sent = request.system + request.user_texts[0]
    for unseen in ("TOOL-OUTPUT", "AGENT-", "EARLIER-ANSWER", prompts[1], session.system, *reminders):
        assert unseen not in sent
    assert (request.tools, request.tool_results, request.steps) == ([], [], 0)


async def test_with_no_model_of_its_own_it_uses_the_sessions(rig):
    request = {"mode": "standard", "approver": "judge", "model": MODELS["anthropic"]}
    result = await rig.run(calls(write("out.txt")), APPROVED, "Done.", request=request)
    assert (result.status, result.steps, (rig.cwd / "out.txt").exists()) == ("completed", 2, True)
    assert [(each.api, bool(each.tools)) for each in rig.server.requests] == [
        ("anthropic", True),
        ("anthropic", False),
        ("anthropic", True),
    ]


@pytest.mark.parametrize("reply", [APPROVED, "Hm."])
async def test_its_cost_counts_toward_the_turn_and_its_limit(rig, judge, reply):
    price = {"input_price": 1, "output_price": 1}
    config = merged(config_with(judge), {"models": {"own/small": price, MODELS["openai-chat"]: price}})
    judge.add({"text": reply, "usage": {"input_tokens": 900_000, "output_tokens": 100_000}})
    step = calls(write("out.txt"), usage={"input_tokens": 1000})
    result = await rig.run(step, "Done.", config=config, request={**JUDGED, "limits": {"max_cost": 0.5}})
    assert (result.status, len(rig.server.requests)) == ("limit", 1)
    assert (result.usage.input_tokens, result.usage.cost_usd) == (901_000, 1.001)


@pytest.mark.parametrize(
    ("reply", "settings", "code", "ran"),
    [
        ("Hm.", {}, 3, False),
        ({"text": APPROVED, "hold": True}, {"timeout": 0.2}, 3, False),
        ("Hm.", {"on_error": "allow"}, 0, True),
        (APPROVED, {"on_error": "allow", "max_action_chars": 200}, 3, False),
        ({"fault": "overflow"}, {"on_error": "allow"}, 3, False),
    ],
)
def test_without_a_decision_on_error_applies_unless_the_action_is_too_long(
    site, judge, reply, settings, code, ran
):
    site.configure(**config_with(judge, **settings))
    site.server.add(calls(write("out.txt", "x" * 200)), "Done.")
    judge.add(reply)
    run = site.agentd("run", "--mode", "auto-with-judge", "--output", "json", "Go.")
    assert (run.returncode, (site.cwd / "out.txt").exists()) == (code, ran)
    assert run.result["status"] == ("completed" if ran else "blocked")


def test_a_rejection_is_listed_and_the_turn_goes_on(site, judge, route):
    site.configure(**config_with(judge, on_error="allow"))
    site.server.add(calls(write("out.txt")), {"expect": "Nobody asked for it.", "text": "Understood."})
    judge.add(REJECTED)
    if route == "daemon":
        site.serve()
    run = site.agentd("run", "--mode", "auto-with-judge", "--output", "json", "Go.")
    assert (run.returncode, run.result["text"], (site.cwd / "out.txt").exists()) == (0, "Understood.", False)
    [denial] = run.result["denials"]
    assert denial["tool"] == "write_file"
    assert "Nobody asked for it." in denial["reason"]
