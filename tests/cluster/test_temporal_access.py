"""TLS, mutual TLS and API keys, through a gateway in front of the real Temporal."""

import json
import signal

import pytest

from adapters.cluster.client import connect
from agentd.doctor.cluster import check_cluster
from bench.cluster.servers import PASSWORD, free_port
from ports.cluster import ClusterSettings
from ports.errors import AgentdError
from tests.support.cluster import logged
from tests.support.scripts import bash, call, calls, merged
from tests.support.site import finished
from tests.support.tls import SERVER_NAME, Authority, tls_gateway
from tests.support.waiting import until

pytestmark = pytest.mark.cluster

API_KEY = "dummy-temporal-key-0123456789"


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path, "ours")


@pytest.fixture
def gateway(temporal, authority):
    with tls_gateway(temporal.port, authority, API_KEY) as gateway:
        yield gateway


@pytest.fixture
def table(gateway, authority):
    cert, key = authority.issue("client")
    tls = {"ca_file": authority.cert, "server_name": SERVER_NAME, "cert_file": cert, "key_file": key}
    return {"temporal": gateway.address, "api_key_env": "TEMPORAL_API_KEY", "tls": tls}


def test_a_turn_runs_through_it_and_its_tools_get_no_key(cluster, gateway, table):
    cluster.configure(cluster=table)
    host = cluster.host("a")
    host.env["TEMPORAL_API_KEY"] = API_KEY
    worker = host.work(wait=False)
    cluster.door("a")
    (cluster.cwd / "notes").write_text(f"{API_KEY} {PASSWORD}")
    read_key = calls(call("read_file", path=table["tls"]["key_file"]))
    cluster.server.add(bash("env; cat notes"), read_key, "Done.")
    assert host.agentd("run", "--mode", "auto", "Go.").stdout == "Done.\n"
    printed, refused = cluster.server.requests[-1].tool_results
    assert printed.endswith("[key withheld] [key withheld]")
    assert "TEMPORAL_API_KEY" not in printed
    assert "is private" in refused

    methods = {one[":path"].rpartition("/")[2] for one in gateway.calls}
    assert {"SignalWithStartWorkflowExecution", "PollActivityTaskQueue"} <= methods
    assert {one["authorization"] for one in gateway.calls} == {f"Bearer {API_KEY}"}

    status, doctor = (host.spawn(*line) for line in (["status"], ["doctor", "--offline", "--output", "json"]))
    status, doctor = finished(status), finished(doctor)
    assert f"a front door to Temporal at {gateway.address}" in status.stdout
    assert f"PostgreSQL at 127.0.0.1:{cluster.postgres.port}/postgres, schema {cluster.name}" in status.stdout
    checks = [one for one in json.loads(doctor.stdout)["checks"] if one["check"] in ("journal", "cluster")]
    assert [one["status"] for one in checks] == ["ok"] * 4, checks
    assert "over TLS" in checks[1]["detail"]
    assert checks[2]["detail"].endswith("lately: 1; on a: 1")

    host.configure(cluster={"tls": {"ca_file": f"{cluster.folder}/absent.pem"}})
    worker.send_signal(signal.SIGHUP)
    [failure] = until(lambda: logged(worker.log, "reload failed; the old config stays"))
    assert "cluster.tls.ca_file: cannot read" in failure["reason"]

    # The keys that it connected with stay masked, and so does its journal's place.
    host.configure(journal={"url": cluster.postgres.url, "schema_name": "other"})
    for process, log in ((worker, worker.log), (host.daemon, host.log)):
        process.send_signal(signal.SIGHUP)
        until(lambda log=log: logged(log, "reloaded"))
    changed = {entry["key"] for entry in logged(worker.log, "this change needs a restart")}
    assert changed == {"journal.url", "journal.schema_name"}
    assert host.client.status()["journal"].endswith(cluster.name)
    cluster.server.add(bash("cat notes"), "Done.")
    assert host.agentd("run", "--mode", "auto", "Go.").returncode == 0
    assert cluster.server.requests[-1].tool_results == ["[key withheld] [key withheld]"]
    shown = status.stdout + doctor.stdout + worker.log.read_text() + host.log.read_text()
    assert (API_KEY in shown, PASSWORD in shown) == (False, False)


def test_a_door_a_worker_and_the_doctor_all_explain_a_refusal(cluster, table, tmp_path):
    cluster.configure(cluster=merged(table, {"tls": {"ca_file": Authority(tmp_path, "theirs").cert}}))
    host = cluster.host("a")
    host.env["TEMPORAL_API_KEY"] = API_KEY
    worker, doctor = host.spawn("worker"), host.spawn("doctor", "--offline")
    cluster.door("a")
    [warning] = until(lambda: logged(host.log, "turns will wait for Temporal"))
    worker, doctor = finished(worker), finished(doctor)
    assert (worker.returncode, doctor.returncode) == (1, 1)
    for said in (warning["reason"], worker.stderr, doctor.stdout):
        assert "not from a trusted authority" in said
        assert "cluster.tls.ca_file" in said
        assert API_KEY not in said


async def test_each_mistake_names_its_fix(table, temporal, tmp_path, monkeypatch):
    strangers, its_key = Authority(tmp_path, "theirs").issue("client")
    plain = {"enabled": False, **dict.fromkeys(table["tls"])}
    mistakes = [
        ({"tls": {"ca_file": None}}, API_KEY, "set cluster.tls.ca_file"),
        ({"tls": {"server_name": None}}, API_KEY, "set cluster.tls.server_name"),
        ({"tls": {"cert_file": None, "key_file": None}}, API_KEY, "set cluster.tls.cert_file"),
        ({"tls": {"cert_file": strangers, "key_file": its_key}}, API_KEY, "set cluster.tls.cert_file"),
        ({"tls": {"key_file": its_key}}, API_KEY, "and its own key"),
        ({"tls": {"ca_file": its_key}}, API_KEY, "should hold PEM certificates"),
        ({"tls": plain}, API_KEY, "set cluster.tls.enabled"),
        ({"temporal": temporal.address}, API_KEY, "does not speak TLS"),
        ({"temporal": f"127.0.0.1:{free_port()}"}, API_KEY, "nothing listens there; start it"),
        ({"namespace": "absent"}, API_KEY, "no such namespace; create it"),
        ({}, "dummy-wrong-key", "refused the credentials; set cluster.api_key_env"),
        ({"api_key_env": None}, API_KEY, "refused the credentials; set cluster.api_key_env"),
        ({}, "dummy-one\ndummy-two", "line break"),
        ({}, "", "TEMPORAL_API_KEY, which is not set"),
        ({"api_key_env": "dummy_pasted_key"}, API_KEY, "a variable, which is not set"),
    ]
    for change, key, expected in mistakes:
        settings = ClusterSettings(**merged(table, change))
        with pytest.raises(AgentdError, match=expected) as refusal:
            await connect(settings, {"TEMPORAL_API_KEY": key})
        monkeypatch.setenv("TEMPORAL_API_KEY", key)
        [finding] = await check_cluster(settings, None)
        assert finding.status == "fail"
        assert expected.rpartition("; ")[2].lower() in f"{finding.detail} {finding.fix}".lower()
        assert "dummy" not in f"{refusal.value} {finding}"


async def test_the_doctor_misses_a_key_workers_and_storage(temporal, schema_name, tmp_path):
    shared = [str(tmp_path), str(tmp_path / "absent")]
    settings = ClusterSettings(temporal=temporal.address, task_queue=schema_name, shared_workspaces=shared)
    findings = await check_cluster(settings, None)
    assert [finding.status for finding in findings] == ["ok", "warn", "fail", "ok", "fail"]
    assert "no key or certificate" in findings[1].detail
    assert "no worker polls" in findings[2].detail
