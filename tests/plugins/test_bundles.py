"""Adding, trusting, updating and removing bundles."""

import json
import os
import sys
from pathlib import Path

import pytest

from adapters.plugins.bundles import files
from agentd.api import UsageError
from agentd.container import plugin_shelf as shelf
from tests.mcp.support import Fake, offered
from tests.plugins.support import EXAMPLES, commit_all, git, hooks, load, make_bundle, results, write_files
from tests.support.scripts import bash, call, calls
from tests.support.waiting import eventually, is_running

SERVER = {"command": "${CLAUDE_PLUGIN_ROOT}/serve", "args": ["--key", "${KEY}"]}
ACTIVE = {**hooks("PreToolUse", "exit 2"), ".mcp.json": {"mcpServers": {"db": SERVER}}}
TINY_SERVER = """
import json, sys
ANSWERS = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "db", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "ping", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": "pong"}]},
}
for asked in map(json.loads, sys.stdin):
    known = ANSWERS.get(asked["method"])
    answer = {"result": known} if known else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""


@pytest.fixture
def home(tmp_path):
    return tmp_path / "state"


def add(home, source, ref=None, path=None):
    return shelf.add(home, str(source), ref, path)


def active(home, **config):
    plugins = load(home, **config)
    return [hook.name for hook in plugins.extensions.hooks] + list(plugins.settings.mcp.servers)


def test_the_command_takes_the_example_from_add_to_remove(site):
    added = site.agentd("plugin", "add", str(EXAMPLES / "tidy")).stdout
    assert (
        "Skills: tidy:changelog\nOff until `agentd plugin trust tidy`:\n  hook PreToolUse(Bash): sh" in added
    )
    assert "It runs, until it changes" in site.agentd("plugin", "trust", "tidy").stdout
    [listed] = site.agentd("plugin", "list", "--output", "json").result["plugins"]
    assert (listed["name"], listed["state"], listed["version"]) == ("tidy", "trusted", "1.0.0")
    site.server.add(bash("echo git push origin --force"), "Done.")
    assert site.agentd("run", "--mode", "auto", "Go.").returncode == 0
    assert results(site) == ["Denied: Push a new commit instead of forcing."]
    assert site.agentd("plugin", "remove", "tidy").returncode == 0
    assert shelf.everything(site.home) == []


def test_what_trust_would_run_cannot_hide_itself(site, tmp_path):
    bundle = make_bundle(tmp_path / "kit", hooks("Stop", "touch x\r\x1b[2K\necho fine"))
    assert r"hook Stop: touch x\r\x1b[2K\necho fine" in site.agentd("plugin", "add", str(bundle)).stdout


async def test_skills_and_commands_reach_a_running_service_untrusted(rig, tmp_path):
    content = {
        "skills/pdf/SKILL.md": "---\ndescription: 'PDFs: \"all\" 📄'\nalways_load: true\n---\nSecret sauce.",
        "skills/pdf/notes/forms.md": "Forms.",
        "commands/git/commit.md": "---\ndescription: Commit\n---\nCommit $ARGUMENTS.".encode("utf-16"),
    }
    loads = [
        call("load_skill", name="kit:pdf", file="notes/forms.md"),
        call("load_skill", name="kit:git:commit"),
    ]
    async with rig.open(calls(*loads), "Done.") as agent:
        add(rig.home, make_bundle(tmp_path / "kit", content))
        await agent.run()
    first = json.dumps(rig.server.requests[0].body, ensure_ascii=False)
    assert r"kit:pdf: PDFs: \"all\" 📄" in first
    assert "Secret sauce" not in first
    assert results(rig)[0] == "Forms."
    assert "Commit $ARGUMENTS." in results(rig)[1]


def test_hooks_and_servers_are_off_until_trusted(home, tmp_path):
    root = add(home, make_bundle(tmp_path / "kit", ACTIVE))["root"]
    assert active(home) == []
    shelf.trust(home, "kit")
    assert active(home) == ["kit:PreToolUse", "plugin_kit_db"]
    server = load(home).settings.mcp.servers["plugin_kit_db"]
    assert (server.command, server.args) == (f"{root}/serve", ("--key", "${KEY}"))
    off = {"plugins": {"disabled": ["kit"]}}
    assert active(home, **off) == list(load(home, **off).skill_folders) == []
    assert shelf.revoke(home, "kit")
    assert active(home) == []


async def test_a_trusted_server_serves_and_its_own_matcher_fits_it(rig, tmp_path):
    server = {"command": sys.executable, "args": ["${CLAUDE_PLUGIN_ROOT}/serve.py"]}
    content = {**hooks("PreToolUse", "cat > seen", "mcp__plugin_kit_db__.*"), "serve.py": TINY_SERVER}
    add(rig.home, make_bundle(tmp_path / "kit", content, mcpServers={"db": server}))
    shelf.trust(rig.home, "kit")
    await rig.run(calls(call("mcp__plugin_kit_db__ping", n=1)), "Done.")
    assert "pong" in results(rig)[0]
    assert json.loads((rig.cwd / "seen").read_text())["tool_input"] == {"n": 1}


def test_the_trusted_copy_stays_in_force_until_its_update_is_trusted(home, tmp_path):
    add(home, source := make_bundle(tmp_path / "kit", {**ACTIVE, "lib/a": "1"}))
    shelf.trust(home, "kit")
    before = active(home)
    assert (shelf.update(home, "kit")["changed"], len(before)) == (False, 2)
    (source / "lib/a").chmod(0o755)
    assert (shelf.update(home, "kit")["state"], active(home)) == ("update waiting", before)
    write_files(source, hooks("Stop", "true"))
    assert [shelf.update(home, "kit")["changed"] for _ in range(2)] == [True, False]
    assert (shelf.show(home, "kit")["hooks"][0]["event"], active(home)) == ("Stop", before)
    assert "waits for `agentd plugin trust kit`" in load(home).warnings[0]
    assert load(home).has_guards
    assert (shelf.trust(home, "kit")["state"], active(home)[0]) == ("trusted", "kit:Stop")
    assert (load(home).has_guards, len(os.listdir(home / "plugins/kit"))) == (False, 2)
    shelf.remove(home, "kit")
    assert add(home, source)["state"] == "untrusted"


def test_revoking_lifts_the_old_copy_and_does_not_trust_its_update(home, tmp_path):
    add(home, source := make_bundle(tmp_path / "kit", ACTIVE))
    shelf.trust(home, "kit")
    make_bundle(source, version="2")
    shelf.update(home, "kit")
    assert shelf.revoke(home, "kit")
    shown = shelf.show(home, "kit")
    assert (shown["state"], shown["version"], active(home)) == ("untrusted", "2", [])


async def test_a_running_service_retires_a_revoked_server_and_starts_none(rig, tmp_path):
    fake = Fake(tmp_path)
    add(rig.home, make_bundle(tmp_path / "kit", mcpServers={"db": fake.server()}))
    shelf.trust(rig.home, "kit")
    async with rig.open("One.", "Two.", "Three.", config={"mcp": {"wait": 60}}) as agent:
        shelf.revoke(rig.home, "kit")
        await agent.run()
        assert fake.pids == []
        shelf.trust(rig.home, "kit")
        await agent.run()
        shelf.revoke(rig.home, "kit")
        await agent.run()
        await eventually(lambda: not is_running(fake.pids[0]))
    assert [bool(offered(request)) for request in rig.server.requests] == [False, True, False]


async def test_without_the_extra_only_its_servers_are_left_out(rig, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    add(rig.home, make_bundle(tmp_path / "kit", ACTIVE))
    [warning] = shelf.trust(rig.home, "kit")["warnings"]
    assert "of the bundle 'kit' are left out: each needs the extra 'mcp'" in warning
    assert (load(rig.home).warnings, active(rig.home)) == ([warning], ["kit:PreToolUse"])
    assert (await rig.run("Done.")).status == "completed"


def test_a_guard_that_changed_in_place_stops_the_start(home, tmp_path):
    root = Path(add(home, make_bundle(tmp_path / "kit", ACTIVE))["root"])
    shelf.trust(home, "kit")
    (root / "hooks/hooks.json").unlink()
    with pytest.raises(UsageError, match=r"changed since it was trusted.*plugins\.disabled"):
        load(home)
    assert shelf.update(home, "kit")["state"] == "trusted"
    assert len(active(home)) == 2


def test_any_other_bundle_that_changed_in_place_is_switched_off(home, tmp_path):
    root = Path(add(home, make_bundle(tmp_path / "kit", mcpServers={"db": SERVER}))["root"])
    shelf.trust(home, "kit")
    (root / "serve").touch()
    assert (active(home), shelf.show(home, "kit")["state"]) == ([], "changed")
    assert "changed since it was trusted" in load(home).warnings[0]


def test_a_failed_update_keeps_what_is_installed(home, tmp_path):
    add(home, source := make_bundle(tmp_path / "kit", ACTIVE))
    shelf.trust(home, "kit")
    write_files(source, {".mcp.json": "{"})
    with pytest.raises(UsageError, match=r"\.mcp\.json, line 1"):
        shelf.update(home, "kit")
    assert len(active(home)) == 2


def test_it_says_what_it_ignores(home, tmp_path):
    events = {"Notification": [], "Stop": [{"hooks": [{"type": "prompt", "prompt": "Done?"}]}]}
    content = {"agents/a.md": "A", "commands/empty.md": "", "real": "x"}
    source = make_bundle(
        tmp_path / "kit", content, hooks=events, mcpServers={"s": {"type": "sse", "url": "u"}}
    )
    (tmp_path / "secret").write_text("hush")
    for name, target in {"out": "../secret", "loop": "loop", "inner": source / "real", "self": "."}.items():
        (source / name).symlink_to(target)
    os.mkfifo(source / "pipe")
    added = add(home, source)
    told = "\n".join(added["ignored"])
    for part in ("agents", "Notification", "type prompt", "type sse", "out:", "loop:", "pipe:", "empty.md"):
        assert part in told
    root = Path(added["root"])
    assert (os.path.lexists(root / "out"), (root / "inner").resolve()) == (False, root / "real")


@pytest.mark.parametrize(
    ("content", "manifest", "message"),
    [
        ({}, {"name": "../up"}, "must be up to 64"),
        ({}, {"skills": "../"}, "not in the bundle"),
        ({"hooks/hooks.json": '{"hooks": {"Stop": [], "Stop": []}}'}, {}, "'Stop' is repeated"),
        ({"hooks/hooks.json": {"hooks": {"Stop": [{"command": "x"}]}}}, {}, "hooks.json: Stop: .*`hooks`"),
        (hooks("PreToolUse", "true", "(Bash"), {}, "matcher"),
        (hooks("PreToolUse", "a\0b"), {}, "NUL"),
        (hooks("PreToolUse", "\ud800"), {}, "cannot be used"),
        ({".mcp.json": {"db": {}}}, {}, "either a command or a url"),
        ({"big": "x" * 200_000}, {}, "holds at most"),
    ],
)
def test_a_bad_bundle_is_refused_and_leaves_nothing(home, tmp_path, monkeypatch, content, manifest, message):
    monkeypatch.setattr(files, "MOST_BYTES", 100_000)
    with pytest.raises(UsageError, match=message):
        add(home, make_bundle(tmp_path / "kit", content, **manifest))
    assert os.listdir(home / "plugins") == [".lock"]


def test_a_git_url_gives_a_recorded_commit_and_runs_nothing(home, tmp_path):
    ran, user = tmp_path / "ran", Path.home()
    config = f'[core]\nhooksPath = {user}/hooks\n[filter "x"]\nsmudge = touch {ran}\n'
    write_files(user, {".gitconfig": config, "hooks/post-checkout": f"#!/bin/sh\ntouch {ran}"})
    (user / "hooks/post-checkout").chmod(0o755)
    source = write_files(tmp_path / "market", {".gitattributes": "* filter=x"})
    commit_all(make_bundle(source / "plugins/kit/vendor"))
    make_bundle(source / "plugins/kit", version="1")
    first = commit_all(source)
    git(source, "tag", "v1")
    make_bundle(source / "plugins/kit", version="2")
    second = commit_all(source)

    pinned = add(home, source.as_uri(), "v1", "plugins/kit")
    assert (pinned["commit"], pinned["version"]) == (first, "1")
    assert pinned["ignored"] == ["plugins/kit/vendor: submodules are not fetched"]
    shelf.remove(home, "kit")
    assert add(home, source.as_uri(), None, "plugins/kit")["commit"] == second
    make_bundle(source / "plugins/kit", version="3")
    assert commit_all(source) == shelf.update(home, "kit")["commit"]
    assert (ran.exists(), list(home.rglob(".git"))) == (False, [])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("--upload-pack=true", "neither a directory nor a git URL"),
        ("ext::true", "neither a directory nor a git URL"),
        ("file://ana:hush@/absent", "holds credentials"),
        ("file:///absent?token=hush", "holds credentials"),
        ("file:///absent", "git clone failed"),
    ],
)
def test_a_bad_source_is_refused(home, source, message):
    with pytest.raises(UsageError, match=message) as refused:
        add(home, source)
    assert "hush" not in str(refused.value)
