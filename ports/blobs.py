"""The blobs port: large values of a session's that every host can reach. They go when the session does."""

from collections.abc import Sequence
from typing import IO, Protocol

from ports.values import Value

CHUNK_BYTES = 1 << 18


class Blob(Value, frozen=True):
    key: str  # never used again, as a name may be
    name: str
    size: int
    label: bytes  # what its writer says of it


class Quota(Value, frozen=True):
    count: int
    size: int


class Blobs(Protocol):
    """Everything blocks, and raises StorageError."""

    def put(
        self, session_id: str, names: Sequence[str], label: bytes, content: IO[bytes], quota: Quota | None
    ) -> str | None:
        """Store it durably under the first free name, which is returned, and evict the oldest beyond `quota`.

        Nobody sees a part of it. The session need not exist yet, but must soon.
        """

    def listing(self, session_id: str) -> list[Blob]:
        """Oldest first."""

    def find(self, session_id: str, name: str) -> Blob | None: ...

    def chunk(self, blob: Blob, index: int) -> bytes | None:
        """Each but the last has CHUNK_BYTES. None if the blob has gone."""

    def remove(self, blob: Blob) -> None: ...
