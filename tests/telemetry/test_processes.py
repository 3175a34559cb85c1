"""Traces from the real command."""

import signal

from tests.support.scripts import bash
from tests.support.waiting import until, written
from tests.telemetry.conftest import CALLER, TRACE, TRACEPARENT


def test_a_turn_that_parks_crashes_and_ends_in_a_second_daemon_is_one_trace(site, receiver):
    site.configure(**receiver.config())
    site.server.add(bash("echo $TRACEPARENT > seen; exec sleep 60"), "Done.")
    daemon = site.serve()
    started = site.agentd(
        "run", "--approver", "park", "--turn-id", "t", "Go.", env={"TRACEPARENT": TRACEPARENT}
    )
    assert started.returncode == 5
    wire = site.connect()
    [approval] = wire.call("approval/list")["result"]["approvals"]
    wire.call("approval/decide", approval_id=approval["approval_id"], decision="allow")
    seen = until(lambda: written(site.cwd / "seen"))
    until(lambda: receiver.named("await_approval"))
    daemon.kill()
    daemon.wait()

    daemon = site.serve()
    assert site.connect().call("turn/wait", turn_id="t")["result"]["text"] == "Done."
    daemon.send_signal(signal.SIGTERM)
    assert daemon.wait() == 0

    root = receiver.root(CALLER)
    assert [span.name for span in receiver.spans] == [
        "chat qwen3",
        "await_approval bash",
        "execute_tool bash",
        "chat qwen3",
        "invoke_agent agentd",
    ]
    assert root.marks == ["turn.started", "turn.parked", "turn.resumed", "turn.resumed"]
    [tool] = receiver.named("execute_tool")
    assert (seen, tool.attributes["error.type"]) == (f"00-{TRACE}-{tool.id}-01", "interrupted")


def test_a_standalone_run_takes_the_standard_variables_and_flushes(site, receiver):
    site.configure(telemetry={"flush_timeout": 60})
    site.server.add("Done.")
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"{receiver.url}/otlp/",
        "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Basic%20abc=, x-team=core",
        "OTEL_SERVICE_NAME": "nightly",
    }
    assert site.agentd("run", "Go.", env=env).stdout == "Done.\n"
    assert receiver.root().service == "nightly"
    path, headers = receiver.requests[0]
    assert (path, headers["authorization"], headers["x-team"]) == ("/otlp/v1/traces", "Basic abc=", "core")


def test_nothing_is_imported_for_what_is_off(site):
    site.server.add("Done.")
    imported = site.agentd("run", "Go.", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "agentd.container.telemetry" in imported
    for name in ("adapters.telemetry", "adapters.a2a", " a2a", "opentelemetry.sdk", "prometheus_client"):
        assert name not in imported
