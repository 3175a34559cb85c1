"""Several processes on one journal, some of which die."""

import json
import signal
import stat

import pytest

from tests.support.scripts import KEY, bash, calls, write
from tests.support.site import finished
from tests.support.waiting import is_running, until, written

SLOW = bash("echo ran >> effects; echo $$ > pid; exec sleep 600")
HELD = {"text": "First answer.", "hold": True}
RUN = ("run", "--mode", "auto", "--session", "s", "--output", "json")


def open_turns(site):
    return site.agentd("show", "s", "--output", "json").result["open_turns"]


def killed_in_a_command(site, process, number=signal.SIGKILL):
    pid = until(lambda: written(site.cwd / "pid"))
    process.send_signal(number)
    process.wait()
    until(lambda: not is_running(pid))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_daemon_goes_on_with_its_turns_at_the_next_start(site, number):
    daemon = site.serve()
    site.server.add(SLOW, {"expect": "outcome unknown", "text": "Recovered."}, "Second.")
    waiting = site.spawn(*RUN, "--turn-id", "one", "--reconnect", "0", "Go.")
    site.server.wait_for_requests(1)
    second = site.agentd("run", "--session", "s", "--detach", "Next.").stdout.strip()
    killed_in_a_command(site, daemon, number)
    assert daemon.returncode == (0 if number == signal.SIGTERM else -number)
    cut_off = finished(waiting)
    assert (cut_off.returncode, cut_off.result["error"]["kind"]) == (1, "disconnected")
    site.serve()
    site.server.wait_for_requests(3)  # with nobody asking
    assert [site.agentd("wait", turn).stdout for turn in ("one", second)] == ["Recovered.\n", "Second.\n"]
    assert (site.cwd / "effects").read_text() == "ran\n"


@pytest.mark.parametrize("resume", [(*RUN, "--turn-id", "t", "Go."), ("wait", "t", "--output", "json")])
def test_a_killed_standalone_turn_resumes_only_on_request(site, resume):
    site.server.add(SLOW, {"expect": "outcome unknown", "text": "Recovered."})
    killed_in_a_command(site, site.spawn(*RUN, "--turn-id", "t", "Go."))
    daemon = site.serve()
    assert '"resumed": 0' in site.log.read_text()
    assert (site.client.status()["suspended"], site.client.sessions()["sessions"][0]["status"]) == (
        1,
        "suspended",
    )
    daemon.terminate()
    daemon.wait()
    assert site.agentd(*resume).result["text"] == "Recovered."
    assert (site.cwd / "effects").read_text() == "ran\n"


def test_a_new_turn_closes_a_killed_standalone_one(site, route):
    site.server.add(SLOW, "Hello.")
    killed_in_a_command(site, site.spawn(*RUN, "--turn-id", "t", "Go."))
    if route == "daemon":
        site.serve()
    assert site.agentd(*RUN, "Hi.").result["text"] == "Hello."
    assert "outcome unknown" in site.server.requests[1].tool_results[0]
    old = site.agentd("wait", "t", "--output", "json")
    assert (old.returncode, old.result["error"]["kind"]) == (1, "interrupted")


def test_a_stopped_daemons_turn_is_run_before_a_standalone_one_but_not_failed_by_it(site):
    daemon = site.serve()
    site.server.add(HELD, "The daemon's.", "Mine.")
    site.agentd(*RUN, "--turn-id", "t", "--detach", "Go.")
    site.server.wait_for_requests(1)
    daemon.terminate()
    daemon.wait()
    keyless = site.agentd("wait", "t", env={"TEST_KEY": ""})
    assert (keyless.returncode != 0, "cannot be resumed here" in keyless.stderr) == (True, True)
    assert site.agentd(*RUN, "Hi.").result["text"] == "Mine."
    assert site.agentd("wait", "t").stdout == "The daemon's.\n"


@pytest.mark.parametrize("first", ["daemon", "standalone"])
@pytest.mark.parametrize("second", ["daemon", "standalone"])
def test_a_second_turn_queues_behind_the_first_across_processes(site, first, second):
    site.serve()
    site.server.add(HELD, {"expect": "Two.", "text": "Second answer."})
    flags = {"daemon": [], "standalone": ["--standalone"]}
    one = site.spawn(*RUN, *flags[first], "One.")
    site.server.wait_for_requests(1)
    two = site.spawn(*RUN, *flags[second], "Two.")
    until(lambda: len(open_turns(site)) == 2)
    site.server.release()
    assert [finished(process).result["text"] for process in (one, two)] == ["First answer.", "Second answer."]


def test_steer_and_cancel_reach_a_turn_in_another_process(site, route):
    if route == "daemon":
        site.serve()
    site.server.add(HELD, {"expect": "Shorter.", "text": "Second answer.", "hold": True})
    running = site.spawn(*RUN, "Go.")
    site.server.wait_for_requests(1)
    assert site.agentd("steer", "s", "Shorter.").returncode == 0
    site.server.release()
    site.server.wait_for_requests(2)
    assert site.agentd("cancel", "s").stdout.endswith(" cancelled\n")
    run = finished(running)
    assert (run.returncode, run.result["status"], site.server.script_errors) == (130, "cancelled", [])
    assert "user (steering): Shorter." in site.agentd("show", "s").stdout
    assert site.agentd("steer", "s", "Too late.").returncode == 2


def test_a_parked_turn_is_approved_and_finished_by_later_commands(site, route):
    if route == "daemon":
        site.serve()
    site.server.add(calls(write("a")), "Written.")
    assert site.agentd("run", "--approver", "park", "--turn-id", "t", "Go.").returncode == 5
    [approval] = site.agentd("approvals", "--output", "json").result["approvals"]
    assert "| +++ b/a" in site.agentd("approvals").stdout
    approved = site.agentd("approve", approval["approval_id"])
    assert approved.returncode == 0
    assert f"`agentd wait t` {'follows' if route == 'daemon' else 'resumes'} the turn" in approved.stdout
    assert site.agentd("deny", approval["approval_id"]).returncode == 1
    assert site.agentd("wait", "t").stdout == "Written.\n"
    assert (site.cwd / "a").exists()


def test_a_turn_behind_a_parked_one_says_so_and_can_be_seen(site):
    site.serve()
    site.server.add(calls(write("a")))
    site.client.run("One.", site.cwd, session_id="s", turn_id="t", approver="park")
    assert "behind turn t, which waits" in site.agentd("run", "--session", "s", "--detach", "Two.").stderr
    until(lambda: "not started yet\nuser: Two." in site.agentd("show", "s").stdout)


def test_a_daemon_whose_defaults_cannot_work_warns_and_stays_up(site):
    site.configure(model="opnai/x")
    site.serve()
    assert "did you mean 'openai'" in site.log.read_text()


def test_parallel_standalone_runs_create_and_share_one_journal(site):
    (site.cwd / "replies.json").write_text('[{"text": "Hello.", "repeat": 6}]')
    runs = [
        site.spawn("run", "--model", "script/replies.json", "--session", f"s{n % 2}", "Hi.") for n in range(6)
    ]
    assert [finished(run).stdout for run in runs] == ["Hello.\n"] * 6
    listed = site.agentd("sessions", "--output", "json").result["sessions"]
    assert [(session["turns"], session["status"]) for session in listed] == [(3, "completed")] * 2


def test_the_log_tells_how_turns_went_and_holds_no_text_or_key(site):
    site.configure(log={"level": "debug"})
    site.serve()
    site.server.add({"error": {"status": 500}}, "Private answer.")
    site.client.run("Private prompt.", site.cwd, turn_id="t")
    until(lambda: "turn.ended" in site.log.read_text())
    lines = [
        line for line in map(json.loads, site.log.read_text().splitlines()) if line.get("turn_id") == "t"
    ]
    assert [line["event"] for line in lines] == ["turn.started", "model.failed", "turn.ended"]
    assert lines[-1]["status"] == "completed"
    assert ("Private" in site.log.read_text(), KEY in site.log.read_text()) == (False, False)


def test_the_daemon_keeps_its_socket_private_logs_json_and_refuses_a_twin(site):
    site.env["AGENTD_SOCKET"] = str(path := site.folder / ("deep" * 40) / "agentd.sock")
    daemon = site.serve()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    for other in ({}, {"AGENTD_HOME": str(site.folder / "other")}):
        twin = site.agentd("serve", env=other)
        assert (twin.returncode, "another daemon" in twin.stderr) == (2, True)
    assert site.agentd("status", "--output", "json").result["pid"] == daemon.pid
    daemon.terminate()
    assert (daemon.wait(), path.exists()) == (0, False)
    assert [json.loads(line)["event"] for line in site.log.read_text().splitlines()][-1] == "stopped"
    assert site.agentd("status").returncode == 1
    assert "needs a daemon" in site.agentd("run", "--detach", "Go.").stderr
