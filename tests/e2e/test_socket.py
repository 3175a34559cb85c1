import grp
import json
import os
import pwd
import socket
import stat

import anyio
import jsonschema
import pytest

from agentd.client import AsyncClient, Client, NoDaemon, RpcError
from agentd.rpc import protocol
from agentd.rpc.methods import Methods
from agentd.rpc.peers import credentials, permitted_user
from tests.support.scripts import call, calls, write
from tests.support.site import request

HELD = {"text": "First answer.", "hold": True}


def test_bad_lines_get_their_cause_and_the_connection_and_the_running_turn_go_on(site):
    site.serve()
    site.server.add(HELD)
    wire, start = site.connect(), {"prompt": "Go.", "cwd": str(site.cwd)}
    turn = wire.call("turn/start", **start)["result"]
    nested = json.loads("[" * 200 + "]" * 200)
    for line, code, cause in [
        (b"{not json", -32700, "one JSON object per line"),
        (b'{"a": "\xff"}', -32700, "UTF-8"),
        (b'{"a": "\\ud800"}', -32700, "surrogate"),
        (b"[" * 100_000, -32700, "one JSON object"),
        (b"[]", -32600, "batches"),
        (b'{"id": 1, "method": "daemon/status"}', -32600, "jsonrpc"),
        (b'{"jsonrpc": "2.0", "id": {}, "method": "daemon/status"}', -32600, "id must be"),
        (b"x" * (protocol.LONGEST_LINE + 1), -32600, "16 MiB"),
        (b"x" * (protocol.LONGEST_LINE * 2), -32600, "16 MiB"),
        (request("turn/strat"), -32601, "did you mean 'turn/start'"),
        (request("turn/start", prompt="Go."), -32602, "cwd"),
        (request("turn/start", **start, sesion_id="s"), -32602, "did you mean 'session_id'"),
        (request("turn/start", **start, limits={"max_steps": -1}), -32602, "max_steps"),
        (request("turn/start", **start, limits={"max_step": 1}), -32602, "$.limits`; `agentd schema`"),
        (request("turn/start", **start, session_id="a\n"), -32602, "session_id"),
        (request("turn/start", **start, env={"A=B": "x"}), -32602, "A=B"),
        (request("turn/start", **start, schema={"enum": nested}), -32602, "nested"),
        (request("turn/start", **start, model="nope/x"), -32602, "nope"),
        (request("turn/start", prompt="Go.", cwd="relative"), -32602, "absolute"),
        (request("turn/start", prompt="Go.", cwd="/not/there"), -32602, "/not/there"),
        (request("turn/start", prompt="Go.", cwd=str(site.home)), -32602, "may not see"),
        (request("turn/start", prompt="Other.", cwd="/", turn_id=turn["turn_id"]), -32002, "another request"),
        (request("turn/wait", turn_id="nope"), -32001, "no turn 'nope'"),
        (request("turn/cancel", turn_id="nope"), -32001, "no turn 'nope'"),
        (request("session/events", session_id="nope"), -32001, "no session 'nope'"),
        (request("session/events", session_id="s", after=10**30), -32602, "after"),
        (request("session/subscribe", session_id="nope"), -32001, "no session 'nope'"),
        (request("approval/list", session_id="nope"), -32001, "no session 'nope'"),
        (request("approval/decide", approval_id="nope", decision="allow"), -32001, "no approval"),
    ]:
        error = wire.exchange(line)["error"]
        assert (error["code"], cause in error["message"]) == (code, True), error
    site.server.wait_for_requests(1)
    site.server.release()
    assert wire.call("turn/wait", turn_id=turn["turn_id"])["result"]["text"] == "First answer."
    assert wire.call("daemon/status")["result"]["sessions"] == 1


def test_a_line_of_exactly_the_limit_is_taken_however_it_is_framed(site):
    site.serve()
    wire, line = site.connect(), json.dumps(request("daemon/status")).encode()
    assert "result" in wire.exchange(line.ljust(protocol.LONGEST_LINE))
    notification = json.dumps({"jsonrpc": "2.0", "method": "daemon/status"}).encode()
    wire.socket.sendall(b"\n" + notification + b"\n" + line + b"\r\n" + line)
    wire.socket.shutdown(socket.SHUT_WR)
    assert [wire.receive()["id"], wire.receive()["id"], wire.receive()] == [1, 1, None]


def test_a_turn_outlives_its_connection_and_a_wait_blocks_no_other_request(site):
    site.serve()
    site.server.add(HELD)
    with site.connect() as first:
        first.call("turn/start", prompt="Go\u2028on.", cwd=str(site.cwd), turn_id="t", follow=True)
    site.server.wait_for_requests(1)
    wire = site.connect()
    wire.send(request("turn/wait", id="wait", turn_id="t"))
    assert wire.call("daemon/status")["result"]["running"] == 1
    wire.socket.shutdown(socket.SHUT_WR)  # as `echo ... | nc` does
    site.server.release()
    answer = wire.receive()
    assert (answer["id"], answer["result"]["status"], wire.receive()) == ("wait", "completed", None)


def test_a_bare_line_steers_and_is_answered_truthfully(site):
    site.serve()
    site.server.add(HELD, {"expect": "Also this.", "text": "Both."})
    turn, wire = site.client.start("Go.", site.cwd, session_id="s"), site.connect()
    site.server.wait_for_requests(1)
    assert wire.exchange({"prompt": "Also this.", "session_id": "s"}) == {"ok": True}
    site.server.release()
    assert site.client.wait(turn["turn_id"])["text"] == "Both."
    for line, reason in [
        ({"prompt": "Late.", "session_id": "s"}, "not_injectable"),
        ({"prompt": "Lost.", "session_id": "nope"}, "not_injectable"),
        ({"prompt": "", "session_id": "s"}, "bad_request"),
        ({"prompt": "Whose?"}, "bad_request"),
    ]:
        answer = wire.exchange(line)
        assert (answer["ok"], answer["reason"], bool(answer["error"])) == (False, reason, True)
    assert site.client.session("s")["session"]["turns"] == 1


def test_a_subscription_resumes_from_a_cursor_without_gap_or_repeat(site):
    site.serve()
    site.server.add(calls(call("list_files")), HELD)
    site.client.start("Go.", site.cwd, session_id="s")
    site.server.wait_for_requests(2)
    heard = []
    for item in site.client.subscribe("s", after=3, deltas=False):
        site.server.release()
        heard.append(item)
        if item["type"] == "turn.ended":
            break
    page = site.client.events("s", after=3)
    assert heard == page["events"]
    assert site.client.events("s", page["next_after"]) == {"events": [], "next_after": heard[-1]["seq"]}


def test_sessions_are_listed_newest_first_by_cursor(site):
    site.serve()
    site.server.add({"text": "Hi.", "repeat": 3})
    for name in "abc":
        site.client.run(f"Prompt\n{name}.", site.cwd, session_id=name)
    first = site.client.sessions(limit=2)
    rest = site.client.sessions(first["next_cursor"], limit=2)
    assert [session["session_id"] for session in first["sessions"] + rest["sessions"]] == ["c", "b", "a"]
    assert rest["next_cursor"] is None
    assert site.agentd("sessions", "--limit", "1").stdout.splitlines()[1].split()[:3] == [
        "c",
        "completed",
        "1",
    ]
    shown = site.agentd("show", "a").stdout
    assert "user: Prompt\n          a.\n   6  agent: Hi.\n   7  completed: 1 step" in shown
    assert site.agentd("show", "nope").returncode == 2


def test_what_crosses_the_socket_fits_the_printed_schema(site):
    site.serve()
    site.server.add({"error": {"status": 500}}, calls(write("a"), reasoning="Hm."), "Done.")
    schema = json.loads(site.agentd("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)

    def fits(value, part):
        jsonschema.Draft202012Validator({**part, "$defs": schema["$defs"]}).validate(value)

    def exchange(method, **params):
        fits(request(method, **params), schema)
        result = site.client.call(method, **params)
        fits(result, schema["results"][method])
        return result

    exchange("turn/start", prompt="Go.", cwd=str(site.cwd), session_id="s", turn_id="t", approver="park")
    exchange("turn/wait", turn_id="t")
    exchange(
        "approval/decide",
        approval_id=exchange("approval/list")["approvals"][0]["approval_id"],
        decision="allow",
    )
    assert exchange("turn/wait", turn_id="t")["status"] == "completed"
    exchange("session/list")
    exchange("daemon/status")
    for event in exchange("session/events", session_id="s")["events"]:
        fits(event["data"], schema["events"][event["type"]])
    with pytest.raises(jsonschema.ValidationError):
        fits(request("turn/start", prompt=1), schema)


def test_each_declared_method_has_a_handler():
    assert all(hasattr(Methods, name.replace("/", "_")) for name in protocol.METHODS)


async def test_the_async_client_runs_turns_side_by_side(site):
    site.serve()
    site.server.add(HELD, "Quick.")
    client = AsyncClient(site.socket)
    slow = await client.start("Slow.", site.cwd)
    await anyio.to_thread.run_sync(site.server.wait_for_requests, 1)
    assert (await client.run("Quick.", site.cwd))["text"] == "Quick."
    await client.cancel(slow["turn_id"])
    *events, result = [item async for item in client.follow(slow["turn_id"])]
    assert (events[-1]["type"], result["status"]) == ("turn.ended", "cancelled")
    with pytest.raises(RpcError) as refused:
        await client.wait("nope")
    assert (refused.value.kind, refused.value.retryable) == ("not_found", False)


async def test_both_clients_say_when_there_is_no_daemon(tmp_path):
    with pytest.raises(NoDaemon, match="agentd serve"):
        Client(tmp_path / "none.sock").status()
    with pytest.raises(NoDaemon):
        await AsyncClient(tmp_path / "none.sock").status()


def test_a_group_opens_the_socket_to_its_members(site):
    site.configure(daemon={"socket_group": grp.getgrgid(os.getgid()).gr_name})
    site.serve()
    assert (stat.S_IMODE(site.socket.stat().st_mode), site.socket.stat().st_gid) == (0o660, os.getgid())


def test_a_peer_must_be_the_daemons_user_or_in_its_group():
    stranger, group = 2**31 - 7, grp.getgrgid(os.getgid())
    assert permitted_user(os.geteuid(), [stranger], None) == pwd.getpwuid(os.geteuid()).pw_name
    assert permitted_user(stranger, [group.gr_gid], None) is None
    assert permitted_user(stranger, [stranger], group.gr_name) is None
    assert permitted_user(stranger, [stranger, group.gr_gid], group.gr_name) == str(stranger)


def test_a_peers_groups_are_those_that_its_process_has():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        assert credentials(ours) == (os.getpid(), os.geteuid(), [os.getegid(), *os.getgroups()])
