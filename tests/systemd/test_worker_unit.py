"""A front door and a worker, as `agentd service install --user --workers 1` leaves them."""

import pytest

from bench.cluster.servers import PASSWORD
from tests.support.scripts import bash, call, calls
from tests.support.site import finished
from tests.support.waiting import until
from tests.systemd.deployment import Deployment
from tests.systemd.manager import AGENTD, UID, Manager

pytestmark = [pytest.mark.systemd, pytest.mark.timeout(300)]

WORKER = "agentd-worker@1.service"


def test_a_worker_reports_reloads_and_stops(tmp_path, model_server, postgres, temporal, schema_name):
    tables = {
        "journal": {"url": postgres.url, "schema_name": schema_name},
        "cluster": {"temporal": temporal.address, "task_queue": schema_name},
    }
    with Manager(tmp_path) as manager:
        deployed = Deployment(manager, model_server, **tables)
        manager.write(f"{deployed.keys}/PGPASSWORD", f"{PASSWORD}\n")
        manager.run(AGENTD, "service", "install", "--user", "--workers", "1")

        doors_copy = f"/run/user/{UID}/credentials/agentd.service/PGPASSWORD"
        wait = bash("until [ -e go ]; do sleep 0.05; done")
        model_server.add(calls(call("read_file", path=doors_copy)), wait, "Done.")
        run = deployed.spawn("run", "--mode", "auto", "Go.")
        until(lambda: manager.show("StatusText", WORKER) == "Turns: 1 running here, of at most 64")
        assert manager.exists(doors_copy)
        manager.run("touch", f"{deployed.cwd}/go")
        assert finished(run).stdout == "Done.\n"
        assert "is private" in model_server.requests[-1].tool_results[0]

        deployed.configure(**tables, sandbox={"env": ["PGPASSWORD"]})
        manager.systemctl("reload", WORKER)
        until(lambda: "the last reload failed" in manager.show("StatusText", WORKER))

        manager.run(AGENTD, "service", "install", "--user", "--workers", "0")
        state = [manager.show(name, WORKER) for name in ("ActiveState", "Result", "UnitFileState")]
        assert state == ["inactive", "success", "disabled"]
        assert "a front door" in deployed.agentd("status").stdout
