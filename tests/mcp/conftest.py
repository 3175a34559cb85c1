import pytest

from tests.mcp.support import Fake


@pytest.fixture
def fake(tmp_path):
    return Fake(tmp_path)
