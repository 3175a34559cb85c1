"""Certificates, and a gateway that guards a gRPC server with them, as a hosted Temporal's does."""

import asyncio
import ssl
import subprocess
from contextlib import contextmanager, suppress
from functools import partial

import hpack
from anyio.from_thread import start_blocking_portal

SERVER_NAME = "temporal.test"
_PREFACE_BYTES, _HEADERS, _ENDS_ALL = 24, 1, 5  # of HTTP/2
_UNAUTHENTICATED = {":status": "200", "content-type": "application/grpc", "grpc-status": "16"}


class Authority:
    def __init__(self, folder, name):
        self._folder, self._name = folder, name
        self.cert, self._key = self._make(name)

    def issue(self, name):
        """The paths of a certificate and of its key."""
        signed = ("-CA", self.cert, "-CAkey", self._key, "-addext", "basicConstraints=critical,CA:FALSE")
        return self._make(f"{self._name}-{name}", *signed, "-addext", f"subjectAltName=DNS:{name}")

    def _make(self, name, *options):
        cert, key = (str(self._folder / f"{name}.{kind}") for kind in ("pem", "key"))
        request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split()
        files = ("-subj", f"/CN={name}", "-out", cert, "-keyout", key)
        subprocess.run([*request, *files, *options], check=True, capture_output=True)
        return cert, key


class Gateway:
    def __init__(self, port, key):
        self._port, self._key = port, key
        self.address, self.calls = "", []  # the headers of each

    async def serve(self, reader, writer):
        answers, requests = await asyncio.open_connection("127.0.0.1", self._port)
        sides = [
            asyncio.create_task(one) for one in (self._ask(reader, requests, writer), _copy(answers, writer))
        ]
        with suppress(asyncio.CancelledError):
            await asyncio.wait(sides, return_when=asyncio.FIRST_COMPLETED)
        for side, end in zip(sides, (requests, writer), strict=True):
            side.cancel()
            end.transport.abort()

    async def _ask(self, reader, server, client):
        decoder, is_refused = hpack.Decoder(), False
        with suppress(OSError, asyncio.IncompleteReadError):
            server.write(await reader.readexactly(_PREFACE_BYTES))
            while True:
                head = await reader.readexactly(9)
                body, stream = await reader.readexactly(int.from_bytes(head[:3])), head[5:]
                if head[3] == _HEADERS:
                    self.calls.append(dict(decoder.decode(body)))
                    is_refused = self._key and self.calls[-1].get("authorization") != f"Bearer {self._key}"
                    if is_refused:
                        block = hpack.Encoder().encode(_UNAUTHENTICATED)
                        client.write(len(block).to_bytes(3) + bytes([_HEADERS, _ENDS_ALL]) + stream + block)
                if not (is_refused and any(stream)):
                    server.write(head + body)


async def _copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)


@contextmanager
def tls_gateway(port, authority, key):
    """In front of that port of loopback. It wants the key, and a certificate from the authority."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*authority.issue(SERVER_NAME))
    context.set_alpn_protocols(["h2"])
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(authority.cert)
    gateway = Gateway(port, key)
    with start_blocking_portal() as portal:
        server = portal.call(partial(asyncio.start_server, gateway.serve, "127.0.0.1", 0, ssl=context))
        gateway.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        yield gateway
        portal.call(server.close)
