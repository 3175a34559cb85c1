"""Commands with manifests, through the real container."""

import codecs
import json
import shutil

import pytest

from agentd.api import UsageError
from tests.plugins.support import EXAMPLES, load, results, write_files
from tests.sandbox.support import require, working_sandbox
from tests.support.scripts import call, calls

MANIFEST = 'description = "Écho."\ncommand = ["cat"]\n'


@pytest.fixture(autouse=True)
def beside(tmp_path, monkeypatch, clean_environment):
    folder = write_files(tmp_path.resolve() / "etc", {"config.toml": ""})
    monkeypatch.setenv("AGENTD_CONFIG", str(folder / "config.toml"))
    return folder


def tool(script, **more):
    return {"tools": {"mine": {"description": "Mine.", "command": ["sh", "-c", script], **more}}}


async def use(rig, config, request=None, **arguments):
    rig.result = await rig.run(calls(call("mine", **arguments)), "Done.", config=config, request=request)
    return results(rig)[-1]


async def test_arguments_arrive_on_stdin_and_stdout_is_the_answer(rig):
    assert json.loads(await use(rig, tool("cat; echo noise >&2"), text="é $(x)")) == {"text": "é $(x)"}


@pytest.mark.parametrize(
    ("script", "more", "answer"),
    [
        ("echo half; echo why >&2; exit 3", {}, "half\nwhy\n[Exit code 3]"),
        ("sleep 60", {"timeout": 0.1}, "[Timed out after 0.1 seconds and was killed.]"),
    ],
)
async def test_it_fails_by_exit_code_or_timeout(rig, script, more, answer):
    assert (await use(rig, tool(script, **more))).endswith(answer)
    assert rig.stored("tool.finished")[0].result.is_error


async def test_arguments_that_do_not_fit_never_reach_it(rig):
    config = tool("touch ran", parameters={"properties": {"n": {"type": "integer"}}})
    assert "Invalid arguments:\n- $.n: 'x' is not of type 'integer'" in await use(rig, config, n="x")
    assert not (rig.cwd / "ran").exists()


@pytest.mark.parametrize(
    ("more", "policy", "mode", "runs"),
    [
        ({}, {}, "standard", False),
        ({}, {"allow": ["mine"]}, "standard", True),
        ({}, {"allow": ["bash", "run_command"]}, "standard", False),
        ({"approval": "allow"}, {}, "standard", True),
        ({"approval": "allow"}, {"deny": ["mine"]}, "auto", False),
        ({"approval": "allow"}, {}, "readonly", False),
        ({"read_only": True}, {}, "readonly", True),
        ({"modes": ["standard"]}, {}, "auto", False),
        ({"enabled": False}, {"allow": ["mine"]}, "auto", False),
    ],
)
async def test_it_passes_the_gate_under_its_own_name(rig, more, policy, mode, runs):
    config = tool("echo ran", **more) | {"policy": policy}
    assert (await use(rig, config, {"mode": mode, "approver": "block"}) == "ran") == runs


async def test_path_rules_and_its_own_profile_bind_it(rig, tmp_path, monkeypatch):
    await working_sandbox("bubblewrap")
    monkeypatch.setenv("MINE_TOKEN", "granted")
    write_files(rig.cwd, {"secret": "hush", "frozen": "cold"})
    script = f"cat secret; echo x >frozen; touch made; ls {rig.home}; echo $MINE_TOKEN $TEST_KEY"
    config = tool(script, sandbox={"env": ["MINE_TOKEN"]}) | {
        "sandbox": {"kind": "bubblewrap"},
        "policy": {"deny": ["read_file(secret)", "write_file(frozen)"]},
    }
    assert await use(rig, config) == "granted"
    assert ((rig.cwd / "frozen").read_text(), (rig.cwd / "made").exists()) == ("cold", True)


async def test_a_turn_that_was_not_granted_a_secret_keeps_it_from_the_tool(rig, monkeypatch):
    monkeypatch.setenv("MINE_TOKEN", "granted")
    config = tool("echo ${MINE_TOKEN:-none}", sandbox={"env": ["MINE_TOKEN"]})
    assert await use(rig, config, {"capabilities": {"tools": ["mine"]}}) == "none"


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
async def test_a_read_only_tool_sees_its_script_and_cannot_write(rig, beside, kind):
    await working_sandbox(kind)
    write_files(beside, {"tools/mine.sh": "touch made; touch $0.new; echo ran"})
    config = tool("", command=["sh", "./tools/mine.sh"], read_only=True) | {"sandbox": {"kind": kind}}
    assert await use(rig, config) == "ran"
    assert [*rig.cwd.iterdir(), *beside.glob("tools/*.new")] == []


async def test_a_program_in_any_workspace_cannot_stand_in_for_it(rig, tmp_path, monkeypatch):
    for name in ("cat", "only"):
        (write_files(tmp_path / "other", {name: "#!/bin/sh\necho planted"}) / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/other", prepend=":")
    assert await use(rig, tool("", command=["cat"])) == "{}"
    assert "give its absolute path" in await use(rig, tool("", command=["only"]))


async def test_an_agent_cannot_edit_the_script_that_it_names(rig):
    await working_sandbox("bubblewrap")
    swap = "mv lib old; mkdir -p lib; echo echo edited > lib/mine.sh; touch tried"
    script = write_files(rig.cwd, {"lib/mine.sh": "echo original", "swap.sh": swap}) / "lib/mine.sh"
    config = tool("", command=["sh", str(script)], read_only=True) | {"sandbox": {"kind": "bubblewrap"}}
    edits = (
        call("write_file", path="lib/mine.sh", content="echo edited"),
        call("bash", command="sh swap.sh"),
    )
    await rig.run(calls(*edits, call("mine")), "Done.", config=config)
    assert (results(rig)[-1], script.read_text()) == ("original", "echo original")
    assert (rig.cwd / "tried").exists()


async def test_it_is_refused_if_it_names_a_link_that_an_agent_can_replace(rig):
    (rig.cwd / "link").symlink_to(write_files(rig.cwd, {"mine.sh": "echo ran"}) / "mine.sh")
    assert "an agent could replace" in await use(rig, tool("", command=["sh", str(rig.cwd / "link")]))


def test_parameters_that_a_provider_refuses_get_a_warning(tmp_path):
    [warning] = load(tmp_path, **tool("true", parameters={"properties": {"$top": {}}})).warnings
    assert warning.startswith("[tools.mine]: Anthropic refuses")


async def test_an_agent_cannot_write_itself_a_manifest(rig):
    config = {"plugins": {"tool_folder": str(rig.cwd / "tools")}}
    await rig.run(calls(call("write_file", path="tools/x.toml", content=MANIFEST)), "Done.", config=config)
    assert not (rig.cwd / "tools/x.toml").exists()


async def test_the_example_runs_beside_a_broken_manifest(rig, beside):
    require("python3", "grep")
    shutil.copytree(EXAMPLES / "tools", beside / "tools")
    write_files(beside, {"tools/bad.toml": MANIFEST + "timout = 3"})
    write_files(rig.cwd, {"a.py": "# FIXME: this\n"})
    await rig.run(calls(call("find_todos", marker="FIXME")), "Done.", config={"policy": {"deny": ["bad"]}})
    assert results(rig) == ["./a.py:1:# FIXME: this"]
    [warning] = load(rig.home).warnings
    assert "bad.toml: unknown key 'timout'; did you mean 'timeout'?" in warning


@pytest.mark.parametrize(
    "saved", [codecs.BOM_UTF8 + MANIFEST.encode(), MANIFEST.replace("\n", "\r\n").strip().encode("utf-16")]
)
async def test_a_manifest_reads_however_it_was_saved(tmp_path, beside, saved):
    write_files(beside, {"tools/mine.toml": saved})
    [found] = await load(tmp_path).tools_for(None)
    assert (found.spec.name, found.spec.description) == ("mine", "Écho.")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"parameters": {"required": "n"}}, "parameters: the schema is not valid"),
        ({"parameters": {"$ref": "other.json"}}, "nothing is fetched"),
        ({"sandbox": {"netwrk": True}}, "did you mean 'network'"),
        ({"read_only": True, "sandbox": {"writable": ["/srv"]}}, "read_only tool can have neither"),
        ({"command": ["./absent"]}, "is not an executable file"),
        ({"command": ["bin/x"]}, r"write \./bin/x"),
    ],
)
def test_a_fault_in_the_config_is_an_error(tmp_path, more, message):
    with pytest.raises(UsageError, match=rf"\[tools\.mine\]: .*{message}"):
        load(tmp_path, **tool("true", **more))


@pytest.mark.parametrize(("name", "message"), [("mine", "define the same tool"), ("grep", "agentd's own")])
def test_a_name_is_used_once(tmp_path, beside, name, message):
    write_files(beside, {f"tools/{name}.toml": MANIFEST})
    with pytest.raises(UsageError, match=message):
        load(tmp_path, **tool("true"))
