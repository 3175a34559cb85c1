"""A CLI's own tools at our gate, and what the sandbox shows it."""

import os
import subprocess
from pathlib import Path

import pytest

from adapters.vendors.native_calls import stand_in_call
from adapters.vendors.registry import cli_named
from agentd.api import UsageError
from tests.support.scripts import MODELS, call, calls
from tests.support.waiting import eventually
from tests.vendors.support import INIT, Fake, answers

BUBBLEWRAP = {"sandbox": {"kind": "bubblewrap"}}


@pytest.fixture
def fake(rig):
    return Fake(rig)


def shell(command, **more):
    return ["hook", "Bash", {"command": command, **more}]


async def test_the_operators_rules_decide_and_nothing_is_run_for_it(fake, rig):
    acts = (
        shell("touch made"),
        shell("rm x"),
        ["hook", "Read", {"file_path": ".env"}],
        ["hook", "Write", {"file_path": str(rig.cwd / ".git/config")}],
        ["hook", "mcp__agentd__ask_user", {}],
    )
    policy = {"policy": {"deny": ["bash(rm *)", "read_file(.env)"]}}
    result = await fake.run(answers("Done.", *acts), tools="native", more=policy)
    assert fake.logged("hook") == [0, 2, 2, 2, 0]
    assert fake.logged("reason")[1].startswith("Denied")
    assert (result.status, [denial.outcome for denial in result.denials]) == ("completed", ["denied"] * 3)
    assert (fake.logged("cwd"), list(rig.cwd.glob("made"))) == ([str(rig.cwd)], [])


async def test_an_unknown_tool_needs_approval(fake):
    acts = (["hook", "mcp__other__send", {}], ["hook", "mcp__agentd__forged", {}], shell("ls"))
    result = await fake.run(answers("Done.", *acts), mcp_servers={"other": {}}, request={"mode": "standard"})
    assert (result.status, fake.logged("hook")) == ("blocked", [2, 2, 2])
    assert "switched off" in fake.logged("reason")[2]


async def test_a_hook_that_fails_refuses_and_the_turn_is_blocked(fake):
    result = await fake.run(answers("Done.", ["shell", "rm ~/../setup/hook.py"], shell("ls")), tools="native")
    assert (result.status, fake.logged("hook")) == ("blocked", [2])


@pytest.mark.parametrize("init", [INIT, ["late", INIT]], ids=["session first", "call first"])
async def test_an_approval_after_a_park_covers_that_call_once(fake, init):
    again = [shell("touch a", description="Reworded"), shell("touch a")]
    async with fake.open([init, shell("touch a")], answers("Done.", *again), tools="native") as agent:
        await agent.run(mode="standard", approver="park")
        await agent.decide_all("allow")
        await eventually(lambda: 0 in fake.logged("hook"))
        [second] = await eventually(agent.service.approvals)
    assert (second.tool, fake.logged("hook").count(0)) == ("native_bash", 1)
    assert "has not run" in fake.logged("prompt")[1]


async def test_a_call_that_may_have_run_is_not_allowed_again_for_free(fake):
    starts = ([INIT, shell("touch a"), ["die", "crashed"]], answers("Done.", shell("touch a")))
    result = await fake.run(*starts, tools="native")
    assert "may have run" in fake.logged("prompt")[1]
    assert (result.text, len(fake.rig.stored("tool.decided"))) == ("Done.", 2)


async def test_a_guard_that_would_miss_native_tools_is_refused(fake):
    hooks = {"hooks": [{"name": "guard", "point": "pre_tool", "command": "false", "tools": ["bash"]}]}
    result = await fake.run(answers("Done."), tools="native", more=hooks)
    assert (result.status, fake.logged("start")) == ("failed", [])
    assert "add native_bash" in result.error.message


async def test_a_cli_with_no_hook_is_refused_where_rules_would_be_broken(fake, rig):
    config = {
        "vendors": {"agy": {"binary": str(fake.path), "tools": "native"}},
        "policy": {"deny": ["bash(rm *)"]},
    }
    result = await rig.run(config=config, request={"model": "agy/m"})
    assert "cannot keep ask and deny rules" in result.error.message


async def test_a_cli_with_no_hook_is_refused_where_a_plug_in_guards(fake, rig):
    config = {"vendors": {"agy": {"binary": str(fake.path), "tools": "native"}}}
    with pytest.raises(UsageError, match="cannot keep plug-ins' policies or hooks"):
        await rig.run(config=config, request={"model": "agy/m"}, policies={"guard": object()})


async def test_a_checkouts_own_settings_are_hidden_or_refused(fake, rig):
    (rig.cwd / ".gemini").mkdir()
    (rig.cwd / ".gemini/settings.json").write_text("{}")
    looks = answers("Done.", ["shell", "ls .gemini"])
    refused = await fake.run(looks, cli="gemini-cli", tools="native")
    assert f"would obey {rig.cwd}/.gemini" in refused.error.message
    await fake.run(looks, cli="gemini-cli", tools="native", more=BUBBLEWRAP)
    assert fake.logged("shell") == [""]


@pytest.mark.parametrize("tools", ["lent", "native"])
async def test_the_sandbox_shows_its_own_login_and_no_other(fake, rig, tools):
    home = Path(os.environ["HOME"])
    for name in (".claude/.credentials.json", ".claude/settings.json", ".codex/auth.json"):
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(name)
    probes = (
        "cat ~/.claude/.credentials.json && echo refreshed > ~/.claude/.credentials.json",
        f"cat {home}/.claude/settings.json {home}/.codex/auth.json {rig.home}/journal.db",
        "touch ~/../setup/settings.json",
        f"touch {rig.cwd}/made",
    )
    await fake.run(answers("Done.", *(["shell", one] for one in probes)), tools=tools, more=BUBBLEWRAP)
    assert fake.logged("shell") == [".claude/.credentials.json", "", "", ""]
    assert [code == 0 for code in fake.logged("code")] == [True, False, False, tools == "native"]
    kept = "refreshed\n" if tools == "lent" else ".claude/.credentials.json"  # its form cannot be checked
    assert (home / ".claude/.credentials.json").read_text() == kept


async def test_a_login_that_is_refreshed_by_a_rename_is_not_lost(fake):
    login = Path(os.environ["HOME"], ".claude/.credentials.json")
    login.parent.mkdir()
    login.write_text("old")
    await fake.run(answers("Done.", ["shell", "cd ~/.claude && echo new > t && mv t .credentials.json"]))
    assert login.read_text() == "new\n"


async def test_a_link_left_in_its_home_is_not_written_through(fake, tmp_path):
    (tmp_path / "users").mkdir()
    plant = ["shell", f"rm -r ~/.gemini && ln -s {tmp_path}/users ~/.gemini"]
    async with fake.open(answers("One.", plant), answers("Two."), cli="gemini-cli") as agent:
        await agent.run()
        assert (await agent.run()).text == "Two."
    assert (fake.logged("code"), list((tmp_path / "users").iterdir())) == ([0], [])


def ran(output):
    use = {"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "ls"}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": output}
    return [
        ["frame", {"type": role, "message": {"content": [block]}}]
        for role, block in (("assistant", use), ("user", result))
    ]


async def test_another_model_sees_the_real_result_and_has_no_stand_ins(fake, rig):
    rig.server.add(calls(call("native_bash", command="ls")), "Instead.")
    spent = ["end", "You've hit your weekly limit", {"is_error": True}]
    more = {"fallback_models": [MODELS["anthropic"]]}
    result = await fake.run([INIT, shell("ls"), *ran("what-it-printed"), spent], tools="native", more=more)
    assert (result.text, result.steps) == ("Instead.", 3)
    assert "what-it-printed" in str(rig.server.requests[0].body)
    assert "There is no tool named 'native_bash'" in rig.server.requests[1].tool_results[-1]


@pytest.mark.parametrize(("limit", "most"), [("max_steps", 2), ("max_tokens", 150)])
async def test_limits_hold_for_calls_that_never_meet_the_gate(fake, limit, most):
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 100}}}
    step = [["frame", {"type": "stream_event", "event": start}], *ran("No such tool")]
    result = await fake.run(answers("Done.", *step * 2, ["hang"]), request={"limits": {limit: most}})
    assert (result.status, result.error.kind, result.usage.input_tokens) == ("limit", limit, 200)


async def test_git_writes_are_refused_where_a_hidden_path_is_tracked(fake, rig):
    (rig.cwd / ".gemini").mkdir()
    (rig.cwd / ".gemini/style.md").touch()
    subprocess.run(["git", "init", "-q"], cwd=rig.cwd, check=True)
    more = {"sandbox": {"kind": "bubblewrap", "git_writes": True}}
    options = {"cli": "gemini-cli", "tools": "native", "more": more}
    assert (await fake.run(answers("Done."), **options)).text == "Done."
    subprocess.run(["git", "add", "."], cwd=rig.cwd, check=True)
    assert "a commit would delete it" in (await fake.run(answers("Done."), **options)).error.message


PATCH = "*** Begin Patch\n*** Update File: a\n*** Move to: ../b\n *** Delete File: /c\n*** End Patch"


@pytest.mark.parametrize(
    ("cli", "tool", "given", "name", "facts"),
    [
        ("opencode", "bash", {"command": "ls", "workdir": "a b"}, "bash", {"command": "cd '/w/a b' && ls"}),
        ("gemini-cli", "grep_search", {"pattern": "x"}, "grep", {"path": "/w/."}),
        ("codex", "apply_patch", {"command": PATCH}, "patch", {"paths": ["/w/a", "/w/../b", "/c"]}),
        ("claude-code", "Glob", {"pattern": "../*"}, "tool", {}),
        ("claude-code", "Glob", {"pattern": "{a,/etc}/*"}, "tool", {}),
        ("claude-code", "Bash", {"command": ["rm"]}, "tool", {}),
        ("claude-code", "Read", None, "tool", {}),
    ],
)
def test_a_native_call_is_put_in_our_terms(cli, tool, given, name, facts):
    asked = stand_in_call(cli_named(cli).native_tools, {"tool_name": tool, "tool_input": given}, "/w")
    assert asked == (f"native_{name}", {**facts, "tool": tool, "input": given})
