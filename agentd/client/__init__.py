"""Talk to a running daemon. Results are the socket protocol's JSON objects, as dicts.

`Client` needs only the standard library. `AsyncClient` is imported on first use, with anyio.
So is `RuntimeClient`, which speaks the Runtime Interface over HTTP with the standard library alone.
"""

import importlib
from typing import TYPE_CHECKING

from agentd.client._blocking import Client
from agentd.client._wire import Disconnected, NoDaemon, RpcError

if TYPE_CHECKING:
    from agentd.client._concurrent import AsyncClient
    from agentd.client._runtime import RuntimeClient
    from agentd.client._runtime_wire import HostError, ProtocolError

__all__ = [
    "AsyncClient",
    "Client",
    "Disconnected",
    "HostError",
    "NoDaemon",
    "ProtocolError",
    "RpcError",
    "RuntimeClient",
]

_LAZY = {
    "AsyncClient": "_concurrent",
    "RuntimeClient": "_runtime",
    "HostError": "_runtime_wire",
    "ProtocolError": "_runtime_wire",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
