"""The HTTP proxy through which one command reaches the listed domains."""

import re
import socket
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from http import HTTPStatus

import anyio
from anyio.abc import ByteReceiveStream, SocketListener, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from adapters.sandbox.domains import Domains, split_authority

Resolver = Callable[[str, int], Awaitable[Sequence[str]]]

MAX_CONNECTIONS = 64  # more wait in the kernel's queue
MAX_HEAD_BYTES = 32 * 1024
_HEAD_SECONDS = 30
_LOOKUP_SECONDS = _CONNECT_SECONDS = 10
_LINGER_SECONDS = 1
_REQUEST = re.compile(
    r"(?:CONNECT (?P<tunnel>[!-~]+)|(?P<method>[A-Z-]+) http://(?P<site>[^/?#\s]+)(?P<path>[/?][!-~\x80-\xff]*)?)"
    r" (?P<version>HTTP/1\.[01])(?P<headers>(?:\r\n[\w!#$%&'*+.^`|~-]+:[^\r\n\0]*)*)",
    re.ASCII,
)
_REPLACED_HEADERS = ("host:", "connection:", "keep-alive:", "proxy-")
_BROKEN = (OSError, anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.IncompleteRead)


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        body = f"agentd: {reason}\n"
        # In the status line too, which is all that most clients show of a refused CONNECT.
        self.response = (
            f"HTTP/1.1 {status.value} {status.phrase}: {reason}\r\nContent-Type: text/plain\r\n"
            f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n{body}"
        ).encode()


async def resolve(host: str, port: int) -> Sequence[str]:
    return [found[4][0] for found in await anyio.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


class Proxy:
    def __init__(self, domains: Domains, resolver: Resolver, on_refusal: Callable[[str], None]) -> None:
        self._domains = domains
        self._resolve = resolver
        self._on_refusal = on_refusal

    async def serve(self, listening: socket.socket) -> None:
        """Until cancelled."""
        room = anyio.Semaphore(MAX_CONNECTIONS)

        async def attend(client: SocketStream) -> None:
            with suppress(*_BROKEN):
                async with client:
                    await self._attend(client)
            room.release()

        async with (
            await SocketListener.from_socket(listening) as listener,
            anyio.create_task_group() as tasks,
        ):
            while True:
                await room.acquire()
                try:
                    tasks.start_soon(attend, await listener.accept())
                except OSError:  # out of descriptors, perhaps
                    room.release()
                    await anyio.sleep(0.1)

    async def _attend(self, client: SocketStream) -> None:
        incoming = BufferedByteReceiveStream(client)
        try:
            host, port, head = await _read_request(incoming)
            server = await self._connect(host, port)
        except _Refusal as refusal:
            await client.send(refusal.response)
            await client.send_eof()
            with anyio.move_on_after(_LINGER_SECONDS):  # closing on unread input could lose the answer
                async for _ in client:
                    pass
            return
        async with server:
            await (server.send(head) if head else client.send(b"HTTP/1.1 200 Connected\r\n\r\n"))
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_relay, incoming, server)
                await _relay(server, client)
                tasks.cancel_scope.cancel()

    async def _connect(self, host: str, port: int) -> SocketStream:
        place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        if not self._domains.lists(host, port):  # before the lookup, which could itself carry data out
            raise self._forbid(f"{place} is not listed in `[sandbox] network`")
        try:
            with anyio.fail_after(_LOOKUP_SECONDS):
                addresses = await self._resolve(host, port)
        except (OSError, UnicodeError):
            raise _Refusal(HTTPStatus.BAD_GATEWAY, f"{host} could not be resolved") from None
        admitted = [address for address in addresses if self._domains.admits(address, port)]
        if addresses and not admitted:
            raise self._forbid(
                f"{place} resolves to {addresses[0]}, which is not public, "
                "and `[sandbox] network` does not list that address"
            )
        for address in admitted:  # by address, since a second lookup could answer differently
            with suppress(OSError), anyio.fail_after(_CONNECT_SECONDS):
                return await anyio.connect_tcp(address, port)
        raise _Refusal(HTTPStatus.BAD_GATEWAY, f"{place} did not accept a connection")

    def _forbid(self, reason: str) -> _Refusal:
        self._on_refusal(reason)
        return _Refusal(HTTPStatus.FORBIDDEN, reason)


async def _read_request(incoming: BufferedByteReceiveStream) -> tuple[str, int, bytes]:
    """The destination, and the head to send there, which is empty for a tunnel."""
    head = None
    with suppress(anyio.DelimiterNotFound), anyio.fail_after(_HEAD_SECONDS):
        head = await incoming.receive_until(b"\r\n\r\n", MAX_HEAD_BYTES)
    if head is None or len(head) > MAX_HEAD_BYTES:
        raise _Refusal(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, f"the limit is {MAX_HEAD_BYTES} bytes")
    malformed = _Refusal(HTTPStatus.BAD_REQUEST, "this proxy takes CONNECT host:port, or an http:// URL")
    if not (request := _REQUEST.fullmatch(head.decode("latin-1"))):
        raise malformed
    try:
        host, port = split_authority(request["tunnel"] or request["site"])
    except ValueError:
        raise malformed from None
    if request["tunnel"]:
        return host, port or 443, b""
    # One request a connection, since the client's next could be for another host.
    lines = [
        f"{request['method']} /{(request['path'] or '').removeprefix('/')} {request['version']}",
        f"Host: {request['site']}",
        "Connection: close",
        *(
            line
            for line in request["headers"].split("\r\n")[1:]
            if not line.lower().startswith(_REPLACED_HEADERS)
        ),
    ]
    return host, port or 80, "\r\n".join([*lines, "", ""]).encode("latin-1")


async def _relay(source: ByteReceiveStream, sink: SocketStream) -> None:
    with suppress(*_BROKEN):
        async for chunk in source:
            await sink.send(chunk)
    with suppress(*_BROKEN):
        await sink.send_eof()
