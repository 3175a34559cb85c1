import pytest

from agentd.schedules import timer
from tests.schedules.bench import Bench


@pytest.fixture
def bench(rig, monkeypatch):
    monkeypatch.setattr(timer, "TICK", 3600)  # the tests tick by hand
    return Bench(rig)
