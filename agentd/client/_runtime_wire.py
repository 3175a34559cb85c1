"""One exchange with a Runtime Interface host, and the frames of its stream."""

import http.client
import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import urlsplit

from agentd.client._wire import Disconnected, Json

_LARGEST = (2 << 20) + 4096  # bytes: an output or a state, and what is around it


class HostError(Exception):
    """The host refused a request."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(f"{code}: {detail}")
        self.status, self.code, self.detail = status, code, detail


class ProtocolError(Exception):
    """What answered does not keep to the Runtime Interface."""


class Endpoint:
    """It follows no redirect and uses no proxy, so the token goes only where it is told."""

    def __init__(self, url: str, token: str | None, version: str, timeout: float) -> None:
        parts = urlsplit(url)
        extras = parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc
        if parts.scheme not in ("http", "https") or not parts.hostname or extras:
            raise ValueError("the URL must be http(s)://HOST[:PORT], with no path, user, query or fragment")
        if version not in ("v1", "v1alpha1"):
            raise ValueError(f"version must be v1 or v1alpha1, not {version!r}")
        if token is not None and not (token.isascii() and token.strip().isprintable()):
            raise ValueError("the token must be printable ASCII")
        self._kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        self._host, self._version, self._timeout = parts.netloc, version, timeout
        self._headers = {"Authorization": f"Bearer {token.strip()}"} if token else {}

    def call(self, path: str, body: Json | None = None, headers: dict[str, str] | None = None) -> Json:
        with self._exchange(path, body, headers or {}) as response:
            return _whole(response)

    def frames(self, path: str) -> Iterator[tuple[str, Json]]:
        """Each frame's kind and data. A keepalive is one of no kind."""
        with self._exchange(path, None, {"Accept": "text/event-stream"}) as response:
            if response.headers.get_content_type() != "text/event-stream":
                raise ProtocolError("the stream is not text/event-stream")
            kind, data = "", b""
            while (line := response.readline(_LARGEST)).endswith(b"\n"):
                field, _, value = line.rstrip(b"\r\n").partition(b":")
                if field == b"event":
                    kind = value.strip().decode(errors="replace")
                elif field == b"data" and len(data := data + value) > _LARGEST:
                    raise ProtocolError("a frame of the stream is over 2 MiB")
                elif not line.strip():
                    yield kind, _object(data) if kind in ("event", "result") else {}
                    kind, data = "", b""
            if len(line) == _LARGEST:
                raise ProtocolError("a line of the stream is over 2 MiB")

    @contextmanager
    def _exchange(
        self, path: str, body: Json | None, headers: dict[str, str]
    ) -> Iterator[http.client.HTTPResponse]:
        content = None
        if body is not None:
            content = json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
            headers = {**headers, "Content-Type": "application/json"}
        try:
            with closing(self._kind(self._host, timeout=self._timeout)) as connection:
                method = "GET" if body is None else "POST"
                connection.request(method, f"/{self._version}{path}", content, self._headers | headers)
                with connection.getresponse() as response:
                    self._check(response)
                    yield response
        except (OSError, http.client.HTTPException) as error:
            raise Disconnected(f"no answer from {self._host}: {error}") from None

    def _check(self, response: http.client.HTTPResponse) -> None:
        expected = f"fenced.runtime.interface/{self._version}"
        if response.getheader("Fenced-Runtime-Interface") != expected:
            if response.status in (502, 503, 504):  # a proxy, while the host is away
                raise ConnectionError(f"HTTP {response.status}")
            raise ProtocolError(f"{self._host} answered HTTP {response.status} without naming {expected}")
        if response.status not in (200, 202):
            error = _whole(response)
            raise HostError(response.status, str(error.get("code")), str(error.get("detail")))


def _whole(response: http.client.HTTPResponse) -> Json:
    content = response.read(_LARGEST + 1)
    if len(content) > _LARGEST:
        raise ProtocolError("the response is over 2 MiB")
    if response.length:
        raise ConnectionError("the response was cut short")
    return _object(content)


def _object(content: bytes) -> Json:
    try:
        value: Any = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ProtocolError(f"the response is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise ProtocolError("the response is not a JSON object")
    return value
