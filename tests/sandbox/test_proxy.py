"""The proxy for listed domains. Every name here leads to the test's own server, or nowhere."""

import http.server
import os
import socket
import threading
from contextlib import AsyncExitStack, asynccontextmanager

import anyio
import pytest

from adapters.sandbox import proxy
from adapters.sandbox.domains import Domains
from tests.sandbox.support import (
    BUBBLEWRAPS,
    LANDLOCKS,
    WITH_PYTHON,
    Shell,
    python,
    require,
    until,
    working_sandbox,
)


class Echo(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.wfile.write(f"HTTP/1.0 200 OK\r\n\r\n{self.requestline}\n{self.headers}".encode() + body)

    do_POST = do_GET


@pytest.fixture
def port():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server.server_port
        server.shutdown()
        thread.join()


class Names(list):
    """A resolver that remembers what it was asked."""

    async def __call__(self, host, port):
        self.append(host)
        if host.startswith("absent."):
            raise socket.gaierror
        return ["127.0.0.1"]


@asynccontextmanager
async def serving(*entries, names=None):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        address = listening.getsockname()
        async with anyio.create_task_group() as tasks:
            server = proxy.Proxy(Domains(entries), Names() if names is None else names, lambda _: None)
            tasks.start_soon(server.serve, listening)
            yield address
            tasks.cancel_scope.cancel()


async def exchange(address, request):
    async with await anyio.connect_tcp(*address) as stream:
        await stream.send(request.encode("latin-1"))
        return b"".join([chunk async for chunk in stream]).decode()


@pytest.mark.parametrize(
    ("host", "port", "listed"),
    [
        ("example.test", 443, True),
        ("example.test", 80, True),
        ("example.test", 22, False),
        ("www.example.test", 443, False),
        ("a.b.wild.test", 443, True),
        ("wild.test", 443, False),
        ("notwild.test", 443, False),
        ("a.wild.test.other.test", 443, False),
        ("ported.test", 8443, True),
        ("ported.test", 443, False),
        ("::1", 81, True),
    ],
)
def test_what_a_list_names(host, port, listed):
    domains = Domains(["Example.test.", "*.wild.test", "ported.test:8443", "[0::1]:81"])
    assert domains.lists(host, port) == listed


@pytest.mark.parametrize(
    "entry", ["", "*", "*.", "a.*.test", "https://a.test", "a.test/x", "a.test:0", "é.test"]
)
def test_a_bad_entry_is_named(entry):
    with pytest.raises(OSError, match=r"`\[sandbox\] network` lists .* not a domain"):
        Domains([entry])


@pytest.mark.parametrize(
    "address",
    "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 :: ::1 fe80::1 "
    "fd00::1 ff0e::1 ::ffff:10.1.2.3 ::10.1.2.3 64:ff9b::10.1.2.3 2002:a01:203::".split(),
)
def test_a_name_may_not_lead_to_an_address_that_is_not_public(address):
    assert not Domains(["example.test"]).admits(address, 443)


def test_it_may_lead_to_a_public_address_or_a_listed_one():
    domains = Domains(["10.1.2.3", "localhost:8080"])
    assert all(
        domains.admits(address, 443) for address in ("11.1.2.3", "2a00::1", "64:ff9b::11.1.2.3", "10.1.2.3")
    )
    assert domains.admits("127.0.0.1", 8080)
    assert not any(
        domains.admits(*place) for place in (("127.0.0.1", 443), ("10.1.2.3", 22), ("10.0.0.1", 8080))
    )


async def test_a_plain_request_goes_on_with_its_body_and_the_urls_host(port):
    async with serving(f"site.test:{port}", f"localhost:{port}") as address:
        head = f"POST http://site.test:{port}/a?b HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: x\r\n"
        answer = await exchange(address, head + "Content-Length: 300000\r\n\r\n" + "z" * 300_000)
    assert f"POST /a?b HTTP/1.1\nHost: site.test:{port}\nConnection: close\n" in answer
    assert answer.count("z") == 300_000
    assert "other.test" not in answer


async def test_a_tunnel_keeps_what_was_sent_early(port):
    async with serving(f"localhost:{port}") as address:
        answer = await exchange(
            address, f"CONNECT localhost:{port} HTTP/1.1\r\n\r\nGET /early HTTP/1.0\r\n\r\n"
        )
    assert answer.startswith("HTTP/1.1 200 Connected\r\n\r\nHTTP/1.0 200 OK\r\n\r\nGET /early")


@pytest.mark.parametrize(
    ("line", "answer", "looked_up"),
    [
        (
            "CONNECT other.test:{} HTTP/1.1",
            "403 Forbidden: other.test:{} is not listed in `[sandbox] network`",
            0,
        ),
        ("GET http://127.0.0.1:{}/ HTTP/1.1", "403", 0),
        ("CONNECT a.site.test:{} HTTP/1.1", "403 Forbidden: a.site.test:{} resolves to 127.0.0.1", 1),
        ("CONNECT absent.site.test:{} HTTP/1.1", "502", 1),
        ("GET http://a.site.test:{}@other.test/ HTTP/1.1", "400", 0),
        ("GET http://a.site.test:{}/ HTTP/1.1\r\nA: b\nHost: other.test", "400", 0),
        ("GET / HTTP/1.1", "400", 0),
        ("\xff\0", "400", 0),
        ("GET http://a.site.test:{}/ HTTP/1.1\r\nA: " + "a" * 200_000, "431", 0),
    ],
    ids=range(9),
)
async def test_refusals_say_why(port, line, answer, looked_up):
    names = Names()
    async with serving(f"*.site.test:{port}", names=names) as address:
        assert (await exchange(address, line.format(port) + "\r\n\r\n")).startswith(
            f"HTTP/1.1 {answer.format(port)}"
        )
    assert len(names) == looked_up


async def test_connections_beyond_the_limit_wait_their_turn(port, monkeypatch):
    monkeypatch.setattr(proxy, "MAX_CONNECTIONS", 1)
    request = f"CONNECT localhost:{port} HTTP/1.1\r\n\r\n".encode()
    async with serving(f"localhost:{port}") as address, AsyncExitStack() as stack:
        first, second = [await stack.enter_async_context(await anyio.connect_tcp(*address)) for _ in range(2)]
        await second.send(request)
        await first.send(request)
        assert b"200" in await first.receive()
        with anyio.move_on_after(0.1):
            pytest.fail(f"served beyond the limit: {await second.receive()}")
        await first.aclose()
        assert b"200" in await second.receive()


@pytest.mark.parametrize("kind", [*BUBBLEWRAPS, *LANDLOCKS])
async def test_a_command_reaches_listed_names_and_only_through_the_proxy(kind, root, port):
    require("curl")
    shell = Shell(await working_sandbox(kind, resolver=Names()), root)
    network = (f"site.test:{port}", f"127.0.0.1:{port}")
    script = f"curl -sS http://site.test:{port}/plain && curl -sSp http://site.test:{port}/tunnel"
    output = await shell.succeeds(f"{script} && ! (: > /dev/tcp/127.0.0.1/{port})", network=network)
    assert "GET /plain" in output
    assert "GET /tunnel" in output
    output = await shell.fails(f"curl -sp http://other.test:{port}/", network=network)
    assert f"other.test:{port} is not listed in `[sandbox] network`" in output


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
async def test_the_proxy_ends_with_its_command(shell, port):
    leave_open = python(f"""
import os, socket
tunnel = socket.create_connection(("127.0.0.1", int(os.environ["HTTPS_PROXY"].rpartition(":")[2])))
tunnel.send(b"CONNECT 127.0.0.1:{port} HTTP/1.1\\r\\n\\r\\n")
assert b"200" in tunnel.recv(99)
""")
    before = len(os.listdir("/proc/self/fd"))
    await shell.succeeds(leave_open, env=WITH_PYTHON, network=(f"127.0.0.1:{port}",))
    await until(lambda: len(os.listdir("/proc/self/fd")) <= before)
