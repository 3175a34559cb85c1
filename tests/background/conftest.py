import itertools

import pytest

from adapters.background import job, supervisor


@pytest.fixture(autouse=True)
def predictable_jobs(monkeypatch):
    """In the test's own process, scripts know the ids, and a start never waits."""
    numbers = itertools.count(1)
    monkeypatch.setattr(job, "new_job_id", lambda: f"job_{next(numbers)}")
    monkeypatch.setattr(supervisor, "FIRST_LOOK_SECONDS", 0)
