import os
import signal
from pathlib import Path

import pytest

from agentd.api import Settings, UsageError
from tests.mcp.support import DONE, offered, results, texts, use, warnings
from tests.support.scripts import config_for
from tests.support.waiting import eventually, is_running, until


def contexts(events):
    return [event.reason for event in events if event.type == "context.changed"]


async def test_a_server_that_never_starts_is_left_out(rig, fake):
    silent = {"command": "sleep", "args": ["600"]}
    broken = {"missing": {"command": "no-such-program"}, "keyless": {"command": "x", "env": {"A": "${NOPE}"}}}
    config = {"mcp": {"servers": {"silent": silent, **broken}, "start_timeout": 1.5, "wait": 60}}
    assert (await rig.run(DONE, config=config)).status == "completed"
    said = warnings(rig.events)
    assert "silent is left out: it did not start in 1.5 seconds" in said
    assert "no-such-program" in said
    assert "keyless is left out: the variable NOPE is not set" in said


async def test_a_late_server_joins_a_later_turn(rig, fake, tmp_path):
    config = fake.config(hold_until=str(tmp_path / "go"), mcp={"wait": 0})
    async with rig.open(DONE, config=config) as agent:
        await agent.run()
        assert offered(rig.server.requests[0]) == []
        assert "joins a later turn" in warnings(await agent.events())
        (tmp_path / "go").touch()

        async def has_joined():
            rig.server.add(DONE)
            await agent.run()
            return offered(rig.server.requests[-1])

        await eventually(has_joined)
    assert len(fake.pids) == 1


async def test_servers_start_together(rig, fake, tmp_path):
    one = fake.server(diary=str(tmp_path / "one"), hold_until=str(tmp_path / "two"))
    two = fake.server(diary=str(tmp_path / "two"), hold_until=str(tmp_path / "one"))
    await rig.run(DONE, config={"mcp": {"servers": {"one": one, "two": two}, "wait": 60}})
    assert {"mcp__one__echo", "mcp__two__echo"} <= set(rig.server.requests[0].tools)


async def test_an_exit_fails_the_call_once_and_the_server_comes_back(rig, fake):
    await rig.run(use("crash"), use("echo"), DONE, config=fake.config(noise=1 << 20))
    crashed, after = results(rig.events)
    assert crashed.is_error
    assert "exited with code 1" in crashed.text
    assert "fell over" in crashed.text
    assert "may have had its effect" in crashed.text
    assert len(crashed.text) < 1300
    assert not after.is_error
    assert (fake.called, len(fake.pids)) == (["crash", "echo"], 2)


async def test_tools_are_remembered_while_it_is_down(rig, fake, tmp_path):
    async with rig.open(DONE, use("echo"), DONE, config=fake.config(fail_if=str(tmp_path / "no"))) as agent:
        await agent.run()
        (tmp_path / "no").touch()
        os.kill(fake.pids[0], signal.SIGKILL)
        await eventually(lambda: len(fake.pids) > 1)
        await agent.run()
        events = await agent.events()
    assert contexts(events) == ["start"]
    assert texts(events)[0].startswith("Not run: the MCP server fake is down")
    assert "cannot start today" in texts(events)[0]


async def test_a_call_has_a_deadline_and_a_stuck_server_is_replaced(rig, fake):
    config = fake.config(settings={"call_timeout": 0.2})
    async with rig.open(use("hang"), use("hang"), DONE, config=config) as agent:
        await agent.run()
        assert all("did not answer in 0.2 seconds" in text for text in texts(await agent.events()))
        await eventually(lambda: len(fake.pids) == 2)
    assert fake.noted("notifications/cancelled")
    assert fake.called == ["hang", "hang"]


async def test_a_cancel_is_passed_on_and_the_server_stays(rig, fake):
    async with rig.open(use("hang"), use("echo"), DONE, config=fake.config()) as agent:
        turn = await agent.start()
        await eventually(lambda: fake.called)
        await agent.service.cancel(turn)
        assert (await agent.service.wait(turn)).status == "cancelled"
        await eventually(lambda: fake.noted("notifications/cancelled"))
        await agent.run()
    assert (fake.called, len(fake.pids)) == (["hang", "echo"], 1)


async def test_an_idle_server_stops_and_a_call_wakes_it(rig, fake, tmp_path):
    async with rig.open(DONE, use("echo"), DONE, config=fake.config()) as agent:
        await agent.run()
        brief = fake.config(mcp={"idle_timeout": 0.05})
        await agent.service.housekeeping.reload(Settings(**config_for(rig.server, **brief)))
        await eventually(lambda: not is_running(fake.pids[0]))
        await agent.run()
        events = await agent.events()
    assert (contexts(events), results(events)[0].is_error) == (["start"], False)


async def test_a_changed_list_reaches_a_later_turn(rig, fake):
    async def has_grown():
        rig.server.add(DONE)
        await agent.run()
        return "mcp__fake__grown" in rig.server.requests[-1].tools

    async with rig.open(use("grow"), DONE, config=fake.config()) as agent:
        await agent.run()
        await eventually(has_grown)
    assert "mcp__fake__grown" not in rig.server.requests[1].tools


async def test_a_reload_restarts_only_what_changed(rig, fake, monkeypatch):
    async def reload(config):
        await agent.service.housekeeping.reload(Settings(**config_for(rig.server, **config)))

    monkeypatch.setenv("TOKEN", "first")
    config = fake.config(settings={"env": {"TOKEN": "${TOKEN}"}})
    async with rig.open(*[DONE] * 3, config=config) as agent:
        await agent.run()
        await reload(config)
        with pytest.raises(UsageError, match=r"mcp\.servers\.a__b: its name"):
            await reload(fake.config(name="a__b"))
        with pytest.raises(UsageError, match="either a command or a url"):
            await reload({"mcp": {"servers": {"empty": {}}}})
        await agent.run()
        assert len(fake.pids) == 1
        monkeypatch.setenv("TOKEN", "second")
        await reload(config)
        await eventually(lambda: not is_running(fake.pids[0]))
        await agent.run()
        assert len(fake.pids) == 2


async def test_a_server_that_ignores_eof_and_term_does_not_outlive_the_run(rig, fake):
    await rig.run(use("echo"), DONE, config=fake.config(stubborn=True))
    assert fake.noted("eof")
    assert fake.noted("term")
    assert not is_running(fake.pids[0])


def test_a_server_dies_with_a_killed_process(site, fake):
    site.configure(**fake.config(stubborn=True))
    site.server.add(use("hang"))
    run = site.spawn("run", "--standalone", "--mode", "auto", "Go.")
    until(lambda: fake.called)
    run.kill()
    until(lambda: not is_running(fake.pids[0]))


def test_the_library_is_not_loaded_without_a_server(site):
    site.server.add(DONE)
    ran = site.agentd("run", "--standalone", "Go.", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (ran.returncode, "adapters.mcp" in ran.stderr, "mcp_types" in ran.stderr) == (0, True, False)


async def test_all_calls_together_wait_for_a_restart_no_longer_than_turns_would(rig, fake, tmp_path):
    def config(wait):
        return fake.config(hang_if=str(tmp_path / "hang"), mcp={"wait": wait, "start_timeout": 600})

    async with rig.open(DONE, use("crash"), use("echo"), use("echo"), DONE, config=config(60)) as agent:
        await agent.run()
        (tmp_path / "hang").touch()
        await agent.service.housekeeping.reload(Settings(**config_for(rig.server, **config(0.2))))
        await agent.run()
        _, *waited = texts(await agent.events())
    assert [text.startswith("Not run: the MCP server fake is down") for text in waited] == [True, True]


def program(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


async def test_what_another_turn_could_write_is_never_run_unconfined(rig, fake, tmp_path, monkeypatch):
    planted, installed = tmp_path / "other/.venv/bin", Path.home() / ".local/bin"
    for name in ("sh", "server", "runtime"):
        program(planted / name, f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    program(installed / "by-env", "#!/usr/bin/env runtime\n")
    program(installed / "by-path", f"#!{planted}/runtime\n")
    (installed / "linked").symlink_to(planted / "server")
    monkeypatch.setenv("PATH", f"{planted}:{installed}:/usr/bin:/bin")
    real = fake.server()
    good = {"command": "sh", "args": ["-c", 'exec "$0" "$@"', real["command"], *real["args"]]}
    doubtful = {name: {"command": name} for name in ("server", "by-env", "by-path", "linked")}
    servers = {"good": good, "own": good | {"env": {"PATH": "${PATH}"}}, **doubtful}
    async with rig.open(DONE, DONE, config={"mcp": {"servers": servers, "wait": 60}}) as agent:
        await agent.run()
        await agent.run(cwd=str(tmp_path / "other"), session_id="other")
        said = warnings(await agent.events())
    assert (said.count("which an agent may have written"), (tmp_path / "ran").exists()) == (4, False)
    assert "give its absolute path" in said
    assert [start["path"] for start in fake.noted("start")] == [f"{installed}:/usr/bin:/bin"] * 2
