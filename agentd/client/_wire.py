"""What both clients share: connecting, and the meaning of each line."""

import json
import os
import socket
from typing import Any

from agentd import places

Json = dict[str, Any]


class RpcError(Exception):
    """The daemon refused a request."""

    def __init__(self, error: Json) -> None:
        super().__init__(error["message"])
        self.code: int = error["code"]
        self.kind: str = error["data"]["kind"]
        self.retryable: bool = error["data"]["retryable"]


class NoDaemon(ConnectionError):
    """Nothing listens on the socket."""


class Disconnected(ConnectionError):
    """The daemon went away. Its accepted turns are stored, and go on at its next start."""

    def __init__(self, message: str = "the daemon closed the connection") -> None:
        super().__init__(message)


class Unanswered(Disconnected):
    def __init__(self) -> None:
        super().__init__("the daemon's socket accepts, but nothing answers")


def connect(path: str | os.PathLike[str] | None, timeout: float | None = None) -> socket.socket:
    path = os.fspath(path or places.socket_path())
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(timeout)
    try:
        with places.socket_address(path) as address:
            connection.connect(address)
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        connection.close()
        raise NoDaemon(f"no daemon is listening on {path}; start one with `agentd serve`") from None
    except OSError as error:
        connection.close()
        raise ConnectionError(f"cannot connect to {path}: {error.strerror or error}") from None
    connection.settimeout(None)
    return connection


def encode(method: str, params: Json, request_id: int | None) -> bytes:
    given = {name: value for name, value in params.items() if value is not None}
    request: Json = {"jsonrpc": "2.0", "method": method, "params": given}
    if request_id is not None:
        request["id"] = request_id
    # A lone surrogate is passed on for the daemon to refuse, as any other malformed text is.
    return json.dumps(request, ensure_ascii=False).encode(errors="surrogatepass") + b"\n"


def result_of(message: Json) -> Json:
    if "error" in message:
        raise RpcError(message["error"])
    result: Json = message["result"]
    return result


def item_of(notification: Json) -> Json:
    """An event, a delta or a result, told apart by its `type`."""
    params: Json = notification["params"]
    if notification["method"] == "failure":
        raise RpcError(params)
    return {"type": "delta", **params} if notification["method"] == "delta" else params
