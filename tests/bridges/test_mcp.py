import asyncio
import json
import signal
import subprocess

from agentd.bridges.tool_server.scope import Scope
from tests.bridges.support import calling, session_becomes
from tests.support.scripts import call, calls, write
from tests.support.waiting import PATIENCE, eventually

HELD = {"text": "An answer that was held.", "hold": True}


def add_agents(site, *names):
    (site.cwd / "AGENTD_ROOT").touch()
    for name in names:
        (site.cwd / name).mkdir()
        (site.cwd / name / "AGENTS.md").write_text(f"You are {name}.")


async def outcome(client, tool, progress=None, **arguments):
    result = await client.call_tool(tool, arguments, progress_callback=progress)
    found = result.structured_content
    assert result.is_error == (found["status"] != "completed")
    assert all(found[key] in result.content[0].text for key in ("session_id", "turn_id", "status", "text"))
    return found


async def refusal(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert (result.is_error, result.structured_content) == (True, None)
    return result.content[0].text


async def test_a_client_runs_agents_through_a_daemon(site):
    add_agents(site, "poet", "critic")
    daemon = site.serve()
    async with calling(site, "--approver", "park") as client:
        session = await runs_and_continues(site, client)
        await gets_no_more_than_the_flags_give(site, client, session)
        await waits_and_cancels(site, client)
        site.server.add(HELD, "After both restarts.")
        asked = len(site.server.requests)
        left = await outcome(client, "continue_session", session_id=session, prompt="Go", wait_seconds=0)
        await eventually(lambda: len(site.server.requests) > asked)
    daemon.kill()
    daemon.wait()
    site.serve()
    async with calling(site, "--approver", "park", mode="legacy") as client:
        assert (await outcome(client, "wait_turn", turn_id=left["turn_id"]))["text"] == "After both restarts."


async def runs_and_continues(site, client):
    assert len((await client.list_tools()).tools) == 5
    listed = (await client.call_tool("list_agents")).structured_content
    assert [agent["name"] for agent in listed["agents"]] == ["critic", "poet"]
    heard = []

    async def progress(done, total, message):
        heard.append((done, message))

    site.server.add(calls(call("list_files", path=".")), "A poem.", "Another.")
    first = await outcome(client, "run_agent", progress, agent="poet", prompt="Write")
    assert (first["status"], first["text"], first["steps"]) == ("completed", "A poem.", 2)
    assert heard[0] == (1, "accepted")
    assert heard[-1] == (len(heard), "> list_files .")
    assert (await outcome(client, "continue_session", session_id=first["session_id"], prompt="More"))[
        "steps"
    ] == 1
    assert "You are poet." in site.server.requests[-1].system
    assert site.server.requests[-1].steps == 2
    return first["session_id"]


async def gets_no_more_than_the_flags_give(site, client, ours):
    for extra in ({"mode": "auto"}, {"model": "chat/other"}, {"cwd": "/usr"}, {"session_id": "theirs"}):
        assert "not permitted" in await refusal(client, "run_agent", prompt="Go", **extra)
    assert "critic, poet" in await refusal(client, "run_agent", prompt="Go", agent="../poet")
    assert "empty" in await refusal(client, "run_agent", prompt="", wait_seconds=0)
    site.server.add("Private.")
    site.client.run("Hello", site.cwd, session_id="theirs", turn_id="their-turn")
    for session in ("theirs", "unknown", "", ours.replace(".poet", ".critic")):
        assert "no session" in await refusal(client, "continue_session", session_id=session, prompt="Go")
    for tool in ("wait_turn", "cancel_turn"):
        assert "no turn" in await refusal(client, tool, turn_id="their-turn")

    site.server.add(calls(write("made")), "Made.")
    parked = await outcome(client, "run_agent", prompt="Write")
    assert (await outcome(client, "wait_turn", turn_id=parked["turn_id"], wait_seconds=0.05))[
        "status"
    ] == "parked"
    heard = []

    async def progress(done, total, message):
        heard.append(message)

    waiting = asyncio.create_task(outcome(client, "wait_turn", progress, turn_id=parked["turn_id"]))
    await eventually(lambda: heard)
    [approval] = site.client.approvals()["approvals"]
    assert approval["approval_id"] not in json.dumps(parked)
    assert not (site.cwd / "made").exists()
    site.client.decide(approval["approval_id"], "allow")
    assert (await waiting)["text"] == "Made."


async def waits_and_cancels(site, client):
    asked = len(site.server.requests)
    site.server.add(HELD, HELD)
    running = await outcome(client, "run_agent", prompt="Go", wait_seconds=0)
    await eventually(lambda: len(site.server.requests) == asked + 1)
    again = await outcome(client, "wait_turn", turn_id=running["turn_id"], wait_seconds=0.05)
    assert (running["status"], again["status"]) == ("running", "running")
    assert (await outcome(client, "cancel_turn", turn_id=running["turn_id"]))["status"] == "cancelled"

    request = asyncio.create_task(
        outcome(client, "continue_session", session_id=running["session_id"], prompt="Go")
    )
    await eventually(lambda: len(site.server.requests) == asked + 2)
    request.cancel()  # which the SDK sends on as notifications/cancelled
    await session_becomes(site, running["session_id"], "cancelled")


def test_with_no_daemon_stdout_has_only_the_protocol_and_a_signal_cancels(site):
    add_agents(site, "poet", "critic")
    server = site.spawn("mcp", "--agent", "poet", stdin=subprocess.PIPE)

    def send(method, **fields):
        print(json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=server.stdin, flush=True)

    def run(number, **arguments):
        send(
            "tools/call", id=number, params={"name": "run_agent", "arguments": {"prompt": "Go", **arguments}}
        )

    def result():
        return json.loads(server.stdout.readline())["result"]

    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    send("initialize", id=1, params=hello)
    assert result()["serverInfo"]["name"] == "agentd"
    send("notifications/initialized")
    run(2, agent="critic")
    assert result()["content"][0]["text"] == "choose an agent from: poet"
    site.server.add(calls(write("made")), "I could not.", HELD)
    run(3)
    assert result()["structuredContent"]["status"] == "blocked"
    assert "You are poet." in site.server.requests[0].system
    run(4)
    site.server.wait_for_requests(3)
    server.send_signal(signal.SIGTERM)
    assert server.wait(PATIENCE) == 143
    assert "Traceback" not in server.stderr.read()
    assert site.agentd("sessions", "--output", "json").result["sessions"][0]["status"] == "cancelled"


def test_a_server_with_other_flags_has_other_sessions():
    flags = {
        "cwd": "/a",
        "model": None,
        "mode": "readonly",
        "approver": None,
        "limits": {},
        "env": {"PATH": "/x"},
    }
    session = Scope(flags, ["a.b"]).new_session("a.b")
    assert Scope.agent_of(session) == "a.b"
    assert Scope(flags | {"env": {"PATH": "/y"}}, ["a.b"]).holds(session)
    assert not Scope(flags, []).holds(session)
    for change in ({"cwd": "/b"}, {"mode": "auto"}, {"model": "m/n"}, {"env": {"PATH": "/x", "TOKEN": "t"}}):
        assert not Scope(flags | change, ["a.b"]).holds(session)
