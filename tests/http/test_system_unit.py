import re

import pytest

from tests.http.support import TOKEN, Wire
from tests.support.scripts import MODELS, bash
from tests.systemd.deployment import Deployment
from tests.systemd.manager import Manager

pytestmark = [pytest.mark.systemd, pytest.mark.timeout(300)]


def test_an_execution_has_a_directory_and_no_sight_of_the_token(model_server, tmp_path):
    http = {"listen": "127.0.0.1:0", "ungranted_model": MODELS["anthropic"]}
    with Manager(tmp_path, system=True) as manager:
        deployed = Deployment(manager, model_server, http=http, policy={"mode": "auto"})
        manager.write(f"{deployed.keys}/AGENTD_HTTP_TOKEN", f"{TOKEN}\n")
        manager.systemctl("start", "agentd")
        wire = Wire(re.search(r"http://[\d.:]+", deployed.logged("listening")[1])[0])
        model_server.add(
            bash("touch made && pwd; env; grep -rsh dummy- /run/credentials /etc/agentd"), "Done."
        )
        assert wire.run("a", grants={"tools": ["bash"]})["status"] == "SUCCEEDED"
    told = model_server.requests[-1].tool_results[-1]
    assert told.startswith("/var/lib/agentd-executions/execution_")
    assert TOKEN not in told
