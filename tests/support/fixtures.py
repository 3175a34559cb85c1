import secrets

import pytest

from agentd.testing import ScriptedServer
from bench.cluster.servers import Postgres, Temporal
from tests.support import scripts
from tests.support.cluster import Cluster
from tests.support.embedded import Rig
from tests.support.scripts import KEY
from tests.support.site import Site


@pytest.fixture
def model_server(monkeypatch, clean_environment):
    """Whatever a test does, every request that agentd sends must be one that a real API accepts."""
    monkeypatch.setenv("TEST_KEY", KEY)
    with ScriptedServer([], api_key=KEY) as server:
        yield server
    assert server.violations == []


@pytest.fixture
def rig(model_server, tmp_path):
    return Rig(model_server, tmp_path.resolve())


@pytest.fixture
def site(model_server, tmp_path):
    site = Site(model_server, tmp_path.resolve())
    yield site
    site.close()


@pytest.fixture(params=["daemon", "standalone"])
def route(request):
    return request.param


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def temporal():
    with Temporal() as server:
        yield server


@pytest.fixture
def schema_name():
    return f"test_{secrets.token_hex(6)}"


@pytest.fixture
def cluster(model_server, tmp_path, postgres, temporal, schema_name):
    cluster = Cluster(model_server, tmp_path.resolve(), postgres, temporal, schema_name)
    yield cluster
    cluster.close()


@pytest.fixture(autouse=True)
def chosen_journal(request, monkeypatch):
    """With --postgres, the test's journal is there, whatever its home."""
    if request.config.getoption("postgres"):
        table = request.getfixturevalue("postgres").journal(request.getfixturevalue("schema_name"))
        monkeypatch.setattr(scripts, "JOURNAL", table)


@pytest.fixture(autouse=True)
def cold_start(request, monkeypatch):
    if request.node.get_closest_marker("cold"):
        monkeypatch.setattr(Site, "forks", False)


def pytest_configure(config):
    Site.forks = not config.getoption("cold")


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="start every agentd process from its executable")
    parser.addoption(
        "--postgres", action="store_true", help="keep journals in a PostgreSQL of the tests' own"
    )
