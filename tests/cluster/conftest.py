import pytest


@pytest.fixture
def table(postgres, schema_name):
    """The config's `[journal]`, for a journal of the test's own."""
    return postgres.journal(schema_name)
