"""Connections, and transactions that are tried again. Everything here blocks.

psycopg's own pool hides why it cannot connect, and backs off for longer than a restart takes.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

import psycopg
from psycopg import errors

from adapters.journal.engine import Connection, Unconfirmed
from adapters.journal.postgres import schema
from adapters.journal.postgres.address import Address, is_outage
from adapters.journal.postgres.connection import PostgresConnection
from adapters.journal.postgres.presence import Identity
from ports.errors import StorageError

T = TypeVar("T")

PATIENCE = 15.0  # seconds for a server to come back
_PAUSE = 0.1
_TIME_TO_REJOIN = 3.0  # seconds after an outage for which nobody counts as dead
# Another transaction was first. A second look finds what it wrote.
_LOST_A_RACE = (errors.DeadlockDetected, errors.SerializationFailure, errors.UniqueViolation)
_MOST_RACES = 10
_BESIDE_THE_JOURNAL = 3  # connections, for scratchpads, calls' output and granted variables


class Pool:
    """It has a connection for each thread that uses it at one time. Further threads wait."""

    def __init__(self, address: Address, identity: Identity) -> None:
        self.address, self.identity = address, identity
        self._idle: deque[PostgresConnection] = deque()
        self._places = threading.BoundedSemaphore(address.connections + _BESIDE_THE_JOURNAL)
        self._is_open, self._was_cut_off, self._in_doubt_until = True, False, 0.0

    def read(self, query: Callable[[Connection], T], asked_at: float | None = None) -> T:
        return self._persist("read", query, asked_at)

    def write(self, change: Callable[[Connection], T], asked_at: float | None = None) -> T:
        def transact(db: PostgresConnection) -> T:
            db.begin()
            result = change(db)
            try:
                db.raw.commit()
            except psycopg.Error as error:
                if is_outage(error) and not isinstance(error, errors.IdleInTransactionSessionTimeout):
                    self._note_outage()
                    raise Unconfirmed(f"{self.address.failure('confirm a write to', error)}") from error
                raise
            return result

        return self._persist("write", transact, asked_at)

    def close(self) -> None:
        self._is_open = False
        self._drop_idle()

    def _persist(self, verb: str, work: Callable[[PostgresConnection], T], asked_at: float | None) -> T:
        deadline, races = (asked_at or time.monotonic()) + PATIENCE, 0
        while self._is_open:
            was_fresh = not self._idle
            try:
                with self._places:
                    return self._attempt(work)
            except psycopg.Error as error:
                if isinstance(error, _LOST_A_RACE) and races < _MOST_RACES:
                    races += 1
                    continue
                if is_outage(error):
                    self._note_outage()
                if not is_outage(error) or (was_fresh and time.monotonic() > deadline):
                    raise self.address.failure(verb, error) from error
                time.sleep(_PAUSE if was_fresh else 0)
        raise StorageError("the journal has been closed")

    def _attempt(self, work: Callable[[PostgresConnection], T]) -> T:
        try:
            db = self._idle.pop()
        except IndexError:
            db = self._connect()
        try:
            return work(db)
        finally:
            with suppress(psycopg.Error):
                db.rollback()
            if self._is_open and not db.raw.closed:
                self._idle.append(db)
            else:
                db.close()

    def _connect(self) -> PostgresConnection:
        db = PostgresConnection(self.address, self.identity)
        try:
            schema.require_current(db, self.address)
        except BaseException:
            db.close()
            raise
        if self._was_cut_off:
            self._in_doubt_until = time.monotonic() + _TIME_TO_REJOIN
            self._was_cut_off = False
        db.presence.in_doubt_until = self._in_doubt_until
        return db

    def _note_outage(self) -> None:
        self._was_cut_off = True
        self._drop_idle()  # they have gone the same way

    def _drop_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
