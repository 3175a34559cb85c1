"""The protocol's reference server, from npm."""

import json
import os
import shutil
import socket
import subprocess

import pytest

from agentd.container.mcp import open_mcp
from tests.mcp.support import DONE, offered, on_demand, results, search, texts, use, warnings
from tests.support.scripts import APIS, MODELS
from tests.support.waiting import until

pytestmark = [pytest.mark.npm, pytest.mark.timeout(600)]

PACKAGE = "@modelcontextprotocol/server-everything@2026.8.31"
MACHINE = dict(os.environ)  # for npm alone, which may need a proxy or a mirror


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    assert shutil.which("npm"), "npm must be installed"
    folder = tmp_path_factory.mktemp("everything")
    options = ("--prefix", folder, "--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts")
    subprocess.run(["npm", "install", *options, PACKAGE], env=MACHINE, check=True)
    return folder


@pytest.fixture(params=["stdio", "http"])
def server(request, installed):
    if request.param == "stdio":
        yield {"command": "npx", "args": ["--offline", "mcp-server-everything"], "cwd": str(installed)}
        return
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    # It has no option for its address, and would listen on all of them.
    (loopback := installed / "loopback.cjs").write_text(
        "const {prototype} = require('net').Server, listen = prototype.listen;"
        "prototype.listen = function (port, ready) { return listen.call(this, port, '127.0.0.1', ready) };"
    )
    argv = ["node", "-r", loopback, installed / "node_modules/.bin/mcp-server-everything", "streamableHttp"]
    env, log = {"PATH": os.environ["PATH"], "PORT": str(port)}, installed / "log"
    with log.open("w") as output, subprocess.Popen(argv, env=env, stdout=output, stderr=output) as process:
        try:
            until(lambda: f"listening on port {port}" in log.read_text() or process.poll() is not None)
            yield {"url": f"http://127.0.0.1:{port}/mcp"}
        finally:
            process.kill()


async def test_it_is_a_tool_source_in_every_dialect(rig, server):
    script = [
        use("echo", message="héllo"),
        use("get-sum", a=2, b=3),
        use("get-tiny-image"),
        use("get-structured-content", location="Chicago"),
        use("get-resource-reference"),
        use("get-resource-links", count=1),
        use("get-sum", a="two"),
        DONE,
    ]
    async with rig.open(*script * 4, config={"mcp": {"servers": {"fake": server}, "wait": 60}}) as agent:
        for api in APIS:
            assert (await agent.run(session_id=api, model=MODELS[api])).status == "completed"
            events = await agent.events(api)
            echo, total, image, structured, resource, link, invalid = results(events)
            assert (echo.text, warnings(events)) == ("Echo: héllo", "")
            assert "is 5" in total.text
            assert len(image.images) == 1
            assert "temperature" in json.loads(structured.text)
            assert "[Resource demo://" in resource.text
            assert "[Link to the resource demo://" in link.text
            assert invalid.is_error
    [names] = {tuple(offered(request)) for request in rig.server.requests}
    assert len(names) > 10
    assert not [name for name in names if "sampling" in name or "elicit" in name]


async def test_it_is_loaded_on_demand_and_a_long_call_is_cut(rig, server):
    slow = on_demand("mcp__fake__trigger-long-running-operation", duration=60)
    script = search("sum of numbers"), slow, on_demand("mcp__fake__get-sum", a=1, b=1), DONE
    mcp = {"servers": {"fake": server}, "wait": 60, "max_listed_tokens": 100, "call_timeout": 3}
    await rig.run(*script, config={"mcp": mcp})
    found, cut, total = texts(rig.events)
    assert json.loads(found.split("\n")[0])["name"] == "mcp__fake__get-sum"
    assert "did not answer in 3 seconds" in cut
    assert "is 2" in total


async def test_a_repository_runs_it_with_npx_in_the_sandbox(rig, installed):
    shutil.copytree(installed, rig.cwd, symlinks=True, dirs_exist_ok=True)
    server = {"command": "npx", "args": ["mcp-server-everything"], "env": {"WHO": "${NOBODY:-me}"}}
    (rig.cwd / ".mcp.json").write_text(json.dumps({"mcpServers": {"fake": server}}))
    async with open_mcp(rig.home) as servers:
        await servers.trust(str(rig.cwd))
    config = {"mcp": {"wait": 60}, "sandbox": {"kind": "auto"}}
    config["policy"] = {"allow": ["mcp__fake"]}
    await rig.run(use("get-env"), DONE, config=config, request={"mode": "standard"})
    assert warnings(rig.events) == ""
    env = json.loads(texts(rig.events)[0])
    assert (env["WHO"], "TEST_KEY" in env) == ("me", False)
    assert not list(rig.cwd.glob("*XDG_CACHE_HOME*"))
