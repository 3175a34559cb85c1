import gc
import os
import signal
import sys
import tempfile

import pytest
import structlog
from hypothesis import settings

pytest_plugins = ["tests.support.fixtures"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A shell ignores SIGINT in what it starts with `&`, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

_KEPT = ("PATH", "LANG", "CI", "TMPDIR")

sys.dont_write_bytecode = False  # or each worker would rewrite every assertion in every run
gc.disable()  # nearly all that collecting the tests makes is kept


def pytest_collection_finish():
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    gc.enable()


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path_factory):
    """No test sees the machine's keys, proxies, config or home."""
    for name in list(os.environ):
        if name not in _KEPT and not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", tempfile.mkdtemp(prefix="home", dir=tmp_path_factory.getbasetemp()))


@pytest.fixture(autouse=True)
def unconfigured_logs():
    """A command that ran in this process may have sent them elsewhere."""
    structlog.reset_defaults()
