import codecs
import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentd.cli.hooks import EVENTS
from agentd.vendor_hooks import Unusable
from agentd.vendor_hooks.files import SettingsFile
from agentd.vendor_hooks.json_syntax import JsonSyntax
from agentd.vendor_hooks.merge import Hooks
from agentd.vendor_hooks.toml_syntax import TomlSyntax

COMMENTED = """// mine
{
\t"url": "http://a/*b*/", /* why */
\t"hooks": {
\t\t"Stop": [
\t\t\t{"hooks": [{"type": "command", "command": "agentd hook --last answer | say"}]} // loud
\t\t],
\t\t"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "é"}]}],
\t},
\t"n": 1.50
\t// the end
}
"""
TABLES = """# mine
model   = 'm'  # why
limit = nan
notes = '''
[[hooks.Stop]]
'''

[[hooks.Stop]]
  [[hooks.Stop.hooks]]
  type = "command"
  command = "agentd hook --last answer | say"

# servers
[mcp_servers."a.b"]
args = [
  ["x"], # first
]

[hooks.state."key"]
trusted_hash = "sha256:0"
# the end
"""
SAMPLES = [
    ("claude", COMMENTED),
    ("claude", "{}"),
    ("claude", '{"a":1}'),
    ("claude", '{\n    "a": [1, 2] // last\n}\n'),
    ("claude", "{\n  // nothing yet\n}\n"),
    ("codex", TABLES),
    ("codex", ""),
    ("codex", "a = 1\n\n\n"),
    ("codex", 'model = "m"'),
    ("codex", "[hooks]\n# nothing yet\n"),
    ("codex", '[hooks]\nStop = [\n  {hooks = [{type = "command", command = "say"}]}, # loud\n]\n'),
    ("codex", 'hooks = {Stop = [{hooks = [{type = "command", command = "say"}]}]} # all\n'),
    ("codex", 'hooks.Stop = [{hooks = [{type = "command", command = "say"}]}]\n'),
]
SYNTAX = {"claude": JsonSyntax(), "codex": TomlSyntax()}


def commands(cli, text):
    events = SYNTAX[cli].parse(text).get("hooks", {})
    return {
        event: [hook["command"] for group in groups for hook in group["hooks"]]
        for event, groups in events.items()
        if event != "state"
    }


@pytest.fixture
def path(tmp_path):
    return tmp_path / "settings"


@pytest.mark.parametrize(("cli", "text"), SAMPLES)
@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")]
)
def test_installing_only_adds_and_uninstalling_restores_every_byte(
    agentd, path, cli, text, encoding, newline
):
    path.write_bytes(original := text.replace("\n", newline).encode(encoding))
    assert agentd("hooks", "install", cli, "--file", path, "--command", 'a "b" \\c').returncode == 0
    installed, theirs = path.read_bytes().decode(encoding), commands(cli, text)
    assert commands(cli, installed) == {e: [*theirs.get(e, []), 'a "b" \\c # agentd'] for e in EVENTS}
    remaining = iter(installed)
    assert all(character in remaining for character in original.decode(encoding))
    assert "\n" not in text or "\n" not in installed.replace(newline, "")

    again = agentd("hooks", "install", cli, "--file", path, "--command", 'a "b" \\c')
    assert (again.stdout, path.read_bytes().decode(encoding)) == (f"Already installed in {path}\n", installed)
    assert agentd("hooks", "install", cli, "--file", path, "--command", "new").returncode == 0
    assert commands(cli, path.read_text(encoding))["Stop"] == [*theirs.get("Stop", []), "new # agentd"]
    assert agentd("hooks", "uninstall", cli, "--file", path).returncode == 0
    assert path.read_bytes() == original


_VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\\/*,]}\n é\u2028'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab/"), inner, max_size=3),
    max_leaves=6,
)


@given(
    st.dictionaries(st.text("ab"), _VALUES, min_size=1),
    st.sampled_from([1, 4, "\t"]),
    st.permutations(EVENTS),
)
def test_added_json_looks_as_if_its_owner_had_written_it(data, indent, order):
    original = json.dumps(data, indent=indent, ensure_ascii=False)
    hooks = Hooks(JsonSyntax(), original, is_new=False)
    hooks.install(EVENTS, "x")
    added = {event: [{"hooks": [{"type": "command", "command": "x # agentd"}]}] for event in EVENTS}
    assert hooks.text == json.dumps({**data, "hooks": added}, indent=indent, ensure_ascii=False)
    hooks.uninstall(order)
    assert hooks.text == original


@pytest.mark.parametrize(
    ("cli", "variable", "usual", "load"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude/settings.json", json.loads),
        ("codex", "CODEX_HOME", ".codex/config.toml", tomllib.loads),
    ],
)
def test_a_new_file_is_private_and_leaves_with_its_last_hook(
    agentd, monkeypatch, tmp_path, cli, variable, usual, load
):
    path = Path.home() / usual
    assert agentd("hooks", "uninstall", cli).stdout == f"No hook of agentd is in {path}\n"
    assert ("trust" in agentd("hooks", "install", cli, "--event", "Stop").stderr) == (cli == "codex")
    assert (list(load(path.read_text())["hooks"]), path.stat().st_mode & 0o777) == (["Stop"], 0o600)
    agentd("hooks", "install", cli)
    agentd("hooks", "uninstall", cli, "--event", "Stop")
    assert list(load(path.read_text())["hooks"]) == list(EVENTS[:-1])
    agentd("hooks", "uninstall", cli)
    assert list(path.parent.iterdir()) == []

    monkeypatch.setenv(variable, str(tmp_path))
    outcome = json.loads(agentd("hooks", "install", cli, "--output", "json").stdout)
    assert outcome == {"path": str(tmp_path / path.name), "changed": True, "dry_run": False}
    assert (tmp_path / path.name).exists()


def test_a_shell_reads_the_default_command_as_it_was_meant(agentd, path, tmp_path):
    log = tmp_path / "it's a $log"
    agentd("hooks", "install", "claude", "--file", path, "--log", log)
    (command,) = commands("claude", path.read_text())["Stop"]
    words = subprocess.check_output(["sh", "-c", f"printf '%s\\n' {command}"], text=True).splitlines()
    assert os.path.isabs(words[0])
    assert words[-3:] == ["hook", "--log", str(log)]


def test_what_the_user_put_among_our_json_stays():
    text = """{"hooks": {
  "Stop": [{"matcher": "", "hooks": [
    {"command": "x # agentd"},
    {"command": "theirs"}
  ]}],
  "Other": [ // note
    {"hooks": [{"command": "x # agentd"}]}]}}"""
    hooks = Hooks(JsonSyntax(), text, is_new=False)
    hooks.uninstall(hooks.events())
    assert commands("claude", hooks.text) == {"Stop": ["theirs"]}
    assert "// note" in hooks.text


def test_what_the_user_put_among_our_toml_stays():
    hooks = Hooks(TomlSyntax(), "a = 1\n", is_new=False)
    hooks.install(["PreToolUse", "Stop"], "x")
    theirs = '[[hooks.Stop.hooks]]\ncommand = "theirs"\n'
    text = hooks.text.replace('agentd"\n', 'agentd" # note\n# more\n', 1) + theirs
    hooks = Hooks(TomlSyntax(), text, is_new=False)
    hooks.uninstall(hooks.events())
    assert hooks.text == f"a = 1\n# note\n# more\n\n[[hooks.Stop]]\n{theirs}"


def test_codex_takes_a_json_file_too(agentd, tmp_path):
    agentd("hooks", "install", "codex", "--file", tmp_path / "hooks.json")
    assert list(json.loads((tmp_path / "hooks.json").read_text())["hooks"]) == list(EVENTS)


def test_a_symlink_and_the_mode_are_kept(agentd, path, tmp_path):
    (real := tmp_path / "real").write_text("{}")
    real.chmod(0o640)
    path.symlink_to("real")
    agentd("hooks", "install", "claude", "--file", path)
    assert (path.is_symlink(), real.stat().st_mode & 0o777, "Stop" in real.read_text()) == (True, 0o640, True)
    assert sorted(tmp_path.iterdir()) == [real, path]


def test_a_dry_run_shows_the_change_alone(agentd, path):
    path.write_text('key = "private"\n')
    shown = agentd("hooks", "install", "codex", "--file", path, "--dry-run").stdout
    assert ("+[[hooks.Stop]]" in shown, "private" in shown) == (True, False)
    assert path.read_text() == 'key = "private"\n'


@pytest.mark.parametrize(
    ("cli", "text", "note"),
    [
        ("claude", COMMENTED, "comments"),
        ("claude", '{"disableAllHooks": true}', "disableAllHooks"),
        ("codex", "features.hooks = false", "features.hooks"),
    ],
)
def test_it_says_why_the_hook_would_not_run(agentd, path, cli, text, note):
    path.write_text(text)
    assert note in agentd("hooks", "install", cli, "--file", path).stderr


@pytest.mark.parametrize(
    ("cli", "content", "cause"),
    [
        ("claude", b'{\n"a": 1\n"b": 2}', "line 3"),
        ("claude", b'{\n"a": "torn', "line 2"),
        ("claude", b"{}\n/* open", "line 2"),
        ("claude", b'{\n"a": "\xe9"}', "line 2"),
        ("claude", b"[]", "JSON object"),
        ("claude", b"[" * 5000, "too deeply"),
        ("claude", b'{"hooks": []}', "`hooks` must"),
        ("claude", b'{"hooks": {"Stop": "x"}}', "`hooks.Stop` must"),
        ("codex", b"a = 1\nb = = 2\n", "line 2"),
        ("codex", codecs.BOM_UTF8 + b'a = 1\nb = "torn', "line 2"),
        ("codex", b"[hooks.Stop]\n", "`hooks.Stop` must"),
    ],
)
def test_a_broken_file_is_left_alone(agentd, path, cli, content, cause):
    path.write_bytes(content)
    done = agentd("hooks", "install", cli, "--file", path)
    assert (done.returncode, path.read_bytes()) == (2, content)
    assert f"{path} was left alone" in done.stderr
    assert cause in done.stderr


def test_a_fifo_or_a_loop_is_refused(agentd, path, tmp_path):
    os.mkfifo(path)
    assert "not a regular file" in agentd("hooks", "install", "codex", "--file", path).stderr
    (loop := tmp_path / "loop").symlink_to("loop")
    assert "symbolic links" in agentd("hooks", "install", "codex", "--file", loop).stderr


@pytest.mark.parametrize("command", ["", "a\nb", "a \\"])
def test_a_command_that_the_mark_would_alter_is_refused(agentd, path, command):
    assert agentd("hooks", "install", "claude", "--file", path, "--command", command).returncode == 2
    assert not path.exists()


def test_a_change_by_another_program_is_not_overwritten(path):
    path.write_text("old")
    file = SettingsFile(str(path))
    path.write_text("theirs")
    with pytest.raises(Unusable, match="another program"):
        file.replace("ours")
    assert [found.read_text() for found in path.parent.iterdir()] == ["theirs"]
