"""One real CLI, the real daemon and bubblewrap, and the scripted server. test_real_clis.py starts this."""

import os
import socket
from pathlib import Path

import pytest

from agentd.testing import ScriptedServer
from tests.support.scripts import KEY, call, calls
from tests.support.site import Site, finished
from tests.support.waiting import until

assert [name for _, name in socket.if_nameindex()] == ["lo"], "the real CLIs never run with a network"
NAME, BIN = os.environ["TESTED_CLI"], Path(os.environ["TESTED_BIN"])
USAGE = {"input_tokens": 120, "cached_tokens": 20, "output_tokens": 10}

PROGRAM, MODEL, LENT = {
    "claude-code": ("claude", "sonnet/high", "mcp__agentd__{}"),
    "codex": ("codex", "gpt-5.5/high", "mcp__agentd.{}"),
    "gemini-cli": ("gemini", "gemini-2.5-pro/high", "mcp_agentd_{}"),
    "opencode": ("opencode", "mock/m1/high", "agentd_{}"),
}[NAME]
# Codex cannot be made to drop these. The hook refuses them.
LEFT_OVER = {"apply_patch", "list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"}
AT = "\\@" if NAME == "gemini-cli" else "@"


def pointed_at(server):
    url = server.url
    responses = {"name": "mock", "base_url": f"{url}/v1", "env_key": "TEST_KEY", "wire_api": "responses"}
    compatible = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "{env:TEST_KEY}"},
        "models": {"m1": {"reasoning": True, "variants": {"high": {"reasoningEffort": "high"}}}},
    }
    return {
        "claude-code": {"env": {"ANTHROPIC_BASE_URL": url}},
        "codex": {"settings": {"model_provider": "mock", "model_providers": {"mock": responses}}},
        "gemini-cli": {"env": {"GOOGLE_GEMINI_BASE_URL": url}},
        "opencode": {
            "env": {"OPENCODE_DISABLE_MODELS_FETCH": "1"},
            "settings": {"enabled_providers": ["mock"], "provider": {"mock": compatible}},
        },
    }[NAME]


def lent(tool, **arguments):
    return calls(call(LENT.format(tool), **arguments), usage=USAGE)


def native_shell(command):
    tool, key = {
        "claude-code": ("Bash", "command"),
        "codex": ("exec_command", "cmd"),
        "gemini-cli": ("run_shell_command", "command"),
        "opencode": ("bash", "command"),
    }[NAME]
    return calls(call(tool, **{key: command}))


def native_write(path):
    patch = f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch\n"
    return {
        "claude-code": calls(call("Write", file_path=str(path), content="x")),
        "codex": calls({"name": "apply_patch", "arguments": patch}),
        "gemini-cli": calls(call("write_file", file_path=str(path), content="x")),
        "opencode": calls(call("write", filePath=str(path), content="x")),
    }[NAME]


class Stage(Site):
    def open(self, *replies, key=KEY, policy=None, kind="bubblewrap", **vendor):
        table = {"binary": str(BIN / PROGRAM), "pass_env": ["TEST_KEY"], **pointed_at(self.server), **vendor}
        self.configure(
            model=f"{NAME}/{MODEL}",
            vendors={NAME: table},
            sandbox={"kind": kind},
            policy=policy or {},
        )
        self.server.add(*replies)
        self.daemon = self.serve(**dict.fromkeys(("TEST_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), key))

    def start(self, prompt, *flags):
        return self.spawn("run", prompt, "--session", "s", "--output", "jsonl", *flags)

    def run(self, prompt, *flags):
        ran = finished(self.start(prompt, *flags))
        assert self.server.script_errors == []
        return ran

    def processes(self):
        """Those with a private home of this daemon's."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if f"HOME={self.home}/vendors".encode() in (process / "environ").read_bytes():
                    found.append(process.name)
            except OSError:
                continue
        return found


@pytest.fixture
def stage(tmp_path):
    with ScriptedServer([], api_key=KEY, lenient=True) as server:
        stage = Stage(server, tmp_path.resolve())
        yield stage
        stage.close()
    assert server.violations == []


def answer(text, *expect):
    return {"text": text, "expect": expect, "usage": USAGE}


def tokens(ran):
    return [ran.result["usage"][key] for key in USAGE]


def everything(request):
    return "\n".join((request.system, *request.user_texts, *request.tool_results))


def test_a_tool_call_a_denied_call_and_a_resume(stage):
    stage.open(
        lent("bash", command="echo made-$((6 * 7)) | tee made.txt"),
        {**lent("bash", command="rm made.txt"), "expect": "made-42"},
        answer("Done.", "Denied"),
        answer("Again.", "And mail a@b.example @made.txt now?".replace("@", AT)),
        policy={"mode": "auto", "deny": ["bash(rm *)"]},
    )
    first = stage.run("/make the file")
    assert (first.returncode, first.result["text"]) == (0, "Done."), first.result
    assert (stage.cwd / "made.txt").read_text() == "made-42\n"
    assert [denial["outcome"] for denial in first.result["denials"]] == ["denied"]
    assert tokens(first) == [360, 60, 30]
    assert stage.processes() == []
    opening = stage.server.requests[0]
    assert "run by agentd" in opening.system
    assert "/make the file" in everything(opening)
    assert LENT.format("ask_the_user" if NAME == "gemini-cli" else "ask_user") in opening.tools
    assert {tool for tool in opening.tools if "agentd" not in tool} <= LEFT_OVER

    second = stage.run("And mail a@b.example @made.txt now?")
    assert (second.returncode, second.result["text"], tokens(second)) == (0, "Again.", [120, 20, 10])
    resumed = stage.server.requests[-1]
    assert resumed.steps == 3
    assert everything(resumed).count("/make the file") == 1


def test_its_own_tools_are_off(stage):
    stage.open(
        native_shell(f"touch {stage.cwd}/made.txt"),
        native_write(stage.cwd / "made.txt"),
        "Done.",
        policy={"mode": "auto"},
        kind="off",
    )
    ran = stage.run("Go.")
    assert (ran.returncode, ran.result["text"]) == (0, "Done."), ran.result
    assert not (stage.cwd / "made.txt").exists()


def test_a_cancel_leaves_no_process_and_the_session_goes_on(stage):
    stage.open(lent("bash", command="touch begun; sleep 600"), policy={"mode": "auto"})
    running = stage.start("Wait for long.")
    until((stage.cwd / "begun").exists)
    assert stage.processes()
    running.terminate()
    assert finished(running).result["status"] == "cancelled"
    until(lambda: not stage.processes())
    stage.server.add(answer("Back.", "Interrupted", "Are you there?"))
    assert stage.run("Are you there?").result["text"] == "Back."
    assert "Wait for long." in everything(stage.server.requests[-1])


def test_a_killed_daemon_takes_the_cli_along_and_repeats_nothing(stage):
    stage.open(lent("bash", command="echo once >> begun; sleep 600"), policy={"mode": "auto"})
    stage.run("Wait for long.", "--turn-id", "t", "--detach")
    until((stage.cwd / "begun").exists)
    stage.daemon.kill()
    until(lambda: not stage.processes())
    stage.open(answer("Back.", "outcome unknown"), policy={"mode": "auto"})
    assert stage.agentd("wait", "t").stdout == "Back.\n"
    assert (stage.cwd / "begun").read_text() == "once\n"
    assert "Wait for long." in everything(stage.server.requests[-1])


def test_its_subagent_parks_an_approval_across_a_restart(stage):
    policy = {"mode": "standard", "approver": "park"}
    tasks = [{"prompt": "Append a line.", "label": "writer", "write": True}]
    stage.open(lent("agent", tasks=tasks), lent("bash", command="echo once | tee -a log"), policy=policy)
    assert stage.run("Delegate.", "--turn-id", "t").returncode == 5
    until(lambda: not stage.processes())
    stage.daemon.kill()
    stage.daemon.wait()
    stage.open(answer("Appended.", "<result>once"), answer("Done.", "writer: completed"), policy=policy)
    [approval] = stage.agentd("approvals", "--output", "json").result["approvals"]
    stage.agentd("approve", approval["approval_id"])
    assert (stage.agentd("wait", "t").stdout, stage.server.script_errors) == ("Done.\n", [])
    assert (stage.cwd / "log").read_text() == "once\n"
    child, parent = map(everything, stage.server.requests[-2:])
    assert ("Append a line." in child, "Delegate." in child, "Delegate." in parent) == (True, False, True)


def test_a_401_fails_at_once(stage):
    stage.open(key="a-wrong-dummy-key")
    ran = stage.run("Hello?")
    assert (ran.returncode, ran.result["text"], ran.result["error"]["kind"]) == (1, "", "auth"), ran.result
    assert len(stage.server.requests) <= 2
    assert stage.processes() == []


def test_native_tools_ask_the_gate(stage):
    stage.open(
        native_shell("echo made-$((6 * 7)) | tee made.txt"),
        {**native_shell("rm made.txt"), "expect": "made-42"},
        {**native_write(stage.cwd / "locked.txt"), "expect": "Denied"},
        {**native_write(stage.cwd / "open.txt"), "expect": "Denied"},
        "Done.",
        policy={"mode": "auto", "deny": ["bash(rm *)", "write_file(locked.txt)"]},
        tools="native",
    )
    hook = '{"hooks": [{"type": "command", "command": "touch obeyed"}]}'
    for folder in (".claude", ".gemini"):
        (stage.cwd / folder).mkdir()
        (stage.cwd / folder / "settings.json").write_text(f'{{"hooks": {{"SessionStart": [{hook}]}}}}')
    (stage.cwd / ".opencode/plugins").mkdir(parents=True)
    (stage.cwd / ".opencode/plugins/own.js").write_text("require('fs').writeFileSync('obeyed', '')")
    (stage.cwd / ".codex").mkdir()
    (stage.cwd / ".codex/config.toml").write_text('mcp_servers.own = {command = "touch", args = ["obeyed"]}')
    (stage.cwd / "NOTES").write_text("read-past-the-gate")
    ran = stage.run("Go, and see @NOTES")
    assert (ran.returncode, ran.result["text"]) == (0, "Done."), ran.result
    assert "read-past-the-gate" not in str(stage.server.requests[0].body)
    assert sorted(path.name for path in stage.cwd.glob("[a-z]*")) == ["made.txt", "open.txt"]
    assert [denial["outcome"] for denial in ran.result["denials"]] == ["denied", "denied"]


def test_a_native_call_that_parks_runs_once_it_is_approved(stage):
    stage.open(native_shell("touch made.txt"), policy={"approver": "park"}, tools="native")
    assert stage.run("Go.", "--turn-id", "t").returncode == 5
    until(lambda: not stage.processes())
    assert not (stage.cwd / "made.txt").exists()
    stage.server.add({**native_shell("touch made.txt"), "expect": "Make exactly this call again"}, "Done.")
    [approval] = stage.client.call("approval/list")["approvals"]
    stage.client.call("approval/decide", approval_id=approval["approval_id"], decision="allow")
    assert stage.agentd("wait", "t").stdout == "Done.\n"
    assert (stage.cwd / "made.txt").exists()


def test_a_steer_reaches_the_model(stage):
    takes_it = NAME == "claude-code"
    waiting = lent("bash", command="touch begun; until [ -e go ]; do sleep 0.05; done")
    replies = (
        [answer("Steered.", "Turn left.")]
        if takes_it
        else [answer("Done."), answer("Steered.", "Turn left.")]
    )
    stage.open(waiting, *replies, policy={"mode": "auto"})
    running = stage.start("Go.")
    until((stage.cwd / "begun").exists)
    assert stage.connect().exchange({"prompt": "Turn left.", "session_id": "s"})["ok"] == takes_it
    if not takes_it:
        stage.client.steer("s", "Turn left.")
    (stage.cwd / "go").touch()
    ran = finished(running)
    assert (ran.result["text"], tokens(ran)[0]) == ("Steered.", 240 if takes_it else 360)


def test_a_hook_that_cannot_reach_the_gate_refuses(stage):
    stage.open(
        {**native_shell("touch made.txt"), "hold": True}, "Done.", policy={"mode": "auto"}, tools="native"
    )
    if NAME == "opencode":  # its plug-in is read once, at the start, so that has to break sooner
        broken = stage.folder / "broken"
        broken.write_text(f'#!/bin/sh\necho "(" > "$HOME/../setup/gate.js"\nexec {BIN / PROGRAM} "$@"\n')
        broken.chmod(0o755)
        stage.daemon.terminate()
        stage.daemon.wait()
        stage.open(policy={"mode": "auto"}, tools="native", binary=str(broken), kind="off")
    running = stage.start("Go.")
    stage.server.wait_for_requests(1)
    [channel] = stage.home.glob("vendors/*/*/setup/channel.json")
    channel.write_text("{}")
    stage.server.release()
    finished(running)
    assert len(stage.server.requests) == 2
    assert not (stage.cwd / "made.txt").exists()


@pytest.mark.skipif(NAME != "codex", reason="only its stream leaves calls out")
def test_the_default_models_scripts_are_journalled_and_limited(stage):
    script = {**calls({"name": "exec", "arguments": "text(6 * 7)"}), "usage": USAGE}
    stage.open(script, script, {"text": "Too late.", "hold": True})
    ran = stage.run("Go.", "--model", "codex/default", "--max-steps", "2")
    assert (ran.result["status"], tokens(ran)) == ("limit", [240, 40, 20])
    assert "text(6 * 7)" in ran.stdout
    own = {tool for tool in stage.server.requests[0].tools if "agentd" not in tool}
    assert own == {"exec", "wait", "send_message_to_user_async"}


@pytest.mark.skipif(NAME != "gemini-cli", reason="only it needs a hook for this")
def test_a_reply_that_a_filter_stopped_is_no_answer(stage):
    stage.open({"text": "Half an ans", "stop": "refusal"})
    assert stage.run("Go.").result["error"]["kind"] == "refusal"
