"""Telling those who wait on systemd's socket why no daemon will answer them.

Left in its queue, they would learn nothing, and systemd would start the daemon for them again and again.
"""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from agentd.rpc import messages, protocol
from agentd.rpc.peers import credentials
from ports.errors import StorageError, UsageError

_MOST_CLIENTS = 4096  # the kernel's longest queue


@contextmanager
def explaining_failure(listener: socket.socket | None) -> Iterator[None]:
    try:
        yield
    except (UsageError, StorageError) as error:
        if listener:
            with suppress(OSError):  # the queue is empty
                for _ in range(_MOST_CLIENTS):
                    _tell(listener.accept()[0], error)
        raise


def _tell(client: socket.socket, error: UsageError | StorageError) -> None:
    with client, suppress(OSError):
        refusal = refusal_for(credentials(client)[1], error)
        client.send(msgspec.json.encode(messages.error_response(None, refusal)) + b"\n", socket.MSG_DONTWAIT)


def refusal_for(uid: int, error: UsageError | StorageError) -> messages.Refusal:
    """With no config in force, nobody but the operator is known to be permitted."""
    is_operator = uid in (0, os.geteuid())
    cause = f": {error}" if is_operator else "; its operator finds why in `journalctl -u agentd`"
    kind = protocol.MISCONFIGURED if isinstance(error, UsageError) else protocol.SERVICE_ERRORS[StorageError]
    return messages.Refusal(kind, f"the daemon cannot start{cause}")
