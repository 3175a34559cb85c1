import pytest

from tests.folders.support import Workspace


@pytest.fixture
def ws(tmp_path):
    return Workspace(tmp_path.resolve())
