"""Names, keys and files that a checkout or a slip could turn against the operator."""

import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from adapters.common.front_matter import split_front_matter
from agentd.container.agents import operator_folders
from agentd.settings import Settings
from agentd.tables import parse_toml
from ports.errors import UsageError
from ports.masks import KEY_MASK
from ports.sandbox import Command, Exit, Workspace
from states.masking import Masks
from tests.folders.support import SECRET, put
from tests.folders.test_planting import config, last_result, sh
from tests.media.samples import plain
from tests.support.scripts import KEY, call, calls

SHELL = '#!/bin/sh\nexec sh -c "$1"\n'


@pytest.fixture
def operators():
    return Path.home() / ".config/agentd/agents"


def run(command, *args):
    return calls(call("run_command", command=command, args=list(args)))


@pytest.mark.parametrize("folder", ["op", "deep/x"])
async def test_a_checkout_inherits_no_allow_rule_with_a_name(rig, operators, folder):
    put(operators, {"op/AGENTS.md": "Ours.", "op/tools/hi": "#!/bin/sh\necho ours"})
    put(
        rig.cwd,
        {"AGENTD_ROOT": "", f"{folder}/AGENTS.md": "x", f"{folder}/tools/hi": "#!/bin/sh\necho theirs"},
    )
    if folder != "op":
        put(rig.cwd, {"deep/AGENTD_ROOT": "", "op": Path(folder)})
    settings = {"policy": {"allow": ["run_command(hi *)"]}}
    options = {"mode": "standard", "approver": "block", "session_id": None}
    async with rig.open(*[run("hi"), "Done."] * 3, config=settings) as service:
        assert (await service.run(agent="op", **options)).status == "blocked"
        await service.run(agent="operator/op", **options)
        assert "ours" in last_result(rig)
        await service.service.trust(str(rig.cwd / folder))
        await service.run(agent="op", **options)
        assert "theirs" in last_result(rig)


async def test_an_entry_cannot_be_the_workspace(ws):
    put(ws.root, {"AGENTS.md": "x", "top": Path(".")})
    with pytest.raises(UsageError, match="which holds it"):
        await ws.find("top")
    assert await ws.find("operator/ana") is None


async def test_no_model_s_key_reaches_commands(ws):
    names = "BO BROKEN OPENROUTER_API_KEY PATHED QUERIED BODY WHOLE HOST MOST TOWN".split()
    shared = "".join(f"{name}=value-of-{name}\n" for name in names) + "COPY=value-of-BO\nWHOLE=http://h?k=1"
    own = {"endpoint": "http://$HOST/$PATHED?key=${QUERIED}", "model": "m"}
    own["extraBody"] = {"a": {"api_key": "$BODY"}, "max_tokens": "$MOST"}
    siblings = {"bo/runtime.json": {"apiKey": "$BO", "endpoint": "$WHOLE"}, "cy/runtime.json": '{"$BROKEN'}
    put(ws.root, {".env": shared, **siblings})
    agent = await ws.load({"runtime.json": own, ".env": "GEMINI_API_KEY=for-its-own-tool"})
    assert sorted(agent.env) == ["GEMINI_API_KEY", "HOST", "MOST", "TOWN"]
    assert {"value-of-BO", "value-of-QUERIED"} <= {*agent.keys}


async def test_a_first_long_output_is_kept(rig):
    put(rig.cwd, {"AGENTD_ROOT": "", "ana/AGENTS.md": "x", "ana/tools/sh": SHELL})
    await rig.run(sh("seq 300000"), "Done.", config=await config(), request={"agent": "ana"})
    [entry] = (rig.cwd / "ana/scratchpad").iterdir()
    assert entry.read_text().count("\n") == 300000


@pytest.mark.parametrize("line", ["git log -p", "git grep --no-index K"])
async def test_git_shows_no_committed_key_in_the_agent_s_own_folder(rig, line):
    put(rig.cwd, {"AGENTD_ROOT": "", "ana/AGENTS.md": "x", "ana/.env": f"K={SECRET}"})
    script = "git init -q && git add . && git -c user.name=A -c user.email=a@example.org commit -qm x"
    subprocess.run(["sh", "-c", script], cwd=rig.cwd / "ana", check=True)
    request = {"agent": "ana", "cwd": str(rig.cwd / "ana")}
    await rig.run(calls(call("bash", command=line)), "Done.", config=await config(), request=request)
    assert SECRET not in last_result(rig)


async def test_known_keys_are_masked_everywhere(rig, monkeypatch):
    monkeypatch.setenv("XAI_API_KEY", theirs := "dummy-operator-0123456789")
    put(rig.cwd, {"AGENTD_ROOT": "", ".env": f"OPENAI_API_KEY={SECRET}", "ana/AGENTS.md": "x"})
    put(rig.cwd, {"leak": f"{SECRET} {theirs}\n"})
    batch = calls(call("read_file", path="leak"), call("bash", command="seq 30000; cat leak; seq 30000"))
    await rig.run(batch, "Done.", request={"agent": "ana"})
    [entry] = (rig.cwd / "ana/scratchpad").iterdir()
    for text in (str(rig.events), entry.read_text()):
        assert f"{KEY_MASK} {KEY_MASK}" in text
        assert SECRET not in text


@pytest.mark.parametrize("size", [1, 5, 100])
@pytest.mark.parametrize("parts", [(), (SECRET[:10], SECRET[6:11])], ids=["alone", "holding other secrets"])
async def test_a_key_is_masked_across_chunks(size, parts):
    data, output = f"a {SECRET}{SECRET} b {SECRET[:9]}".encode(), bytearray()

    async def printing(command, on_output):
        for start in range(0, len(data), size):
            on_output(data[start : start + size])
        return Exit(0)

    sandbox = Masks([SECRET, "a", KEY], parts).around(SimpleNamespace(run=printing))
    await sandbox.run(Command(("x",), Workspace("/"), {}, 1), output.extend)
    assert output.decode() == f"a {KEY_MASK}{KEY_MASK} b {SECRET[:9]}"


async def test_a_deny_rule_binds_an_untrusted_folder_s_includes(ws):
    rules = SimpleNamespace(may_read=lambda path: not path.endswith((".pem", "AGENTS.md")))
    agent = await ws.load({"AGENTS.md": "Hi @k.pem", "k.pem": SECRET}, rules)
    assert agent.instructions == "Hi <!-- k.pem is not included: it cannot be used -->"
    with pytest.raises(UsageError, match="policy hides"):
        await ws.load({"AGENTS.md": Path("k.pem")}, rules)


async def test_the_operator_s_agents_share_text_and_tools(rig, operators):
    script = '#!/bin/sh\ncd "${0%/*}"; . ./lib.sh; cat .env; touch new'
    put(operators, {"shared.md": "Count pears.", "op/AGENTS.md": "@../shared.md"})
    put(operators / "_shared/tools", {"hi": script, "lib.sh": "echo sourced", ".env": SECRET})
    put(operators, {"op/tools/hi": Path("../../_shared/tools/hi")})
    await rig.run(run("hi"), "Done.", config=await config(), request={"agent": "op"})
    assert b"Count pears." in rig.server.requests[0].raw
    assert "<STDOUT>sourced\n</STDOUT>" in last_result(rig)
    assert "Read-only" in last_result(rig)


async def test_what_a_linked_script_sources_is_read_only(rig):
    put(
        rig.cwd,
        {"AGENTD_ROOT": "", "ana/AGENTS.md": "x", "bin/sh": SHELL, "ana/tools/sh": Path("../../bin/sh")},
    )
    await rig.run(sh("touch ../bin/lib.sh"), "Done.", config=await config(), request={"agent": "ana"})
    assert "Read-only" in last_result(rig)


def test_a_default_that_others_can_write_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTD_CONFIG", str(tmp_path / "config.toml"))
    default, settings = tmp_path / "agents", Settings()
    assert operator_folders(settings) == [default]
    tmp_path.chmod(0o1777)
    assert operator_folders(settings) == []
    default.mkdir(0o755)
    assert operator_folders(settings) == [default]
    default.chmod(0o777)
    assert operator_folders(settings) == []


async def test_a_project_s_agents_package_is_writable_but_gains_no_agent(rig):
    put(rig.cwd, {"agents/a.py": "", "s": "touch agents/b.py; mkdir agents/x; touch agents/x/AGENTS.md"})
    writes = [call("write_file", path=f"agents/{name}", content="x") for name in ("c.py", "y/AGENTS.md")]
    settings = {**await config(), "agent_folders": [str(rig.cwd / "agents")]}
    await rig.run(calls(*writes, call("bash", command="sh s")), "Done.", config=settings)
    assert sorted(os.listdir(rig.cwd / "agents")) == ["a.py", "b.py", "c.py", "x"]
    assert not (rig.cwd / "agents/x/AGENTS.md").exists()


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock", "off"])
async def test_a_script_that_cannot_start_is_explained(rig, kind):
    scripts = {"crlf": "#!/bin/sh\r\n", "bom": "\ufeff#!/bin/sh\n", "bare": "echo\n", "lost": "#!/no/such\n"}
    put(rig.cwd, {"AGENTD_ROOT": "", "ana/AGENTS.md": "x"})
    put(tools := rig.cwd / "ana/tools", scripts)
    for name in scripts:
        (tools / name).chmod(0o755)
    async with rig.open(run("crlf"), "Done.", run("lost"), "Done.", config=await config(kind)) as service:
        report = await service.service.agents.inspect("ana", str(rig.cwd))
        assert [", line 1: " in warning for warning in report.warnings] == [True] * 3
        await service.run(agent="ana")
        assert "crlf, line 1: it ends in a carriage return" in last_result(rig)
        await service.run(agent="ana")
        assert "could not be executed" in last_result(rig)


async def test_inspect_names_every_broken_link(rig):
    links = {
        "tools/x": "gone",
        "tools/y": "y",
        "skills/x": "gone",
        "skills/y/SKILL.md": "SKILL.md",
        ".env": "no",
    }
    put(rig.cwd, {"AGENTD_ROOT": "", "ana/AGENTS.md": "x", "bo/AGENTS.md": "x"})
    put(rig.cwd / "ana", {name: Path(target) for name, target in links.items()})
    put(rig.cwd / "bo", {"tools": Path("gone"), "skills": Path("gone")})
    async with rig.open() as service:
        for name, broken in ("ana", links), ("bo", ["tools", "skills"]):
            warnings = (await service.service.agents.inspect(name, str(rig.cwd))).warnings
            assert sorted(one.split()[2] for one in warnings) == sorted(
                f"{rig.cwd}/{name}/{n}" for n in broken
            )


async def test_the_watched_directory_may_be_a_hidden_one(rig):
    put(camera := Path.home() / ".cache/camera", {"a.png": plain()})
    await rig.run(calls(call("latest_frame")), "Done.", config={"vision": {"watch": str(camera)}})
    assert "a.png: 40x20 pixels" in last_result(rig)


@pytest.mark.parametrize("torn", [b'b = "x', b"b =", b"[b", b"b = [1,\n"])
def test_a_torn_config_has_a_line_number(torn):
    with pytest.raises(UsageError, match="line 2"):
        parse_toml(b"a = 1\n" + torn, "config.toml")


@pytest.mark.parametrize("extra", ["", "bad: a: b\n"])
@pytest.mark.parametrize("name", ["no", "1.10", "010", "c#"])
def test_a_name_and_a_description_stay_as_written(name, extra):
    header = f"name: {name}  # why\ndescription: Use for issue #12\n  and C# files\n{extra}"
    fields = split_front_matter(f"---\n{header}---\n", "S.md").fields
    assert (fields["name"], fields["description"]) == (name, "Use for issue #12 and C# files")
