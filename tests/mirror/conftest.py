import pytest

from tests.mirror.support import Standing


@pytest.fixture
def standing(tmp_path):
    folder = tmp_path / "workspace" / "ana"
    folder.mkdir(parents=True)
    return Standing(folder)
