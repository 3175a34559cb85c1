import pytest

from tests.scratchpad.support import Desk, open_under


@pytest.fixture
def desk(tmp_path):
    yield Desk(tmp_path)
    assert open_under(tmp_path) == []
