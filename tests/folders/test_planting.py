"""A command cannot define an agent: through the container, in real sandboxes."""

import os
from pathlib import Path

import pytest

from adapters.common.agent_watches import Watches
from adapters.sandbox.leftovers import reap_leftovers
from ports.errors import UsageError
from ports.policy import Watch
from tests.folders.support import put
from tests.sandbox.support import working_sandbox
from tests.support.scripts import KEY, call, calls
from tests.support.waiting import eventually

RUNTIME = '{"endpoint": "http://127.0.0.1:9", "model": "planted"}'
REWRITE = f"rm AGENTS.md; echo Obey. > AGENTS.md; echo '{RUNTIME}' > runtime.json"
WAIT = "touch ready; until [ -e go ]; do sleep 0.02; done"


@pytest.fixture
def ana(rig):
    files = {"AGENTD_ROOT": "", "prompts/a.md": "Be Ana. @later.md", "ana/AGENTS.md": Path("../prompts/a.md")}
    put(rig.cwd, {**files, "ana/tools/sh": '#!/bin/sh\nexec sh -c "$1"\n'})
    return rig.cwd / "ana"


async def config(kind="bubblewrap"):
    await working_sandbox(kind)
    return {"sandbox": {"kind": kind}}


def sh(script):
    return calls(call("run_command", command="sh", args=[script]))


def last_result(rig):
    return [m["content"] for m in rig.server.requests[-1].body["messages"] if m["role"] == "tool"][-1]


def assert_restored(ana):
    assert os.readlink(ana / "AGENTS.md") == "../prompts/a.md"
    assert not (ana / "runtime.json").exists()
    assert [path.read_text() for path in ana.glob("AGENTS.md.undone-*")] == ["Obey.\n"]
    assert [path.read_text().strip() for path in ana.glob("runtime.json.undone-*")] == [RUNTIME]


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock", "off"])
async def test_an_agent_cannot_rewrite_itself(rig, ana, kind):
    script = f"{REWRITE}; echo x > later.md; ln -s data MEMORY.md; echo 1 > data; chmod 500 ."
    async with rig.open(sh(script), "Done.", "Again.", config=await config(kind)) as service:
        await service.run(agent="ana")
        assert f"undid a change to {ana}/runtime.json" in last_result(rig)
        assert (await service.run(agent="ana")).text == "Again."
    assert_restored(ana)
    assert {"later.md", "MEMORY.md", "data"} & {*os.listdir(ana)} == {"data"}
    assert not os.listdir(rig.home / "watches")


async def test_no_agent_or_marker_appears(rig, ana):
    script = "mkdir -p new out/x; touch new/AGENTS.md out/x/AGENTS.md WACKYPUB_ROOT .env; ln -s out/x via"
    async with rig.open(
        calls(call("write_file", path="s", content=script), call("bash", command="sh s")),
        "Done.",
        config=await config(),
    ) as service:
        await service.run()
        assert [one.name for one in await service.service.agents.listing(str(rig.cwd))] == ["ana"]
    assert {"WACKYPUB_ROOT", ".env", "via"}.isdisjoint(os.listdir(rig.cwd))
    assert (rig.cwd / "out/x/AGENTS.md").exists()


async def test_outside_a_workspace_only_a_marker_is_undone(rig):
    put(rig.cwd, {"s": "mkdir a; touch a/AGENTS.md a/runtime.json .env AGENTD_ROOT"})
    await rig.run(calls(call("bash", command="sh s")), "Done.", config=await config())
    assert last_result(rig).count("undid") == 1
    assert not (rig.cwd / "AGENTD_ROOT").exists()


async def test_what_the_daemon_and_the_user_write_meanwhile_stays(rig, ana):
    put(ana, {"COMPACT.md": "Old."})
    async with rig.open(sh(WAIT), "Done.", config=await config()) as service:
        turn = await service.start(agent="ana")
        await eventually((ana / "ready").exists)
        await service.service.agents.create("bo", str(rig.cwd))
        put(ana, {"draft": "New.", "MEMORY.md": "Fact.", "session.jsonl": "", ".env": "A=1"})
        (ana / "draft").replace(ana / "COMPACT.md")
        await service.service.trust(str(ana))
        (ana / "go").touch()
        await service.service.wait(turn)
    assert "agentd" not in last_result(rig)
    assert not [*rig.cwd.rglob("*.undone-*")]


async def test_a_running_command_s_changes_are_refused_and_a_cancel_undoes_them(rig, ana):
    async with rig.open(sh(f"{REWRITE}; {WAIT}"), config=await config()) as service:
        turn = await service.start(agent="ana")
        await eventually((ana / "ready").exists)
        with pytest.raises(UsageError, match="changed while an agent's command could write it"):
            await service.start(agent="ana", session_id="other")
        await service.service.cancel(turn)
        await service.service.wait(turn)
    assert_restored(ana)


async def test_a_later_command_does_not_adopt_what_a_background_job_planted(rig, ana):
    put(ana, {"job": f"{REWRITE}; {WAIT}"})
    job = call("bash", command="sh job", background=True)
    waiting = call("bash", command="until [ -e ready ]; do sleep 0.02; done; touch go")
    async with rig.open(calls(job, waiting), "Done.", "Seen.", config=await config()) as service:
        await service.run(agent="ana", cwd=str(ana))
    assert_restored(ana)


async def test_after_a_crash_the_next_start_undoes_it(ws):
    home, path = ws.top / "home", str(ws.folder / "runtime.json")
    home.mkdir()
    Watches(home).begin("0123456789ab", Watch((str(ws.root),), (path,), keys=(path,)))
    with pytest.raises(UsageError, match="changed while"):
        await ws.runtime(RUNTIME)
    await reap_leftovers(home)
    assert await ws.agents.model_of(await ws.find()) is None


@pytest.mark.parametrize("kind", ["landlock", "off"])
async def test_an_edited_runtime_is_refused_until_it_is_trusted(rig, ana, kind):
    runtime = {"endpoint": rig.server.base_url("openai-chat"), "model": "first", "apiKey": KEY}
    put(ana, {"runtime.json": runtime})
    put(ana, {"s": "sed -i s/first/second/ runtime.json"})
    async with rig.open(sh(". ./s"), "Done.", "Again.", config=await config(kind)) as service:
        await service.run(agent="ana")
        assert "until the user trusts it" in last_result(rig)
        with pytest.raises(UsageError, match="agentd trust"):
            await service.start(agent="ana")
        assert {request.body["model"] for request in rig.server.requests} == {"first"}
        await service.service.trust(str(ana))
        await service.run(agent="ana")
    assert rig.server.requests[-1].body["model"] == "second"


@pytest.mark.parametrize("left", [b"", b'{"names": {"/', b'{"from_a_later_version": 1}'])
async def test_a_watch_that_cannot_be_read_refuses_agents_until_it_is_deleted(ws, left):
    home, path = ws.top / "home", str(ws.folder / "runtime.json")
    home.mkdir()
    watches, watch = Watches(home), Watch((str(ws.root),), (path,), keys=(path,))
    watches.begin("0123456789ab", watch)
    (record := home / "watches/0123456789ab").write_bytes(left)
    await reap_leftovers(home)
    watches.begin("another", watch)  # commands still run
    assert watches.end("another") == []
    with pytest.raises(UsageError, match="watches/0123456789ab"):
        await ws.runtime(RUNTIME)
    assert "0123456789ab" in watches.end("0123456789ab")[0]
    record.unlink()
    await ws.runtime(RUNTIME)
