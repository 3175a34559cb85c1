import pytest

from agentd.testing import ScriptedServer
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
