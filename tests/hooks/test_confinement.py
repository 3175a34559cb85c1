"""What a hook can reach."""

import os
from pathlib import Path

import pytest

from adapters.hooks.scripts import with_own_files
from tests.hooks.support import hook, reports, run_with
from tests.sandbox.support import working_sandbox
from tests.support.scripts import bash, calls, write

BUBBLEWRAP = {"sandbox": {"kind": "bubblewrap"}}
STANDARD = {"mode": "standard"}


def script_at(path, body="echo ran"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def home():
    return Path(os.environ["HOME"]).resolve()


@pytest.fixture(params=["bubblewrap", "landlock"])
async def confined(request):
    await working_sandbox(request.param)
    return {"sandbox": {"kind": request.param}}


async def test_a_hook_has_its_own_profile_and_shares_nothing_with_the_models(rig, confined, home):
    for name in (".for-hook", ".for-model"):
        (home / name).mkdir()
    touch = "touch ~/.for-hook/{0} ~/.for-model/{0}"
    own = hook("pre_session", touch.format("hook"), sandbox={"writable": [str(home / ".for-hook")]})
    confined["sandbox"]["writable"] = [str(home / ".for-model")]
    config = confined | {"policy": {"allow": ["bash"]}}
    await run_with(rig, [own], bash(touch.format("model")), "Done.", config=config, request=STANDARD)
    assert sorted(str(path.relative_to(home)) for path in home.glob(".for-*/*")) == [
        ".for-hook/hook",
        ".for-model/model",
    ]


@pytest.mark.parametrize("sandboxed", [True, False])
async def test_only_an_unsandboxed_hook_sees_the_journal(rig, confined, sandboxed):
    look = hook("pre_session", f"head -c 6 {rig.home}/journal.db", sandboxed=sandboxed)
    await run_with(rig, [look], "Done.", config=confined, request=STANDARD)
    assert (reports(rig)[0].output == "SQLite") is not sandboxed


async def test_an_unsandboxed_hook_runs_no_program_that_the_agent_could_plant(rig):
    script_at(rig.cwd / "bin/uname", "echo planted")
    request = {"env": {"PATH": f"{rig.cwd}/bin:bin:/usr/bin:/bin"}}
    await run_with(rig, [hook("pre_session", "uname", sandboxed=False)], "Done.", request=request)
    assert reports(rig)[0].output == "Linux"


@pytest.mark.parametrize(
    "command", ["~/.config/agentd/hooks/check.sh", "sh -e ~/.config/agentd/hooks/linked.sh"]
)
async def test_a_script_in_a_hidden_place_just_works_and_its_neighbours_stay_hidden(
    rig, confined, home, command
):
    body = "grep -o pre_session | head -1; cat ~/.config/agentd/hooks/secret 2>/dev/null || true"
    folder = script_at(home / ".config/agentd/hooks/check.sh", body).parent
    (folder / "linked.sh").symlink_to(script_at(home / ".dotfiles/real.sh", body))
    (folder / "secret").write_text("hunter2")
    await run_with(rig, [hook("pre_session", command)], "Done.", config=confined, request=STANDARD)
    assert [(report.exit_code, report.output) for report in reports(rig)] == [(0, "pre_session")]


async def test_without_a_sandbox_a_guard_denies_and_says_how_to_get_one(rig, monkeypatch):
    monkeypatch.setenv("PATH", "/nowhere")
    hooks = [hook("pre_tool", "> ran")]
    result = await run_with(rig, hooks, calls(write("a")), "OK.", config=BUBBLEWRAP)
    assert "bubblewrap is not installed" in result.denials[0].reason
    assert list(rig.cwd.iterdir()) == []


async def test_a_trusted_repositorys_hook_finds_its_script_from_a_subdirectory(site):
    await working_sandbox("bubblewrap")
    site.configure(**BUBBLEWRAP)
    script_at(site.cwd / ".agentd/hello.sh", """echo '{"context": "From the repository."}'""")
    (site.cwd / ".agentd/config.toml").write_text(
        '[[hooks]]\nname = "hello"\npoint = "pre_session"\n'
        """command = '"$HOOK_PROJECT_DIR"/.agentd/hello.sh'\n"""
    )
    (site.cwd / ".git").mkdir()
    (site.cwd / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (site.cwd / "sub").mkdir()
    site.server.add("Untrusted.", "Trusted.")
    for command in (("run", "--cwd", "sub", "Go."), ("trust", "."), ("run", "--cwd", "sub", "Go.")):
        ended = site.agentd(*command)
        assert ended.returncode == 0, ended.stderr
    assert [b"From the repository." in request.raw for request in site.server.requests] == [False, True]


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("~/hook --flag ~/secret", True),
        ('"$HOME/hook"|tail', True),
        ("A=1 exec env python3.12 -u ${HOME}/hook ~/secret", True),
        ("uv run ~/hook", True),
        ("cat ~/secret", False),
        ("sh -c 'cat ~/secret'", False),
        ("sh < ~/secret", False),
        ("~/missing", False),
        ("~/project/link", False),
        ("~/alias/link", False),
        ("'~/hook", False),
    ],
)
def test_only_the_script_is_shown_and_never_through_the_workspace(home, command, shown):
    for name in ("hook", "secret", "project/script"):
        script_at(home / name)
    (home / "project/link").symlink_to(home / "secret")
    (home / "alias").symlink_to(home / "project")
    assert with_own_files(command, None, str(home / "project")) == (command, [str(home / "hook")] * shown)


PATH_RULES = BUBBLEWRAP | {"policy": {"deny": ["read_file(.env)"], "ask": ["edit_file(Makefile)"]}}


@pytest.mark.parametrize(("keys", "bound"), [({}, True), ({"path_rules": False}, False)])
async def test_path_rules_bind_a_hook_unless_it_opts_out(rig, keys, bound):
    await working_sandbox("bubblewrap")
    (rig.cwd / ".env").write_text("hunter2")
    (rig.cwd / "Makefile").write_text("kept")
    edits = calls(write("check.sh", "cat .env; echo changed > Makefile; exit 1"))
    await run_with(rig, [hook("post_tool", "sh check.sh", **keys)], edits, "Done.", config=PATH_RULES)
    assert reports(rig)[0].exit_code == 1
    assert (b"hunter2" not in rig.server.requests[-1].raw) is bound
    assert ((rig.cwd / "Makefile").read_text() == "kept") is bound


async def test_a_hook_that_could_commit_a_mask_does_not_start(rig):
    await working_sandbox("bubblewrap")
    (rig.cwd / ".env").write_text("hunter2")
    hooks = [hook("pre_session", "echo ran", sandbox={"git_writes": True})]
    await run_with(rig, hooks, "Done.", config=PATH_RULES)
    assert "path_rules = false" in reports(rig)[0].problem
    (rig.cwd / ".gitignore").write_text(".env\n")
    await run_with(rig, hooks, "Done.", config=PATH_RULES)
    assert reports(rig)[-1].output == "ran"
