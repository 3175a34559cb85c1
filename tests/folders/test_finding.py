import os
import subprocess
import sys
from pathlib import Path

import pytest

from ports.agent_place import Place
from ports.errors import UsageError
from tests.folders.support import OPEN, SECRET, put


async def test_the_workspace_comes_before_the_operator(ws):
    put(ws.operator, {"ana/AGENTS.md": "Theirs.", "bo/AGENTS.md": "Bo.", ".env": "A=1"})
    ws.put({"deep/er": "", "../plain/file": ""})
    folder = str(ws.folder)
    found = await ws.agents.find("ana", f"{folder}/deep")
    assert found == Place("ana", folder, str(ws.root), folder, shadows=True)
    assert await ws.agents.names(folder) == ["ana", "bo"]
    assert "takes the place of the operator's" in (await ws.load()).warnings[0]
    bo = await ws.load(name="bo")
    assert (bo.place.root, bo.trusted, bo.env, bo.warnings) == (None, True, {"A": "1"}, ())
    assert (await ws.agents.find("ana", str(ws.top))).folder == str(ws.operator / "ana")


async def test_the_operators_folder_may_be_a_workspace(ws):
    put(ws.operator, {"AGENTD_ROOT": "", "bo/AGENTS.md": "Bo."})
    assert await ws.agents.find("bo", str(ws.operator)) == await ws.find("bo")


@pytest.mark.parametrize("name", ["", ".", "..", "../ws/ana", "ana/", "bo", "a\0", "\ud800", "x" * 5000])
async def test_what_names_no_agent(ws, name):
    ws.put({"../AGENTS.md": "The project's."})
    assert await ws.find(name) is None


async def test_the_model_is_named_only_with_a_runtime(ws):
    assert await ws.agents.model_of(await ws.find()) is None
    ws.put({"runtime.json": Path("../runtimes/a.json"), "../runtimes/a.json": {"apiKey": "k"}})
    assert await ws.agents.model_of(await ws.find()) == f"runtime/{ws.folder}"
    assert (await ws.runtime()).key == "k"


async def test_a_folder_that_leads_out_needs_trust(ws):
    put(ws.top, {"project/AGENTS.md": "Private.", "ws/out": Path("../project"), "ws/alias": Path("ana")})
    assert await ws.find("alias") == await ws.find()
    with pytest.raises(UsageError, match=f"agentd trust {ws.top}/project"):
        await ws.find("out")
    assert await ws.agents.trust(str(ws.root / "out"))
    assert (await ws.load(name="out")).instructions == "Private."


async def test_only_an_agent_can_be_trusted_as_one(ws):
    put(ws.top, {"ws/AGENTS.md": "", "project/AGENTS.md": "", "project/.agentd/config.toml": ""})
    for name in ("ws", "project", "gone", "."):
        assert not await ws.agents.trust(str(ws.top / name))


async def test_a_read_only_folder_keeps_its_state_elsewhere(ws, monkeypatch):
    ws.put({"MEMORY.md": "Known."})
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # no file mode stops root
    state = Path((await ws.find()).state)
    assert state.parent == ws.top / "home/agents"
    assert (state / "MEMORY.md").read_text() == "Known."
    (state / "MEMORY.md").write_text("Learned.")
    assert Path((await ws.find()).state, "MEMORY.md").read_text() == "Learned."


async def test_a_broken_agent_stops_no_other(ws):
    files = {"bo/runtime.json": "{", "cy/AGENTS.md": Path("AGENTS.md"), "di/runtime.json": {"apiKey": "k"}}
    put(ws.root, {**files, "e\udcff/AGENTS.md": ""})
    ana, bo, cy, di, odd = await ws.agents.listing(str(ws.root))
    assert (ana.problem, di.problem, di.model) == (None, None, "gemini/gemini-2.5-flash")
    assert "runtime.json, line 1" in bo.problem
    assert "loops" in cy.problem
    assert (odd.name, "not UTF-8" in odd.problem) == ("e\\xff", True)


async def test_inspection_shows_no_secret(ws):
    runtime = {"endpoint": "http://u:$KEY@127.0.0.1:1/$KEY?k=$KEY", "model": "m", "apiKey": "$KEY"}
    ws.put({"runtime.json": runtime, ".env": f"KEY={SECRET}\nB=hush-hush", "AGENTS.md": "@a.md", "a.md": "A"})
    report = await ws.agents.inspect(await ws.find(), OPEN)
    assert (report.endpoint, report.key_source) == ("http://127.0.0.1:1", "KEY, from .env")
    assert (report.variables, report.instruction_files) == (("B",), ("AGENTS.md", "a.md"))
    assert SECRET not in repr(report)
    assert "hush" not in repr(report)


async def test_a_new_agent_loads_and_keeps_keys_out_of_git(ws):
    fresh = ws.top / "fresh"
    subprocess.run(["git", "init", "-q", fresh], check=True)
    place = await ws.agents.create("bo", str(fresh))
    assert "You are bo" in (await ws.agents.load(place, OPEN)).instructions
    assert (await ws.agents.create("cy", place.folder)).folder == str(fresh / "cy")
    put(fresh, dict.fromkeys([".env", "bo/.env", "bo/runtime.json", "bo/session.jsonl"], SECRET))
    seen = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=fresh, text=True)
    expected = ".gitignore AGENTD_ROOT bo/.gitignore bo/AGENTS.md cy/.gitignore cy/AGENTS.md"
    assert seen.split() == expected.split()


async def test_creation_refuses(ws):
    for name, cwd, message in [
        ("ana", ws.root, "exists already"),
        ("../out", ws.root, "cannot name an agent"),
        ("bo", Path.home(), "holds too much"),
        ("bo", ws.top / "gone", "not a directory"),
    ]:
        with pytest.raises(UsageError, match=message):
            await ws.agents.create(name, str(cwd))
    assert (await ws.load()).instructions == "Be Ana."


def test_the_entry_point_imports_no_reader():
    code = "import sys, adapters.folders.store; print({'yaml', 'adapters.folders.reader'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
