"""What the operator has trusted: one file for each directory, where agents cannot reach. This blocks."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from adapters.common.text_files import read_regular
from ports.errors import UsageError
from ports.files import sync_folder, write_durably


class TrustRecords:
    def __init__(self, store: Path, prefix: str = "") -> None:
        """`prefix` keeps apart the kinds of trust that one directory can have."""
        self._store, self._prefix = store, prefix

    def read(self, directory: str) -> bytes | None:
        return read_regular(self._record(directory), 1 << 16)

    def write(self, directory: str, attestation: bytes) -> None:
        """Raises OSError."""
        self._store.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._store.mkdir(mode=0o700, exist_ok=True)
        write_durably(self._record(directory), attestation)

    def revoke(self, directory: str) -> bool:
        record = self._record(os.path.realpath(directory))
        with explained(f"cannot revoke the trust in {directory}"):
            if existed := record.exists():
                record.unlink()
                sync_folder(self._store)
        return existed

    def _record(self, directory: str) -> Path:
        return self._store / (self._prefix + hashlib.sha256(os.fsencode(directory)).hexdigest())


@contextmanager
def explained(failure: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"{failure}: {error}") from None
