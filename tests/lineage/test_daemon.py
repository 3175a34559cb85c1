"""A real daemon with no sandbox, whose own commands can reach its socket."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from tests.support.scripts import bash
from tests.support.site import request
from tests.support.waiting import is_running, until, written

CLIENT = """
import json, os, socket, sys, time

address, how = sys.argv[1:]
if how == "detached":
    ready, release = os.pipe()
    if os.fork():
        os.close(release)
        os.read(ready, 1)
        sys.exit()
    os.setsid()
    if os.fork():
        os._exit(0)
    os.close(release)
    while not os.path.exists("go"):  # until the command has ended
        time.sleep(0.01)
with socket.socket(socket.AF_UNIX) as client, open("requests") as requests:
    client.connect(address)
    lines, answers = client.makefile("rw"), []
    for line in requests:
        print(line, end="", file=lines, flush=True)
        answers.append(json.loads(lines.readline()))
with open("answers", "w") as file:
    print(json.dumps([os.getpid(), answers]), file=file)
"""
# So that what a command has detached falls to the daemon: it has neither its mark nor its keeper.
UNKEPT = "ulimit -Sx unlimited; {}; kill -KILL $PPID"


def run_turn(site, **params):
    wire = site.connect()
    started = wire.call("turn/start", prompt="Go", cwd=str(site.cwd), **params)["result"]
    return wire.call("turn/wait", turn_id=started["turn_id"])["result"]


@pytest.mark.parametrize("how", ["attached", "detached"])
def test_a_command_can_neither_start_a_turn_nor_decide(site, how):
    (site.cwd / "client.py").write_text(CLIENT)
    command = shlex.join(["env", "-i", sys.executable, "client.py", str(site.socket), how])
    site.server.add(bash("touch approved"), bash(UNKEPT.format(f"{command} >log 2>&1")), "Done", "Approved")
    site.serve()
    wire = site.connect()
    assert run_turn(site, mode="standard", approver="park")["status"] == "parked"
    (approval,) = wire.call("approval/list")["result"]["approvals"]
    decision = {"approval_id": approval["approval_id"], "decision": "allow"}
    requests = [
        request("turn/start", prompt="Mine", cwd=str(site.cwd)),
        request("approval/decide", **decision),
        request("daemon/status"),
    ]
    (site.cwd / "requests").write_text("".join(json.dumps(line) + "\n" for line in requests))

    assert run_turn(site, mode="auto")["status"] == "completed"
    (site.cwd / "go").touch()
    pid, (start, decide, status) = json.loads(until(lambda: written(site.cwd / "answers")))

    assert [answer["error"]["data"]["kind"] for answer in (start, decide)] == ["forbidden"] * 2
    assert "result" in status
    assert wire.call("approval/list")["result"]["approvals"] == [approval]
    until(lambda: not Path(f"/proc/{pid}").exists())  # not even as a zombie
    assert "result" in wire.call("approval/decide", **decision)
    until((site.cwd / "approved").exists)


def test_orphans_end_with_the_daemon(site):
    script = "setsid sh -c 'echo $$ > pid; exec sleep 300' >log 2>&1 & until [ -s pid ]; do sleep 0.01; done"
    site.server.add(bash(UNKEPT.format(script)), "Done")
    daemon = site.serve()
    assert run_turn(site, mode="auto")["status"] == "completed"
    pid = int(written(site.cwd / "pid"))
    assert is_running(pid)
    daemon.terminate()
    assert daemon.wait() == 0
    assert not is_running(pid)
