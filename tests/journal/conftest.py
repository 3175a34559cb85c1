import pytest

from tests.journal.support import opened


@pytest.fixture
def home(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def process(home):
    return lambda as_daemon=False: opened(home, as_daemon)
