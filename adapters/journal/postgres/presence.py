"""Which agentd processes are alive: each holds advisory locks, which the server drops with its connection.

A restart of the server drops them all, so whoever has met an outage gives the others time to reconnect.
One that is slower seems dead. That is safe, since whoever then takes a session fences its owner.
"""

import secrets
import time
import zlib
from typing import Any

import psycopg

from ports.values import Value

CLUSTER = 1  # the runner of the turns that a member accepts, alive while any member is
MEMBER = 1 << 62  # set in a member's id

# The second key of the locks that a schema has. Members share the last, and a lone daemon has it alone.
OPENING, IN_USE, SERVED = 1, 2, 3

ADVISORY_LOCKS = """
FROM pg_locks WHERE locktype = 'advisory' AND granted
AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
LIVING = f"SELECT classid::bigint << 32 | objid::bigint {ADVISORY_LOCKS} AND objsubid = 1"
SERVERS = f"SELECT mode {ADVISORY_LOCKS} AND objsubid = 2 AND classid::bigint = $1 AND objid = {SERVED}"


class Identity(Value, frozen=True):
    id: int
    space: int  # the first key of its schema's locks
    is_daemon: bool

    @property
    def is_member(self) -> bool:
        return bool(self.id & MEMBER)


def new_identity(schema: str, *, as_daemon: bool = False, as_member: bool = False) -> Identity:
    process = (2 + secrets.randbits(61)) | (MEMBER if as_member else 0)
    return Identity(process, zlib.crc32(schema.encode()) >> 1, as_daemon)


def locks_of(identity: Identity) -> bytes:
    """The statement that makes a connection show that the process is alive."""
    locks = [
        f"pg_advisory_lock_shared({identity.id})",
        f"pg_advisory_lock_shared({identity.space}, {IN_USE})",
    ]
    if identity.is_daemon:
        locks.append(f"pg_advisory_lock{'_shared' if identity.is_member else ''}({identity.space}, {SERVED})")
    return f"SELECT {', '.join(locks)}".encode()


class LockPresence:
    def __init__(self, raw: psycopg.Connection[Any], identity: Identity) -> None:
        self._raw, self._space = raw, identity.space
        self.id, self.runner = identity.id, CLUSTER if identity.is_member else identity.id
        self.in_doubt_until = 0.0

    def is_alive(self, process: int) -> bool:
        if process in (self.id, self.runner) or time.monotonic() < self.in_doubt_until:
            return True
        if process == CLUSTER:
            return ("ShareLock",) in self._raw.execute(SERVERS.encode(), (self._space,)).fetchall()
        return bool(self._raw.execute(f"SELECT 1 WHERE $1 IN ({LIVING})".encode(), (process,)).fetchall())
