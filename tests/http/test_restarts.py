import signal

import pytest

from tests.http.support import CHECKPOINT, configure, serve
from tests.support.waiting import PATIENCE, until


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_executions_outlive_the_daemon(site, how):
    configure(site)
    wire = serve(site)
    site.server.add(
        "First.", {"text": "Hm", "hold": True}, "Second.", {"expect": "vector/v1", "text": "Third."}
    )
    finished = wire.run("finished"), wire.events("finished")
    refused = wire.run("refused", grants={"models": ["other/model"]}), wire.events("refused")
    wire.restore("restored", CHECKPOINT)
    wire.start("running")
    until(lambda: len(site.server.requests) == 2)
    stream = wire.client.follow("running")
    seen = [next(stream)]

    site.daemon.send_signal(how)
    assert site.daemon.wait(PATIENCE) == (0 if how == signal.SIGTERM else -how)
    assert '"level": "error"' not in site.log.read_text()
    configure(site, {"listen": wire.url.removeprefix("http://")})
    serve(site)

    *events, result = *seen, *stream
    assert (result["output"]["text"], events) == ("Second.", wire.events("running"))
    assert (wire.finish("finished"), wire.events("finished")) == finished
    assert (wire.finish("refused"), wire.events("refused")) == refused
    assert wire.start("finished").body == {"executionId": "finished", "status": "SUCCEEDED", "replayed": True}
    assert wire.start("finished", goal="Another.").status == 409
    assert wire.run("restored")["output"]["text"] == "Third."
    assert len(site.server.requests) == 4


def test_an_execution_goes_with_its_session(shared, daemon):
    shared.server.add("First.", "Second.")
    daemon.run("deleted")
    session = daemon.events("deleted")[0]["payload"]["turn_id"]
    until(lambda: shared.agentd("sessions", "delete", session).returncode == 0)
    assert daemon.get("/executions/deleted/result").error == (404, "EXECUTION_NOT_FOUND")
    until(lambda: not (shared.folder / "state-executions" / session).exists())
    assert daemon.run("deleted")["output"]["text"] == "Second."
