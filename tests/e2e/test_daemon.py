"""The daemon under signals, crashes and load."""

import json
import signal

import pytest

from bench.cluster.servers import run_sql
from tests.support import scripts
from tests.support.scripts import MODELS, bash, call, calls, write
from tests.support.site import finished
from tests.support.waiting import until, written

UNTIL_TOLD = "echo $$ > pid; until [ -e go ]; do sleep 0.02; done; echo finished"


def start(site, turn_id="t", **options):
    site.client.start(
        "Go.", site.cwd, **{"session_id": turn_id, "turn_id": turn_id, "mode": "auto", **options}
    )


def logged(site, text, times=1):
    until(lambda: site.log.read_text().count(text) >= times)


def types(site, session_id="t"):
    return [event["type"] for event in site.client.events(session_id)["events"]]


def test_sigterm_lets_a_call_finish_starts_nothing_more_and_the_next_start_goes_on(site):
    site.configure(daemon={"stop_grace": 600})
    daemon = site.serve()
    site.server.add(
        calls(call("bash", command=UNTIL_TOLD), write("a")), {"expect": "finished", "text": "Done."}, "Next."
    )
    start(site)
    until(lambda: written(site.cwd / "pid"))
    daemon.terminate()
    logged(site, "suspending turns")
    start(site, "accepted while stopping", session_id="t")
    (site.cwd / "go").touch()
    assert (daemon.wait(), (site.cwd / "a").exists(), len(site.server.requests)) == (0, False, 1)
    site.serve()
    assert [site.client.wait(turn)["text"] for turn in ("t", "accepted while stopping")] == ["Done.", "Next."]
    assert "outcome unknown" not in str(site.server.requests[1].tool_results)


def test_sigterm_does_not_wait_out_a_retry(site):
    site.configure(daemon={"stop_grace": 600})
    daemon = site.serve()
    site.server.add({"error": {"status": 429, "retry_after": 110}})
    start(site)
    logged(site, "model.failed")
    daemon.terminate()
    assert daemon.wait(60) == 0


def spooled(site):
    if scripts.JOURNAL:
        return run_sql(scripts.JOURNAL, "SELECT call FROM tails")
    return list(site.home.glob("output/*"))


@pytest.mark.parametrize("end", ["grace", "second signal", "kill"])
def test_an_interrupted_call_is_reported_with_its_output_so_far(site, end):
    site.configure(daemon={"stop_grace": 0.1 if end == "grace" else 600})
    daemon = site.serve()
    expected = ["outcome unknown", "migrated 3 of 9"]
    site.server.add(bash("echo migrated 3 of 9; exec sleep 600"), {"expect": expected, "text": "Done."})
    start(site)
    until(lambda: [one for one in spooled(site) if not str(one).endswith(".new")])
    daemon.send_signal(signal.SIGKILL if end == "kill" else signal.SIGTERM)
    if end == "second signal":
        logged(site, "suspending turns")
        daemon.terminate()
    daemon.wait(60)
    site.serve()
    assert site.client.wait("t")["text"] == "Done."
    assert ("turn.suspended" in types(site)) == (end != "kill")
    until(lambda: not spooled(site))


def test_a_turn_that_keeps_crashing_the_daemon_is_failed_and_its_neighbour_is_not(site):
    poison = [{**bash("until [ -e pid ]; do sleep 0.02; done; kill -9 $(cat pid); sleep 600"), "repeat": 99}]
    # It is in the middle of a step at each crash until it has the daemon to itself.
    innocent = [{**bash("echo >> tries; [ $(wc -l < tries) -gt 3 ] || sleep 600")}] * 4 + ["Done."]
    for name, script in {"poison": poison, "innocent": innocent}.items():
        (site.cwd / name).write_text(json.dumps(script))
    for crash in range(5):
        (site.cwd / "pid").unlink(missing_ok=True)
        daemon = site.serve()
        if not crash:
            start(site, "innocent", model="script/innocent")
            start(site, "poison", model="script/poison")
        if crash < 3:
            until(lambda: (site.cwd / "tries").exists() and len((site.cwd / "tries").read_text()) > crash)  # noqa: B023
        (site.cwd / "draft").write_text(str(daemon.pid))
        (site.cwd / "draft").rename(site.cwd / "pid")
        assert daemon.wait(60) == -signal.SIGKILL
    site.serve()
    assert site.client.wait("poison")["error"]["kind"] == "crashed"
    assert site.client.wait("innocent")["status"] == "completed"


def test_orderly_stops_never_count_as_crashes(site):
    site.configure(limits={"max_crashes": 1})
    site.server.add({"text": "a b", "hold": True}, "Done.")
    daemon = site.serve()
    start(site)
    site.server.wait_for_requests(1)
    daemon.terminate()
    daemon.wait()
    site.serve()
    assert site.client.wait("t")["status"] == "completed"


def test_sighup_takes_a_good_config_and_keeps_the_old_one_in_place_of_a_bad(site):
    daemon = site.serve()
    site.configure(model=MODELS["anthropic"])
    daemon.send_signal(signal.SIGHUP)
    logged(site, '"reloaded"')
    for count, bad in enumerate(
        [{"limits": {"max_stepz": 1}}, {"policy": {"deny": ["bsh"]}}, {"model": "no/where"}], 1
    ):
        site.configure(**bad)
        daemon.send_signal(signal.SIGHUP)
        logged(site, "reload failed", count)
    assert "max_steps" in site.log.read_text()
    site.server.add("Done.")
    assert site.client.run("Go.", site.cwd)["status"] == "completed"
    assert site.server.requests[0].api == "anthropic"


def test_one_connection_too_many_is_told_so(site):
    site.configure(daemon={"max_connections": 1})
    site.serve()
    with site.connect() as first:
        assert "result" in first.call("daemon/status")
        assert site.connect().receive()["error"]["data"] == {"kind": "overloaded", "retryable": True}


def test_sessions_delete(site, route):
    if route == "daemon":
        site.serve()
    site.server.add("Done.", "Done.")
    for name in "ab":
        site.agentd("run", "--session", name, "Go.")
    deleted = site.agentd("sessions", "delete", "nosuch", "a")
    assert (deleted.returncode, deleted.stdout, "no session 'nosuch'" in deleted.stderr) == (
        2,
        "deleted a\n",
        True,
    )
    assert [s["session_id"] for s in site.agentd("sessions", "--output", "json").result["sessions"]] == ["b"]


def test_turns_that_end_during_the_grace_give_their_clients_the_result(site):
    site.configure(daemon={"stop_grace": 600})
    daemon = site.serve()
    site.server.add({"text": "a b", "hold": True, "repeat": 6})
    clients = [site.spawn("run", "--reconnect", "0", "Go.") for _ in range(6)]
    site.server.wait_for_requests(6)
    daemon.terminate()
    logged(site, "suspending turns")
    site.server.release()
    assert [finished(client).returncode for client in clients] == [0] * 6
