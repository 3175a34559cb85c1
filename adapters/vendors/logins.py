"""A run gets copies of its login's files, which are kept in step with the real ones. All of this blocks."""

import hashlib
import json
import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
import structlog

from adapters.common.text_files import read_regular
from adapters.vendors.home import Folders
from adapters.vendors.output import parse_object
from ports.files import write_durably

log = structlog.get_logger()

_MOST_BYTES = 1 << 20
_SECRET_FIELD = re.compile(r"token|key|secret|refresh|access", re.IGNORECASE)
_OWNER_FIELD = re.compile(r"account_?id", re.IGNORECASE)
_OPAQUE = re.compile(r"[\w.~+/-]{20,}", re.ASCII)
_LOCK = threading.Lock()  # runs share the real files


class _Loan(msgspec.Struct):
    real: str
    guarded: bool  # a tool of the CLI's may have written the copy
    # Digests of the two, when they were last in step.
    of_real: str
    of_copy: str


class Logins:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._ledger = folders.top / "logins.json"  # outlasts a crash, and the CLI cannot write to it
        self._unsaved: dict[str, bytes] = {}  # refreshed logins, by the real file that could not be written
        self.secrets: frozenset[str] = frozenset()

    def lend(self, files: Mapping[str, str | None], *, guarded: bool) -> None:
        """By its place in the CLI's home, each real file, or None if there must be none."""
        with _LOCK:
            self._sync()  # what a crash left
            loans = {}
            self._ledger.unlink(missing_ok=True)  # or a crash now could mix two accounts up
            for name, real in files.items():
                content = read_regular(Path(real), _MOST_BYTES) if real else None
                if real and content is not None:
                    self._folders.put(self._folders.home / name, self._unsaved.get(real, content))
                    loans[name] = _Loan(real, guarded, _digest(content), _digest(content))
                else:
                    self._folders.put(self._folders.home / name, None)
            if loans:
                write_durably(self._ledger, msgspec.json.encode(loans))
            self._sync()

    def sync(self) -> None:
        with _LOCK, suppress(OSError):
            self._sync()

    def take_back(self) -> None:
        with _LOCK, suppress(OSError):
            loans = self._sync()
            for real in self._unsaved:
                log.warning("cannot save a refreshed login, so only this session has it", file=real)
            if not self._unsaved:
                self._ledger.unlink(missing_ok=True)
                for name in loans:
                    self._folders.put(self._folders.home / name, None)

    def _sync(self) -> dict[str, _Loan]:
        try:
            before = self._ledger.read_bytes()
            loans = msgspec.json.decode(before, type=dict[str, _Loan])
        except (FileNotFoundError, msgspec.DecodeError):
            return {}
        self._unsaved = {}
        for name, loan in loans.items():
            self._sync_one(self._folders.home / name, loan)
        if (after := msgspec.json.encode(loans)) != before:
            write_durably(self._ledger, after)
        return loans

    def _sync_one(self, path: Path, loan: _Loan) -> None:
        copy, real = self._folders.read(path, _MOST_BYTES), read_regular(Path(loan.real), _MOST_BYTES)
        self.secrets = self.secrets.union(_secrets_in(copy), _secrets_in(real or b""))
        if not real:  # the user has logged out, or it is being written
            return
        if _digest(real) != loan.of_real:  # refreshed elsewhere, which may have voided this run's token
            self._folders.put(path, real)
            loan.of_real = loan.of_copy = _digest(real)
        elif _digest(copy) != loan.of_copy and (renewed := _renewed(real, copy, loan.guarded)):
            try:
                _overwrite(loan.real, renewed)
            except OSError:
                self._unsaved[loan.real] = renewed
            else:
                loan.of_real, loan.of_copy = _digest(renewed), _digest(copy)


def _renewed(real: bytes, copy: bytes, guarded: bool) -> bytes | None:
    """What the real file should now hold. None unless the copy looks like a refresh of it."""
    old, new = parse_object(real), parse_object(copy)
    if old is None:  # of a form that cannot be checked
        return copy if copy.strip() and len(copy) < _MOST_BYTES and not guarded else None
    updated = _updated(old, new)
    owners = [[pair for pair in _strings(one) if _OWNER_FIELD.fullmatch(pair[0])] for one in (old, updated)]
    return json.dumps(updated).encode() if updated != old and owners[0] == owners[1] else None


def _updated(old: object, new: object) -> object:
    """A refresh changes values. It adds no field, blanks none, and changes no type."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _updated(value, new.get(key)) for key, value in old.items()}
    both_numbers = isinstance(old, int | float) and isinstance(new, int | float)
    return new if new and (type(new) is type(old) or both_numbers) else old


def _overwrite(real: str, content: bytes) -> None:
    """In place, since it may be a mount, or in a folder that cannot be written to."""
    with open(real, "r+b") as file:
        file.write(content.ljust(os.fstat(file.fileno()).st_size) if content[:1] == b"{" else content)
        file.truncate(len(content))  # the padding kept JSON whole until now
        os.fsync(file.fileno())


def _secrets_in(content: bytes) -> list[str]:
    if (table := parse_object(content)) is None:
        return _OPAQUE.findall(content.decode(errors="replace"))[:16]
    found = [text for key, text in _strings(table) if _SECRET_FIELD.search(key) or _OPAQUE.fullmatch(text)]
    return found[:256]


def _strings(value: object, key: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict) and depth < 8:
        for name, inner in value.items():
            yield from _strings(inner, name, depth + 1)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
