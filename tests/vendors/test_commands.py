"""Each CLI's command line, and the files that it is given."""

import json
import shlex
import tomllib
from pathlib import Path

import pytest

from adapters.vendors.capabilities import model_and_variant, parse_choice
from adapters.vendors.cli import Endpoint, Job, Prompt
from adapters.vendors.home import Folders
from adapters.vendors.identity import Identity, load_identity, parse_identity
from adapters.vendors.registry import cli_named
from adapters.vendors.user_settings import read_user_settings
from ports.errors import UsageError
from ports.messages import Image
from ports.vendors import VendorSettings

CHANNEL = Endpoint("http://127.0.0.1:1/mcp", "the-secret")
CLAUDE = (
    "--print --verbose --input-format stream-json --output-format stream-json --replay-user-messages "
    "--include-partial-messages {}--append-system-prompt-file /p/setup/system.md "
    "--system-prompt-snapshot off --setting-sources '' --settings /p/setup/settings.json "
    "--mcp-config /p/setup/mcp.json --strict-mcp-config --permission-mode dontAsk --tools {}"
)
AGY = "--dangerously-skip-permissions --input-format stream-json --output-format stream-json --add-dir /w"
PLAIN = {
    "claude-code": CLAUDE.format("", "'' --disable-slash-commands"),
    "codex": "exec --json --skip-git-repo-check --dangerously-bypass-hook-trust",
    "gemini-cli": "--output-format stream-json --skip-trust --approval-mode default "
    "--allowed-mcp-server-names=agentd",
    "opencode": "run --format json --thinking --agent agentd --title agentd",
    "agy": AGY,
}
FULL = {
    "claude-code": CLAUDE.format(
        "--model a/m --effort high --resume R --allow-account-switch ",
        "Skill,Bash,Read,Write,Edit,NotebookEdit,Grep,Glob,WebSearch --plugin-dir /plugins --more",
    ),
    "codex": "exec resume R --image=/p/setup/image-1.png --json --skip-git-repo-check --model a/m "
    "--dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust --more",
    "gemini-cli": "--output-format stream-json --skip-trust --model a/m --resume R --approval-mode yolo "
    "--allowed-mcp-server-names=agentd --more",
    "opencode": "run --format json --thinking --agent code-reviewer --title code-reviewer --model a/m "
    "--variant high --session R --file=/p/setup/image-1.png --more",
    "agy": f"{AGY} --conversation=R --model a/m --effort high --more",
}


def job(settings=None, **fields):
    usual = {"model": None, "effort": None, "system": "Be good.", "prompt": Prompt("Hello"), "mcp": CHANNEL}
    return Job(VendorSettings(**settings or {}), Folders(Path("/p")), cwd="/w", **usual | fields)


@pytest.mark.parametrize("cli", PLAIN)
def test_the_plain_command(cli):
    invocation = cli_named(cli).invocation(job())
    assert invocation.args == shlex.split(PLAIN[cli])
    assert any("Be good." in content for content in invocation.files.values())
    assert all(path.is_relative_to("/p") for path in invocation.files)


@pytest.mark.parametrize("cli", FULL)
def test_the_command_with_everything(cli):
    full = job(
        {"args": ["--more"], "plugin_dirs": ["/plugins"]},
        model="a/m",
        effort="high",
        resume="R",
        prompt=Prompt("Hello", (Image("image/png", "AAAA"),)),
        identity=Identity("Code Reviewer!", team="platform"),
        gate=CHANNEL,
        hook="ask",
        has_own_tools=True,
        native=True,
    )
    assert cli_named(cli).invocation(full).args == shlex.split(FULL[cli])


@pytest.mark.parametrize(
    ("cli", "file", "key"),
    [
        ("claude-code", "setup/mcp.json", "mcpServers"),
        ("codex", "home/.codex/config.toml", "mcp_servers"),
        ("gemini-cli", "home/.gemini/settings.json", "mcpServers"),
        ("opencode", "setup/config/opencode/opencode.json", "mcp"),
    ],
)
def test_mcp_servers_are_none_the_users_or_a_merged_set(cli, file, key):
    def servers(**settings):
        users = {key: {"users": {"command": "u"}, "agentd": {"command": "impostor"}}}
        made = job(settings, user_settings=users, has_own_tools=bool(settings))
        text = cli_named(cli).invocation(made).files[Path("/p", file)]
        assert "impostor" not in text
        return sorted((tomllib if file.endswith("toml") else json).loads(text)[key])

    assert servers() == ["agentd"]
    assert servers(user_mcp=True) == ["agentd", "users"]
    assert servers(user_mcp=True, mcp_servers={"ours": {"command": "o"}}) == ["agentd", "ours", "users"]


@pytest.mark.parametrize("cli", PLAIN)
def test_a_prompt_is_never_one_of_the_clis_commands(cli):
    for text in (" /logout", "!ls", "\ufeff/logout"):
        assert b"The user says:" in cli_named(cli).message(Prompt(text))


def test_thinking_is_a_variant_of_opencodes():
    cli = cli_named("opencode")
    model, variant = model_and_variant(cli, parse_choice(cli, "opencode/a/m/Thinking"))
    args = cli.invocation(job(model=model, variant=variant)).args
    assert args[-4:] == ["--model", "a/m", "--variant", "thinking"]


def test_an_identity_is_read_as_its_writers_save_it(tmp_path):
    text = '---\n# a note\nagent_id: rev: 1\nagent_name: "Code Reviewer"\ntool_access: all\n---\n\nBody.\n'
    (tmp_path / "a.md").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert load_identity(str(tmp_path / "a.md"), {}) == Identity("rev: 1", "Code Reviewer", "", "Body.")
    assert load_identity(None, {"AW_AGENTS_PATH": str(tmp_path / "absent")}) == Identity()
    assert parse_identity("---\nteam: a\nBody.") == Identity(body="---\nteam: a\nBody.")


def test_the_users_settings_may_have_comments(tmp_path):
    path = tmp_path / "opencode.jsonc"
    path.write_text('\ufeff{ // why\n"url": "http://a/*,}", /* and\nso */ "list": [1,],\n}')
    assert read_user_settings(tmp_path / "opencode.json") == {"url": "http://a/*,}", "list": [1]}
    path.write_text('/*\n*/ {\n"a": }')
    with pytest.raises(UsageError, match=r"opencode\.jsonc is not valid: .* line 3"):
        read_user_settings(path)
