import os
import sys

import pytest

from tests.ci.runner import FakeGh


@pytest.fixture
def gh(tmp_path, monkeypatch):
    """First on PATH, with agentd next. Ask for it before `site`, which copies PATH."""
    fake = FakeGh(tmp_path / "bin")
    monkeypatch.setenv("PATH", f"{fake.folder}:{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    return fake
