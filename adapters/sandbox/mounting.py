"""bubblewrap's mounting, which fails if a path vanishes between being listed and being mounted.

Until it is over the command has not run, and has taken and given nothing. So it can be tried again.
"""

import os
from collections.abc import AsyncIterable, AsyncIterator

import anyio

_POLL_SECONDS = 0.003


class MountingFailed(OSError):
    pass


class Mounting:
    def __init__(self, file: int) -> None:
        """`file` holds one byte. It is bwrap's --block-fd, which it reads after its last mount."""
        self.file = file

    @property
    def is_over(self) -> bool:
        return os.lseek(self.file, 0, os.SEEK_CUR) > 0

    def then(self, feed: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        """Takes nothing from `feed` before it is over."""
        return _Waiting(self, aiter(feed))


class _Waiting(AsyncIterator[bytes]):
    """Not a generator, which would have to be closed."""

    def __init__(self, mounting: Mounting, feed: AsyncIterator[bytes]) -> None:
        self._mounting, self._feed = mounting, feed

    async def __anext__(self) -> bytes:
        while not self._mounting.is_over:  # noqa: ASYNC110 (another process sets no event)
            await anyio.sleep(_POLL_SECONDS)
        return await anext(self._feed)
