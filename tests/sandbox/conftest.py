import tempfile
from pathlib import Path

import pytest

from tests.sandbox.support import Shell, working_sandbox


@pytest.fixture
def root(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path.resolve() / "workspace"


@pytest.fixture
def outside():
    """A directory that the sandbox's private /tmp does not cover."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as path:
        yield Path(path).resolve()


@pytest.fixture
def in_tmp():
    with tempfile.TemporaryDirectory(dir="/tmp") as path:
        yield Path(path).resolve()


@pytest.fixture(params=["off", "bubblewrap", "landlock"])
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def probed():
    return {}


@pytest.fixture
async def shell(kind, root, probed):
    if kind not in probed:
        probed[kind] = await working_sandbox(kind)
    return Shell(probed[kind], root)


@pytest.fixture
async def control(root):
    """Shows that what a sandbox refuses would otherwise have worked."""
    return Shell(await working_sandbox("off"), root)
