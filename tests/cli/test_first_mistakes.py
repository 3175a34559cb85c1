"""What a newcomer gets wrong, and whether the answer says what to do next."""

import socket
from importlib import metadata
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from agentd.cli.parser import build_parser
from agentd.doctor.config import invalid
from ports.errors import UsageError, extra_needed, require_extra
from tests.folders.support import put


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("run --modle=x hi", "agentd run: unknown flag '--modle'; did you mean '--mode' or '--model'?"),
        ("run --yes hi", "see `agentd run --help`"),
        ("run fix the test", "unexpected 'the test'; put text of several words in quotes"),
        ("service install --usr", "agentd service install: unknown flag '--usr'; did you mean '--user'?"),
    ],
)
def test_leftover_words(line, said, capsys):
    with pytest.raises(SystemExit, match="2"):
        build_parser().parse_args(line.split())
    assert said in capsys.readouterr().err


def test_a_prompt_in_place_of_a_command(capsys):
    with pytest.raises(SystemExit, match="2"):
        build_parser().parse_args(["Fix the test"])
    assert "a prompt goes after `run`" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("model", "like"),
    [("claude-x", "anthropic/claude-x"), ("a.json", "script/a.json"), ("x", "ollama/qwen3/high")],
)
async def test_a_model_without_its_provider(rig, model, like):
    with pytest.raises(UsageError, match=f"like {like}$"):
        await rig.run(request={"model": model})


async def test_a_spent_script(rig):
    (rig.cwd / "none.json").write_text("[]")
    result = await rig.run(request={"model": "script/none.json"})
    assert "use a new --session" in result.error.message


async def test_an_agents_script_that_is_not_executable(rig):
    script = "#!/bin/sh\n"
    put(rig.cwd, {"AGENTD_ROOT": "", "ana/AGENTS.md": "x"})
    put(rig.cwd / "ana/tools", {"hi": script, "notes.txt": "x", "lib/helper": script})
    for path in ("hi", "lib/helper"):
        (rig.cwd / "ana/tools" / path).chmod(0o644)
    async with rig.open() as agent:
        [warning] = (await agent.service.agents.inspect("ana", str(rig.cwd))).warnings
    assert "tools/hi is not executable; run chmod +x" in warning


def test_the_doctor_does_not_blame_the_config_for_a_missing_extra():
    assert "pipx install" in invalid(extra_needed("mcp", "[mcp.servers]")).fix


def test_a_missing_extra_names_a_command_that_changes_an_installation():
    with pytest.raises(UsageError, match=r"pipx install --force '\.\[mcp\]'"):
        require_extra("no_such_module", "mcp", "this")


@pytest.mark.parametrize("model", [None, "anthropic/claude-sonnet-5-5"])
@pytest.mark.parametrize(("service", "said"), [(False, "export it"), (True, "agentd/keys .* restart")])
async def test_a_missing_key_says_where_this_process_looks(rig, monkeypatch, tmp_path, model, service, said):
    if service:
        monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "credentials"))
    with pytest.raises(UsageError, match=said):
        await rig.run(config={"model": model})


async def test_an_unknown_agent(rig):
    with pytest.raises(UsageError, match="agentd agent new"):
        await rig.run(request={"agent": "scribe"})


async def test_a_model_server_that_is_down(rig):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = {"api": "openai-chat", "base_url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"}
        config = {"model": "down/x", "providers": {"down": down}, "retry": {"max_attempts": 1}}
        result = await rig.run(config=config)
    assert "Check that the server is up" in result.error.message


@pytest.mark.parametrize(
    ("at_home", "mode", "warnings"), [(True, "standard", 1), (True, "readonly", 0), (False, "standard", 0)]
)
async def test_the_home_directory_is_said_to_be_unwritable(rig, monkeypatch, at_home, mode, warnings):
    if at_home:
        monkeypatch.setenv("HOME", str(rig.cwd))
    await rig.run("Hello.", request={"mode": mode})
    assert sum("never a writable workspace" in repr(event) for event in rig.events) == warnings


def test_every_pin_installs_on_the_oldest_python():
    """`make demo` installs the pins, and Debian 12 stays on an early 3.11."""
    pins = (Path(__file__).parents[2] / "constraints.txt").read_text().lower().replace("_", "-").split()
    needs = {
        one.name: SpecifierSet(one.metadata.get("Requires-Python") or "")
        for one in metadata.distributions()
        if f"{canonicalize_name(one.name)}=={one.version}" in pins
    }
    assert needs
    assert [name for name, pythons in needs.items() if "3.11.0" not in pythons] == []
