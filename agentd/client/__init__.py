"""Talk to a running daemon. Results are the socket protocol's JSON objects, as dicts.

`Client` needs only the standard library. `AsyncClient` is imported on first use, with anyio.
"""

from typing import TYPE_CHECKING

from agentd.client._blocking import Client
from agentd.client._wire import Disconnected, NoDaemon, RpcError

if TYPE_CHECKING:
    from agentd.client._concurrent import AsyncClient

__all__ = ["AsyncClient", "Client", "Disconnected", "NoDaemon", "RpcError"]


def __getattr__(name: str) -> object:
    if name != "AsyncClient":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from agentd.client._concurrent import AsyncClient

    return AsyncClient
