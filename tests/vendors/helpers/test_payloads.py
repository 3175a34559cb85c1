import json
import os
import subprocess
import sys

import pytest

from agentd.vendor_hooks.slash import slash_command

BASH = {
    "hook_event_name": "PreToolUse",
    "session_id": "s1",
    "tool_name": "Bash",
    "tool_input": {"command": "ls"},
}


@pytest.mark.parametrize(
    ("event", "fields", "summary"),
    [
        ("SessionStart", {"source": "resume"}, "session_start: resume"),
        ("UserPromptSubmit", {"prompt": "fix\n  it"}, "prompt: fix it"),
        ("BeforeAgent", {"prompt": "/review  src"}, "prompt: command /review src"),
        ("PreToolUse", {"tool_name": "Edit", "tool_input": {"file_path": "/a"}}, "pre_tool: Edit /a"),
        ("BeforeTool", {"tool_name": "t", "tool_input": {"n": 1}}, 'pre_tool: t {"n": 1}'),
        ("PostToolUse", {"tool_name": "apply_patch", "tool_input": "patch"}, "post_tool: apply_patch patch"),
        ("AfterTool", {"tool_name": "t"}, "post_tool: t"),
        ("Stop", {"last_assistant_message": "Done."}, "stop: Done."),
        ("AfterAgent", {"prompt": "Go", "prompt_response": "Done."}, "stop: Done."),
        ("SomethingNew", {"prompt": 7, "tool_name": [], "cwd": {}}, "something_new"),
        ("Stop", {"last_assistant_message": "\x1b[2J\u202e\ud800"}, "stop: \\x1b[2J\\u202e\ufffd"),
        ("Stop", {"last_assistant_message": "x" * 2_000_000}, f"stop: {'x' * 191}..."),
    ],
    ids=lambda value: str(value)[:20],
)
def test_each_payload_becomes_one_line(agentd, event, fields, summary):
    done = agentd("hook", "--output", "text", stdin={"hook_event_name": event, **fields})
    assert (done.returncode, done.stdout) == (0, f"{summary}\n")


@pytest.mark.parametrize(
    "command",
    [
        "API_KEY=hunter2 make",
        "login --password hunter2",
        "curl -H 'Authorization: Bearer hunter2hunter2hunter2'",
        "git clone https://me:hunter2@example.com/a",
        "echo sk-ant-hunter2hunter2hunter2",
        "echo from-hunter2-env",
    ],
)
def test_a_summary_masks_keys(agentd, monkeypatch, command):
    monkeypatch.setenv("SOME_TOKEN", "from-hunter2-env")
    summary = agentd("hook", stdin=BASH | {"tool_input": {"command": command}}).stderr
    assert ("***" in summary, "hunter2" in summary) == (True, False)


def test_by_default_nothing_enters_the_clis_context(agentd):
    done = agentd("hook", stdin=BASH)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "pre_tool: Bash ls\n")


def test_the_log_is_private_and_grows_by_a_line(agentd, tmp_path):
    log = tmp_path / "new/log"
    for _ in range(2):
        done = agentd("hook", "--log", log, stdin=BASH)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert [line.partition("Z ")[2] for line in log.read_text().splitlines()] == ["s1 pre_tool: Bash ls"] * 2
    assert log.stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "unread")
    assert agentd("hook", "--log", tmp_path / "unread", stdin=BASH).returncode == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_has_the_same_keys_for_every_cli(agentd, encoding):
    payload = json.dumps({"hook_event_name": "BeforeAgent", "prompt": "/a:b c", "cwd": "/w"}).encode(encoding)
    fields = json.loads(agentd("hook", "--output", "json", stdin=payload).stdout)
    assert {name: value for name, value in fields.items() if value is not None} == {
        "event": "prompt",
        "vendor_event": "BeforeAgent",
        "cwd": "/w",
        "prompt": "/a:b c",
        "slash_command": {"name": "a:b", "arguments": "c"},
        "summary": "prompt: command /a:b c",
    }
    assert fields.keys() == json.loads(agentd("hook", "--output", "json", stdin=BASH).stdout).keys()


@pytest.mark.parametrize(
    ("flags", "stdin", "cause"),
    [
        ((), b"", "empty"),
        ((), b'{"a":\n', "line 2"),
        ((), b"\xff\xff\xff", "not JSON"),
        ((), b"[]", "hook_event_name"),
        ((), b"[" * 100_000, "too deeply"),
        (("--nonsense",), BASH, "--nonsense"),
        (("--output", "xml"), BASH, "xml"),
        (("--last", "turn"), BASH, "names no transcript"),
        (("--transcript", "/absent"), b"", "/absent: No such file"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_no_failure_blocks_the_cli(agentd, flags, stdin, cause):
    done = agentd("hook", *flags, stdin=stdin)
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("prompt", "command"),
    [
        ("/clear", ("clear", "")),
        (" /fix-issue 12\nnow ", ("fix-issue", "12\nnow")),
        ("/mcp__git__log /etc/hosts", ("mcp__git__log", "/etc/hosts")),
        ("/spec.plan", ("spec.plan", "")),
        *(
            (text, None)
            for text in ("/etc/hosts", "/tmp is full", "/notes.md?", "/a.py fails", "/src/ is big")
        ),
        *((text, None) for text in ("", "/", "/ 2", "// note", "/* c */", "/2", "run /clear")),
    ],
)
def test_a_slash_command_is_not_a_path(prompt, command):
    assert slash_command(prompt) == command


_IMPORTS = """
import sys
before = set(sys.modules)
from argparse import ArgumentParser
from agentd.cli import commands, hooks
hooks.register(commands.Commands(parser := ArgumentParser()))
arguments = parser.parse_args(["hook"])
arguments.command(arguments)
print(*sorted({name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
"""


def test_a_hook_imports_only_the_standard_library():
    argv = [sys.executable, "-c", _IMPORTS]
    done = subprocess.run(argv, input=json.dumps(BASH), text=True, capture_output=True)
    assert (done.stdout, done.stderr) == ("agentd ports\n", "pre_tool: Bash ls\n")
