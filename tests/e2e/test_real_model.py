"""A real, very small model on llama.cpp. It checks the wire formats against a server that is not ours."""

import os
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(1200)]

LAUNCHER = Path(os.environ.get("TINY_MODEL") or Path(__file__).parents[3] / "shared/tools/tiny-model")
LAUNCHER_ENV = dict(os.environ)  # its first start downloads; agentd never sees these


def is_ready(url):
    with (
        suppress(OSError),
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/health"),
    ):
        return True
    return False


@pytest.fixture(scope="module")
def llama():
    assert LAUNCHER.exists(), f"{LAUNCHER} is missing; set TINY_MODEL to a launcher that takes a port"
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        port = reserved.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen(["bash", LAUNCHER, str(port)], env=LAUNCHER_ENV) as server:
        try:
            while not is_ready(url):
                assert server.poll() is None, "the model server did not start"
                time.sleep(0.2)
            yield url
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("api", "path"), [("openai-chat", "/v1"), ("openai-responses", "/v1"), ("anthropic", "")]
)
def test_it_reads_a_file_and_answers_from_it(llama, site, route, api, path):
    site.configure(model="local/tiny", providers={"local": {"api": api, "base_url": llama + path}})
    (site.cwd / "notes.txt").write_text("feed the heron\n")
    if route == "daemon":
        site.serve()
    run = site.agentd("run", "--output", "jsonl", "Read the file notes.txt")
    [read] = [frame["data"]["result"] for frame in run.frames if frame["type"] == "tool.finished"]
    assert (run.returncode, read["name"], read["is_error"]) == (0, "read_file", False)
    assert "feed the heron" in run.result["text"]
    assert run.result["usage"]["input_tokens"] > run.result["usage"]["cached_tokens"] > 0
