import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal

from agentd.api import HostOptions, serve_runtime
from agentd.testing import ScriptedServer
from tests.http.support import TOKEN, VERSIONS, Wire, configure, serve
from tests.http.toy import Toy
from tests.support.scripts import KEY, MODELS
from tests.support.site import Site

SECRETS = {"LISTED": "listed-value", "INHERITED": "inherited-value", "UNLISTED": "unlisted-value"}
SECRETS["PEM"] = "first-line-of-it\nsecond-line-of-it"


@pytest.fixture(scope="session")
def shared_folder():
    """Outside /tmp and the home directory, which a sandbox would cover anyway."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as path:
        yield Path(path).resolve()


@pytest.fixture(scope="session")
def shared(tmp_path_factory, shared_folder):
    """One daemon for the tests that change nothing about it."""
    folder = shared_folder
    (scribe := folder / "agents" / "scribe").mkdir(parents=True)
    (scribe / "AGENTS.md").write_text("You are the scribe.")
    (scribe / "MEMORY.md").write_text("The door code is 4711.")
    (folder / "agents" / "clerk" / "scratchpad").mkdir(parents=True)
    for name in ("AGENTS.md", "MEMORY.md", "session.jsonl", "scratchpad/entry"):
        (folder / "agents" / "clerk" / name).write_text("A clerk." if name == "AGENTS.md" else "clerks-own")
    (scribe / ".env").write_text("OWN=agents-own-value")
    with ScriptedServer([], api_key=KEY) as server, closing(Site(server, folder)) as site:
        site.env["HOME"] = str(tmp_path_factory.mktemp("home"))
        configure(
            site,
            {
                "secrets": ["LISTED", "PEM"],
                "allowed_hosts": ["Agents.test"],
                "allowed_origins": ["https://ui.test"],
            },
            policy={"mode": "auto", "deny": ["bash(rm *)"], "ask": ["bash(touch *)"]},
            sandbox={"env": ["INHERITED"]},
            models={name: {"context_window": 10_000_000} for name in MODELS.values()}
            | {"chat/small": {"context_window": 8000}},
            fallback_models=["chat/spare/high"],
            limits={"max_steps": 400},
        )
        site.url = serve(site, **SECRETS).url
        yield site
        assert server.violations == []
        assert "Traceback" not in site.log.read_text()
        assert TOKEN not in site.log.read_text()


@pytest.fixture
def daemon(shared):
    return Wire(shared.url)


@pytest.fixture(params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture
def wire(shared, version):
    return Wire(shared.url, version)


@pytest.fixture(scope="session")
def toy_url(tmp_path_factory):
    command = [sys.executable, "-P", str(Path(__file__).with_name("toy.py")), TOKEN]
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path_factory.mktemp("home"))}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


@pytest.fixture
def toy(toy_url, version):
    return Wire(toy_url, version)


@pytest.fixture
def host():
    """Starts a host with options of its own, on a thread."""
    with start_blocking_portal() as portal, ExitStack() as hosts:

        def start(**options):
            serving = serve_runtime(Toy(), "127.0.0.1:0", HostOptions(token=TOKEN, **options))
            return Wire(hosts.enter_context(portal.wrap_async_context_manager(serving)))

        yield start
