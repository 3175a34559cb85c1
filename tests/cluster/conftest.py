from contextlib import asynccontextmanager

import pytest

from adapters.journal.postgres.address import Address
from adapters.journal.postgres.opening import open_postgres
from ports.storage import JournalSettings


@pytest.fixture
def table(postgres, schema_name):
    """The config's `[journal]`, for a journal of the test's own."""
    return postgres.journal(schema_name)


@pytest.fixture
def address(table):
    return Address(JournalSettings(**table), {})


@pytest.fixture
def member(address, tmp_path):
    @asynccontextmanager
    async def joined(role="worker"):
        async with open_postgres(address, tmp_path, as_daemon=bool(role), capacity=1000, role=role) as it:
            yield it

    return joined
