"""The lineage port."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ports.lineage import Lineage


class Descendants:
    async def is_own(self, pid: int) -> bool:
        return False


@asynccontextmanager
async def open_lineage(*, adopt_orphans: bool) -> AsyncIterator[Lineage]:
    yield Descendants()
