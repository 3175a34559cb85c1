"""The conformance steps and the error table, against a daemon, under both prefixes."""

import json

import pytest

from tests.http.support import CHECKPOINT, VERSIONS, Wire, configure, serve, start_of
from tests.support.waiting import until

START = "/executions:start"


def test_the_eleven_steps(site, version):
    configure(site)
    wire = Wire(serve(site).url, version)
    site.server.add(
        {"expect": ["prove adapter conformance", "hello"], "text": "Done."}, {"text": "Hm", "hold": True}
    )
    main = {"executionId": "conformance-main"}

    assert wire.get("/health") == (
        200,
        {
            "status": "SERVING",
            "protocolVersions": [f"fenced.runtime.interface/{version}"],
            "adapter": "agentd",
            "maxConcurrent": 16,
            "activeExecutions": 0,
        },
    )
    assert wire.start("conformance-main") == (202, {**main, "status": "ACCEPTED", "replayed": False})
    status, again = wire.start("conformance-main")
    assert (status, again["replayed"], set(again)) == (200, True, {"executionId", "status", "replayed"})
    assert wire.start("conformance-main", goal="different goal").error == (409, "EXECUTION_CONFLICT")
    result = wire.finish("conformance-main")
    assert set(result) == {"executionId", "status", "output", "completedAt"}
    assert (result["status"], result["output"]["text"], result["completedAt"][-1]) == (
        "SUCCEEDED",
        "Done.",
        "Z",
    )
    page = wire.get("/executions/conformance-main/events?after=0").body
    assert set(page) == {"executionId", "events", "nextAfter"}
    assert {tuple(event) for event in page["events"]} == {("sequence", "type", "payload", "occurredAt")}
    assert page["nextAfter"] == len(page["events"]) > 0
    assert wire.get(f"/executions/conformance-main/events?after={page['nextAfter']}").body == {
        **page,
        "events": [],
    }
    taken = wire.post("/executions/conformance-main:checkpoint").body
    assert set(taken) == {"executionId", "checkpoint"}
    assert set(taken["checkpoint"]) == {"schemaVersion", "state", "createdAt"}
    restored = wire.restore("conformance-restored", taken["checkpoint"])
    assert restored == (200, {"executionId": "conformance-restored", "restored": True})
    assert wire.get("/executions/conformance-restored/result").error == (404, "EXECUTION_NOT_FOUND")
    assert wire.start("conformance-stop", input={"blockUntilStopped": True}).status == 202
    status, stopped = wire.post("/executions/conformance-stop:stop")
    assert (status, set(stopped)) == (202, {"executionId", "status"})
    assert wire.finish("conformance-stop")["status"] == "CANCELLED"
    implicit = wire.start("conformance-implicit-capability", grants={"secrets": None})
    assert implicit.error == (422, "INVALID_START")


def _body(**changes):
    return json.dumps(start_of("bad", **changes))


def _with_input(text):
    return _body(input="@").replace('"@"', text)


INVALID_JSON = {
    "empty": "",
    "malformed": "{",
    "not an object": "[]",
    "trailing": _body() + "{}",
    "over 2 MiB": _body(input="x" * (2 << 20)),
    "duplicate": _body()[:-1] + ', "goal": "again"}',
    "duplicate in input": _with_input('[{"a": {"b": 1, "\\u0062": 2}}]'),
    "unknown field": _body(extra=1),
    "unknown grant": _body(grants={"root": []}),
    "traceparent in the body": _body(traceparent="x"),
    "wrong type": _body(goal=7),
    "wrong grant type": _body(grants={"tools": "bash"}),
    "NaN": _with_input("NaN"),
    "deep": _with_input("[" * 300 + "]" * 300),
    "very deep": _with_input("[" * 100_000 + "]" * 100_000),
    "not UTF-8": _body().encode("utf-16"),
    **{
        f"no {field}": json.dumps({key: value for key, value in start_of("bad").items() if key != field})
        for field in start_of("bad")
    },
}
INVALID_START = {
    "blank id": _body(executionId=" "),
    "long id": _body(executionId="é" * 65),
    "slash": _body(executionId="a/b"),
    "long reference": _body(agentVersionRef="a" * 257),
    "null goal": _body(goal=None),
    "long goal": _body(goal="a" * 16_385),
    "null capabilities": _body(capabilities=None),
    "absent grant": _body(capabilities={"tools": [], "models": [], "memory": []}),
    "repeated name": _body(grants={"tools": ["a", "a"]}),
    "blank name": _body(grants={"peers": [""]}),
    "long name": _body(grants={"childAgents": ["a" * 257]}),
    "many names": _body(grants={"models": list(map(str, range(257)))}),
    "sensitivity": _body(grants={"memorySensitivities": ["public"]}),
    "spawn without agents": _body(grants={"spawnTasks": True}),
}


@pytest.mark.parametrize(
    ("bodies", "error"),
    [
        (INVALID_JSON, (400, "INVALID_JSON")),
        (INVALID_START, (422, "INVALID_START")),
        ({"out of range": _with_input("1e999")}, (500, "ENCODING_FAILED")),
    ],
    ids=["json", "start", "encoding"],
)
def test_bad_starts(wire, bodies, error):
    assert {name: wire.post(START, body).error for name, body in bodies.items()} == dict.fromkeys(
        bodies, error
    )
    assert wire.get("/executions/bad/result").status == 404


def test_checks_run_in_the_order_route_id_method_cursor_existence(wire):
    expected = {
        "GET ": "404 ROUTE_NOT_FOUND",
        "GET /nothing": "404 ROUTE_NOT_FOUND",
        "POST /health": "404 ROUTE_NOT_FOUND",
        "GET /executions:start": "404 ROUTE_NOT_FOUND",
        "GET /executions/a": "404 ROUTE_NOT_FOUND",
        "GET /executions/a/b/other": "404 ROUTE_NOT_FOUND",
        "GET /executions//result": "400 INVALID_EXECUTION_ID",
        "GET /executions/:stop": "400 INVALID_EXECUTION_ID",
        "POST /executions/a%2Fb/events": "400 INVALID_EXECUTION_ID",
        "POST /executions/a/events?after=x": "405 METHOD_NOT_ALLOWED",
        "POST /executions/a/events/stream": "405 METHOD_NOT_ALLOWED",
        "DELETE /executions/a/result": "405 METHOD_NOT_ALLOWED",
        **{f"GET /executions/a:{act}": "405 METHOD_NOT_ALLOWED" for act in ("stop", "checkpoint", "restore")},
        **{
            f"GET /executions/a/events?after={n}": "400 INVALID_CURSOR"
            for n in ("-1", "1.5", "%D9%A1", 2**63)
        },
        "GET /executions/a/events/stream?after=x": "400 INVALID_CURSOR",
        "POST /executions/a:restore": "400 INVALID_JSON",
        f"GET /executions/a/events?after={2**63 - 1}": "404 EXECUTION_NOT_FOUND",
        "GET /executions/a/events/stream": "404 EXECUTION_NOT_FOUND",
        "GET /executions/a/result": "404 EXECUTION_NOT_FOUND",
        "POST /executions/a:stop": "404 EXECUTION_NOT_FOUND",
        "POST /executions/a:checkpoint": "404 EXECUTION_NOT_FOUND",
    }
    assert {line: "{} {}".format(*wire.send(*line.split(" ")).error) for line in expected} == expected


def test_bad_restores(wire):
    other = {"executionId": "other", "checkpoint": CHECKPOINT}
    assert wire.post("/executions/a:restore", other).error == (422, "RESTORE_ID_MISMATCH")
    for change in ({"extra": 1}, {"createdAt": "yesterday"}, {"schemaVersion": 1}):
        assert wire.restore("a", CHECKPOINT | change).error == (400, "INVALID_JSON")
    broken = [
        None,
        *({key: value for key, value in CHECKPOINT.items() if key != gone} for gone in CHECKPOINT),
    ]
    broken += [CHECKPOINT | {"schemaVersion": name} for name in (" ", "a" * 257)]
    for checkpoint in (*broken, CHECKPOINT | {"createdAt": "0001-01-01T00:00:00Z"}):
        assert wire.restore("a", checkpoint).error == (422, "INVALID_CHECKPOINT")
    unanswered = {"history": [{"role": "tool", "results": []}]}
    for schema, state in [("v1", 7), ("v1", unanswered), ("v2", {"history": []})]:
        ours = CHECKPOINT | {"schemaVersion": f"agentd.history/{schema}", "state": state}
        assert wire.restore("a", ours).error == (422, "RESTORE_FAILED")


def test_what_is_too_large_fails_clearly(shared, wire):
    shared.server.add("x" * (2 << 20))
    name = f"large-{wire.version}"
    result = wire.run(name)
    assert (result["status"], result["errorCode"]) == ("FAILED", "INVALID_RESULT")
    refused = wire.post(f"/executions/{name}:checkpoint")
    assert refused.error == (422, "CHECKPOINT_FAILED")
    assert "2 MiB" in refused.body["detail"]
    [reply] = wire.events(name, "model.replied")
    assert reply["payload"]["truncated"]
    assert len(json.dumps(reply["payload"])) < 256 << 10


def test_capacity_retention_and_eviction(site):
    configure(site, {"max_concurrent": 1, "max_retained": 1})
    url = serve(site).url
    wires, root = [Wire(url, version) for version in VERSIONS], site.folder / "state-executions"
    site.server.add({"text": "Hm", "hold": True, "repeat": 2}, {"text": "Done.", "repeat": 2})
    wires[0].start("first")
    until(lambda: site.server.requests)
    for wire in wires:
        assert wire.get("/executions/first/result") == (202, {"executionId": "first", "status": "RUNNING"})
        assert wire.post("/executions/first:checkpoint").status == 200
        assert wire.start("second").error == (429, "CAPACITY_EXHAUSTED")
        assert wire.start("first").status == 200
    wire.client.stop("first")
    stopped, events = wire.finish("first"), wire.events("first")
    assert stopped["errorCode"] == "EXECUTION_CANCELLED"
    [directory] = root.iterdir()
    (directory / "cache" / "inner").mkdir(parents=True)
    (directory / "cache").chmod(0o500)
    (directory / "link").symlink_to(site.cwd)

    operators = site.client.start("Go on.", site.cwd, session_id=directory.name)["turn_id"]
    until(lambda: len(site.server.requests) == 2)
    for wire in wires:
        assert wire.start("second").error == (429, "RETENTION_EXHAUSTED")
        assert wire.post("/executions/first:stop").body["status"] == "CANCELLED"
        assert (wire.finish("first"), wire.events("first")) == (stopped, events)
    site.client.cancel(operators)
    site.client.wait(operators)

    assert wire.run("second")["status"] == "SUCCEEDED"
    assert wire.get("/executions/first/result").error == (404, "EXECUTION_NOT_FOUND")
    until(lambda: not directory.exists())
    assert site.cwd.exists()
    assert wire.run("first", goal="Another.")["status"] == "SUCCEEDED"
    assert len(site.client.sessions()["sessions"]) == 1


def test_sameness_and_odd_ids(shared, wire):
    shared.server.add("Done.")
    name = f"é :stop\n?#%{wire.version}"
    body = start_of(name, input={"a": [1, 2], "b": "\ud800"}, grants={"tools": ["x", "y"]})
    assert wire.post(START, body).status == 202
    same = start_of(name, input={"b": "\ud800", "a": [1, 2]}, grants={"tools": ["x", "y"], "peers": []})
    other_prefix = Wire(wire.url, *set(VERSIONS) - {wire.version})
    assert other_prefix.post(START, json.dumps(dict(reversed(same.items())), indent=2)).status == 200
    assert wire.start(name, input=body["input"], grants={"tools": ["y", "x"]}).status == 409
    assert wire.client.wait(name)["status"] == "SUCCEEDED"
    assert wire.client.stop(name) == {"executionId": name, "status": "SUCCEEDED"}
