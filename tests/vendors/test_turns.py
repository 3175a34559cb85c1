"""Turns on a CLI, with lent tools."""

import pytest

from ports.errors import Conflict, UsageError
from tests.children.support import results, workspace
from tests.support.scripts import MODELS, bash
from tests.support.waiting import eventually, is_running
from tests.vendors.support import INIT, Fake, answers, lent

WAITS = lent("bash", command="touch begun; until [ -e go ]; do sleep 0.01; done")


@pytest.fixture
def fake(rig):
    return Fake(rig)


async def test_lent_calls_pass_the_gate_in_one_process(fake, rig):
    acts = (["say", "Looking."], lent("bash", command="echo $((6 * 7))"), lent("bash", command="rm -r ."))
    result = await fake.run(answers("Done.", *acts), more={"policy": {"deny": ["bash(rm *)"]}})
    assert (result.status, result.text, result.steps, result.usage.input_tokens) == (
        "completed",
        "Done.",
        3,
        100,
    )
    assert fake.results[0] == "42"
    assert fake.results[1].startswith("Denied")
    assert [result["isError"] for result in fake.logged("result")] == [False, True]
    assert rig.stored("model.replied")[0].message.text == "Looking."
    [pid] = fake.logged("start")
    assert not is_running(pid)
    assert str(rig.cwd) in fake.logged("system")[0]
    assert fake.logged("cwd") != [str(rig.cwd)]


async def test_a_call_that_nobody_can_approve_blocks_the_turn(fake, rig):
    result = await fake.run(
        answers("Done.", lent("write_file", path="a", content="")), request={"mode": "standard"}
    )
    assert result.status == "blocked"
    assert not (rig.cwd / "a").exists()


async def test_the_channel_needs_its_secret_and_only_asks(fake, rig):
    call = {"name": "bash", "arguments": {"command": "touch made"}}
    requests = (
        ["tools/call", call, "Bearer guess"],
        ["approval/decide", {}],
        ["tools/call", {"name": "native_bash"}],
    )
    await fake.run(answers("Done.", *(["post", *one] for one in requests), ["post", "tools/list", {}]))
    refused, unknown, stand_in, listed = fake.logged("response")
    assert (refused, unknown["error"]["code"], stand_in["error"]["code"]) == (403, -32601, -32602)
    names = [tool["name"] for tool in listed["result"]["tools"]]
    assert "ask_user" in names
    assert not [name for name in names if name.startswith("native_")]
    assert not (rig.cwd / "made").exists()


async def test_the_next_turn_resumes_and_is_told_only_what_is_new(fake):
    spent = [
        [INIT, ["end", text, {"total_cost_usd": cost}]] for text, cost in (("One.", 0.25), ("Two.", 0.75))
    ]
    async with fake.open(*spent) as agent:
        await agent.run("First.")
        assert (await agent.run("Second.")).usage.cost_usd == 0.5
        assert fake.logged("prompt")[1] == "Second."
        assert f"vendor-{fake.logged('start')[0]}" in fake.logged("args")[1]
        await agent.service.housekeeping.delete("s")
    assert list(fake.rig.home.glob("vendors/*")) == []


async def test_another_models_turn_is_retold(fake, rig):
    rig.server.add(bash("echo $((6 * 7))"), "It is that.")
    async with fake.open(answers("One."), answers("Three.")) as agent:
        await agent.run("First.")
        await agent.run("Second.", model=MODELS["anthropic"])
        await agent.run("Third.")
    prompt = fake.logged("prompt")[1]
    assert all(part in prompt for part in ("<user>Second.</user>", "<result>42</result>", "It is that."))
    assert prompt.endswith("Third.")
    assert "First." not in prompt
    assert "One." not in prompt


@pytest.mark.parametrize(
    "loss",
    [["die", "No conversation found"], ["frame", {"type": "system", "subtype": "init", "session_id": "new"}]],
)
async def test_a_lost_session_is_retold_in_a_new_one(fake, loss):
    async with fake.open(answers("One."), [loss], answers("Two.")) as agent:
        await agent.run("First.")
        assert (await agent.run("Second.")).text == "Two."
    assert "--resume" not in fake.logged("args")[2]
    assert "<assistant>One.</assistant>" in fake.logged("prompt")[2]


async def test_a_parked_question_ends_the_process_and_the_answer_resumes_it(fake):
    async with fake.open([INIT, lent("ask_user", question="Which?")], answers("Blue it is.")) as agent:
        turn = await agent.start(approver="park")
        assert (await agent.service.wait(turn)).status == "parked"
        await eventually(lambda: not is_running(fake.logged("start")[0]))
        await agent.decide_all("allow", "Blue")
        await agent.until_stored("turn.ended")
        assert (await agent.service.wait(turn)).text == "Blue it is."
    assert "The user answered: Blue" in fake.logged("prompt")[1]
    assert "--resume" in fake.logged("args")[1]


async def test_call_agent_is_lent_to_an_agent_that_may_call_and_its_answer_resumes_the_cli(fake, rig):
    """Both agents run on the CLI, and so both try the call."""
    workspace(rig.cwd, ana="bo", bo=None)
    ask = ["post", "tools/call", {"name": "call_agent", "arguments": {"agent": "bo", "prompt": "Help."}}]
    async with fake.open(answers("From bo.", ask), answers("Done.")) as agent:
        result = await agent.run(agent="ana", session_id=None)
        [report] = await results(agent, result.session_id)
    assert (result.status, result.text, report.text) == ("completed", "Done.", "## bo: completed\nFrom bo.")
    assert any(report.text in prompt for prompt in fake.logged("prompt"))
    assert [response["error"]["code"] for response in fake.logged("response")] == [-32602]


async def test_a_cancel_leaves_no_process(fake):
    async with fake.open([INIT, ["say", "So far"], ["hang"]]) as agent:
        turn = await agent.start()
        [child] = await eventually(lambda: fake.logged("child"))
        await agent.service.cancel(turn)
        assert (await agent.service.wait(turn)).status == "cancelled"
        assert not any(map(is_running, (child, *fake.logged("start"))))


async def test_a_suspended_turn_resumes_its_session_and_repeats_no_call(fake, rig):
    starts = ([INIT, lent("bash", command="echo once >> begun; sleep 600")], answers("Back."))
    async with fake.open(*starts) as agent:
        turn = await agent.start()
        await eventually((rig.cwd / "begun").exists)
    assert not is_running(fake.logged("start")[0])
    async with fake.open(*starts) as agent:
        assert (await agent.service.wait(turn)).text == "Back."
    assert "outcome unknown" in fake.logged("prompt")[1]
    assert (rig.cwd / "begun").read_text() == "once\n"


@pytest.mark.parametrize(
    ("cli", "starts", "where"),
    [
        ("claude-code", [answers("Steered.", WAITS, ["hear"])], "heard"),
        ("claude-code", [answers("Steered.", WAITS, ["end", "Too soon."], ["hear"])], "heard"),
        ("claude-code", [answers("Too soon.", WAITS), answers("Steered.")], "prompt"),
        ("gemini-cli", [answers("Too soon.", WAITS), answers("Steered.")], "prompt"),
    ],
)
async def test_a_steer_goes_in_mid_run_or_waits_for_the_answer(fake, rig, cli, starts, where):
    async with fake.open(*starts, cli=cli) as agent:
        turn = await agent.start()
        await eventually((rig.cwd / "begun").exists)
        await agent.start("Turn left.", delivery="steer")
        (rig.cwd / "go").touch()
        assert (await agent.service.wait(turn)).text == "Steered."
    assert fake.logged(where)[-1] == "Turn left."
    assert len(fake.logged("start")) == len(starts)


async def test_a_401_is_not_waited_out(fake):
    retry = {"type": "system", "subtype": "api_retry", "error_status": 401, "error": "authentication_failed"}
    result = await fake.run([INIT, ["frame", retry], ["hang"]])
    assert (result.status, result.error.kind, len(fake.logged("start"))) == ("failed", "auth", 1)


async def test_a_silent_cli_is_started_again(fake, rig):
    more = {"retry": {"max_attempts": 2}}
    await fake.run([INIT, ["hang"]], idle_timeout=0.3, more=more)
    assert [(event.kind, event.next) for event in rig.stored("model.failed")] == [
        ("timeout", "retry"),
        ("timeout", "give_up"),
    ]


async def test_a_spent_account_falls_back_to_the_next_model(fake, rig):
    rig.server.add("Instead.")
    spent = [INIT, ["end", "You've hit your weekly limit", {"is_error": True}]]
    result = await fake.run(spent, more={"fallback_models": [MODELS["anthropic"]]})
    assert (result.text, rig.stored("model.failed")[0].kind) == ("Instead.", "quota")


async def test_an_exit_of_0_is_no_answer(fake):
    result = await fake.run([INIT, ["say", "Half"]], more={"retry": {"max_attempts": 1}})
    assert (result.status, result.text) == ("failed", "")


async def test_it_gets_only_its_own_keys_and_they_are_never_stored(fake, rig, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "its-own-dummy-key")
    result = await fake.run([["print", "using $ANTHROPIC_API_KEY"], ["die", "bad flag $ANTHROPIC_API_KEY"]])
    assert (result.error.kind, fake.reported("terminal")[0].text) == ("bad_request", "using [hidden]")
    assert "bad flag [hidden]" in result.error.message
    assert "its-own-dummy-key" not in repr((rig.events, fake.logged("args")))
    assert "TEST_KEY" not in fake.logged("env")[0]


@pytest.mark.parametrize("terminal", [False, True])
async def test_a_terminal_is_given_on_request(fake, terminal):
    result = await fake.run(answers("Done.", ["tty"], ["print", "\x1b[1mBanner"]), terminal=terminal)
    assert (result.text, fake.logged("tty")) == ("Done.", [terminal])
    assert [line.text for line in fake.reported("terminal")] == ["\x1b[1mBanner"]


async def test_an_identity_file_joins_the_system_prompt(fake, tmp_path, monkeypatch):
    (tmp_path / "AW_AGENTS.md").write_text("---\nagent_id: reviewer\nteam: platform\n---\nReview things.\n")
    monkeypatch.setenv("AW_AGENTS_PATH", str(tmp_path / "AW_AGENTS.md"))
    await fake.run(answers("Done."))
    assert "Review things." in fake.logged("system")[0]
    assert "platform" not in fake.logged("system")[0]


async def test_a_judge_is_a_one_off_run_that_leaves_nothing(fake, rig):
    rig.server.add(bash("touch made"), "Done.")
    config = fake.config(answers('{"decision": "approved", "reason": "Asked for."}'))
    config |= {"model": MODELS["anthropic"], "judge": {"model": "claude-code/haiku"}}
    await rig.run(config=config, request={"mode": "auto-with-judge"})
    assert (rig.cwd / "made").exists()
    assert list(rig.home.glob("vendors/*")) == []


@pytest.mark.parametrize(
    ("model", "table", "asked", "message"),
    [
        (
            "codex/m",
            {"binary": "/missing/codex"},
            {},
            "npm install -g @openai/codex, or set vendors.codex.binary",
        ),
        ("codex/m", {"binary": "./codex"}, {}, "absolute path"),
        ("codex/m", {"plugin_dirs": ["/p"]}, {}, "takes no plugin directories"),
        ("codex/--yolo", {}, {}, "is not a model name"),
        ("codex/m", {"identity": "/missing.md"}, {}, "/missing.md does not exist"),
        ("codex/m", {"modes": ["plan"]}, {}, "vendors.codex.modes allows only plan"),
        ("codex/m", {}, {"limits": {"max_cost": 1}}, "max_cost"),
        ("claude-code/m/minimal", {}, {}, "no effort 'minimal'"),
        ("codex/m/thinking", {}, {}, "no variant 'thinking'"),
        ("agy/m", {}, {}, 'tools = "native"'),
        ("agy/m", {"tools": "native"}, {"mode": "standard"}, "only in mode auto"),
        ("agy/m", {"tools": "native", "user_mcp": True}, {}, "MCP servers"),
    ],
)
async def test_what_a_cli_lacks_is_refused_at_acceptance(fake, rig, model, table, asked, message):
    config = {"vendors": {model.partition("/")[0]: {"binary": str(fake.path), **table}}}
    with pytest.raises(UsageError, match=message):
        await rig.run(config=config, request={"model": model, **asked})


async def test_an_unknown_vendor_table_is_refused(rig):
    with pytest.raises(UsageError, match="did you mean 'claude-code'"):
        await rig.run(config={"vendors": {"claude": {}}})


async def test_a_turn_is_not_charged_for_one_that_was_stopped(fake):
    priced = [[INIT, ["end", "Done.", {"total_cost_usd": cost}]] for cost in (0.5, 0.75)]
    async with fake.open([INIT, lent("bash", command="true")], *priced) as agent:
        assert (await agent.run(limits={"max_steps": 1})).status == "limit"
        assert [(await agent.run()).usage.cost_usd for _ in priced] == [None, 0.25]


async def test_gemini_says_why_a_reply_ended_and_reads_no_file_for_an_at_sign(fake):
    blocked = ["shell", """echo '{"finishReason": "SAFETY"}' >> ~/replies.jsonl"""]
    async with fake.open(answers("Half", blocked), answers("Whole."), cli="gemini-cli") as agent:
        assert (await agent.run("See @notes.txt")).error.kind == "refusal"
        assert (await agent.run()).status == "completed"
    assert "See \\@notes.txt" in fake.logged("prompt")[0]


async def test_the_inject_line_answers_for_the_model_that_has_taken_over(fake, rig):
    rig.server.add({"fault": "quota"})
    more = {"model": MODELS["anthropic"], "fallback_models": ["gemini-cli/pro"]}
    async with fake.open([INIT, ["hang"]], cli="gemini-cli", more=more) as agent:
        await agent.start()
        await eventually(lambda: fake.logged("child"))
        with pytest.raises(Conflict, match="gemini-cli/pro takes no message"):
            await agent.service.steer("s", "Turn left.", mid_run=True)
