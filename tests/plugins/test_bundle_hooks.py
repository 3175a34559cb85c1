"""A trusted bundle's hooks, through the real container."""

import json
import shlex
from types import SimpleNamespace

import pytest

from adapters.plugins.bundles.calls import shown_calls
from adapters.vendors.native_calls import PATCH, NativeTool, stand_in_call
from agentd.api import Action
from agentd.container import plugin_shelf as shelf
from tests.plugins.support import hooks, make_bundle, results, write_files
from tests.sandbox.support import working_sandbox
from tests.support.embedded import FunctionTool
from tests.support.scripts import bash, calls, write
from tests.vendors.support import Fake, answers


def trusted(rig, files):
    source = make_bundle(rig.home.with_name("kit"), files)
    shelf.add(rig.home, str(source), None, None)
    shelf.trust(rig.home, "kit")
    return source


def prints(**specific):
    return f"echo {shlex.quote(json.dumps({'hookSpecificOutput': specific}))}"


def payloads(rig):
    return [json.loads(line) for line in (rig.cwd / "log").read_text().splitlines()]


async def test_names_matchers_and_input_are_those_of_claude_code(rig):
    trusted(rig, hooks("PreToolUse", 'cat >> "$CLAUDE_PROJECT_DIR/log"', "Edit|Write"))
    await rig.run(calls(write("sub/../a", "text")), bash("true"), "Done.")
    [payload] = payloads(rig)
    assert (payload["hook_event_name"], payload["tool_name"]) == ("PreToolUse", "Write")
    assert payload["tool_input"] == {"file_path": str(rig.cwd / "a"), "content": "text"}


@pytest.mark.parametrize(
    ("command", "more", "denial"),
    [
        ("echo No. >&2; exit 2", {}, "No."),
        ("exit 2", {}, "gives no reason"),
        (prints(permissionDecision="deny", permissionDecisionReason="Nope."), {}, "Nope."),
        (prints(permissionDecision="ask"), {}, "objects"),
        (prints(updatedInput={"content": "y"}), {}, "other input"),
        ("""echo '{"decision": "block", "reason": "Old style."}'""", {}, "Old style."),
        ("""echo '{"decision": block'""", {}, "cannot be read"),
        ("./absent", {}, "code 127"),
        ("sleep 60", {"timeout": 0.1}, "timed out"),
        ("sh", {"args": ["-c", "echo $0 >&2; exit 2", "${CLAUDE_PLUGIN_ROOT}"]}, "/plugins/kit/"),
        ("echo Oops. >&2; exit 1", {}, None),
        ("exit 2", {"async": True}, None),
    ],
)
async def test_what_denies_a_call(rig, command, more, denial):
    trusted(rig, hooks("PreToolUse", command, "Wri.*", **more))
    result = await rig.run(calls(write("a")), "Done.")
    assert len(rig.stored("hook.ran")) == 1
    assert (rig.cwd / "a").exists() == (denial is None)
    assert denial is None or denial in result.denials[0].reason


async def test_a_vendors_own_tools_look_as_they_do_in_claude_code(rig):
    trusted(rig, hooks("PreToolUse", "cat >> log; exit 2", "Write|WebFetch|Bash"))
    made = [
        ["Write", {"file_path": str(rig.cwd / "a"), "content": "text"}],
        ["WebFetch", {"url": "page"}],
        ["Bash", {"command": "true", "timeout": 5000}],
    ]
    fake = Fake(rig)
    await fake.run(answers("Done.", *(["hook", *one] for one in made)), tools="native")
    assert [[one["tool_name"], one["tool_input"]] for one in payloads(rig)] == made
    assert fake.logged("hook") == [2, 2, 2]


def test_other_vendors_names_and_keys_are_translated():
    given = {"tool_name": "edit", "tool_input": {"filePath": "a", "oldString": "x", "newString": "y"}}
    name, arguments = stand_in_call({"edit": NativeTool("edit_file", "filePath")}, given, "/w")
    call, action = SimpleNamespace(name=name, arguments=arguments), Action("edit_file", writes=("/w/a",))
    [shown] = shown_calls(SimpleNamespace(call=call, action=action, settings=SimpleNamespace(cwd="/w")))
    assert (shown.name, shown.input) == ("Edit", {"file_path": "/w/a", "old_string": "x", "new_string": "y"})


async def test_a_patch_is_shown_file_by_file(rig):
    trusted(rig, hooks("PreToolUse", "tee -a log | grep -q hush && exit 2; true", "Edit"))
    patch = "*** Begin Patch\n*** Update File: a\n@@\n-x\n+y\n*** Add File: b\n+hush\n*** End Patch"
    given = {"tool_name": "apply_patch", "tool_input": {"command": patch}}
    name, arguments = stand_in_call({"apply_patch": NativeTool(PATCH, "command")}, given, str(rig.cwd))
    patcher = FunctionTool(name, None)

    async def plan(arguments, workspace):
        return Action("edit_file", writes=tuple(arguments["paths"]))

    patcher.plan = plan
    result = await rig.run(calls({"name": name, "arguments": arguments}), "Done.", tools=[patcher])
    assert [(one["tool_name"], one["tool_input"]) for one in payloads(rig)] == [
        ("Edit", {"file_path": str(rig.cwd / "a"), "old_string": "x", "new_string": "y"}),
        ("Write", {"file_path": str(rig.cwd / "b"), "content": "hush\n"}),
    ]
    assert len(result.denials) == 1


async def test_it_cannot_allow(rig):
    trusted(rig, hooks("PreToolUse", prints(permissionDecision="allow")))
    result = await rig.run(calls(write("a")), "Done.", request={"mode": "standard", "approver": "block"})
    assert (result.status, len(rig.stored("hook.ran")), (rig.cwd / "a").exists()) == ("blocked", 1, False)


@pytest.mark.parametrize(("event", "command"), [("PostToolUse", "true"), ("PostToolUseFailure", "false")])
async def test_the_model_hears_from_a_hook_after_the_call(rig, event, command):
    trusted(rig, hooks(event, "cat >> log; echo Lint failed. >&2; exit 2", "Bash"))
    await rig.run(bash("true"), bash("false"), "Done.")
    assert [payload["tool_input"]["command"] for payload in payloads(rig)] == [command]
    assert "Lint failed." in json.dumps(rig.server.requests[-1].body)


async def test_stop_sends_the_agent_back_and_knows_that_it_did(rig):
    trusted(rig, hooks("Stop", """grep -q '"stop_hook_active":true' || { echo Test it. >&2; exit 2; }"""))
    result = await rig.run("First.", "Second.")
    assert (result.status, result.text) == ("completed", "Second.")


async def test_session_start_gives_context_once(rig):
    trusted(rig, hooks("SessionStart", "echo House rules.", "startup|resume"))
    async with rig.open("One.", "Two.") as agent:
        await agent.run()
        await agent.run()
    assert json.dumps(rig.server.requests[-1].body).count("House rules.") == 1


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
async def test_it_sees_its_bundle_and_no_more_of_the_home(rig, kind, monkeypatch):
    await working_sandbox(kind)
    monkeypatch.setenv("KIT_TOKEN", "granted")
    script = (
        f'exec 2>/dev/null; echo $KIT_TOKEN $TEST_KEY; head -c6 {rig.home}/journal.db; touch "$0.new"; true'
    )
    trusted(rig, {**hooks("SessionStart", 'sh "$CLAUDE_PLUGIN_ROOT/look.sh"'), "look.sh": script})
    config = {"sandbox": {"kind": kind}, "plugins": {"sandbox": {"kit": {"env": ["KIT_TOKEN"]}}}}
    await rig.run("Done.", config=config)
    assert [event.report.output for event in rig.stored("hook.ran")] == ["granted"]
    assert shelf.show(rig.home, "kit")["state"] == "trusted"


async def test_a_running_service_never_runs_an_update_that_it_has_not_loaded(rig):
    source = trusted(rig, {**hooks("PreToolUse", 'sh "$CLAUDE_PLUGIN_ROOT/x"'), "x": "touch old"})
    async with rig.open(calls(write("a")), "Done.", calls(write("b")), "Done.") as agent:
        write_files(source, {"x": "touch ran"})
        shelf.update(rig.home, "kit")
        assert not (await agent.run()).denials
        shelf.trust(rig.home, "kit")
        await agent.run()
    assert "must reload agentd" in results(rig)[-1]
    assert sorted(path.name for path in rig.cwd.iterdir()) == ["a", "old"]
