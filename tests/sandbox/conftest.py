import pytest

from tests.sandbox.support import Shell, working_sandbox


@pytest.fixture
def root(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path.resolve() / "workspace"


@pytest.fixture(params=["off", "bubblewrap"])
def kind(request):
    return request.param


@pytest.fixture
async def shell(kind, root):
    return Shell(await working_sandbox(kind), root)


@pytest.fixture
async def confined(root):
    return Shell(await working_sandbox("bubblewrap"), root)
