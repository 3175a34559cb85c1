"""Every name here leads to the test's own server, on loopback, or nowhere."""

import socket
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from adapters.media.converter import ChildMedia
from adapters.web.fetch import WebFetch
from ports.web import WebSettings
from tests.tools.conftest import Bench


class Web:
    def __init__(self, root):
        self.bench = Bench(root)
        self.pages, self.requests, self.lookups = {}, [], []
        self.configure(private_hosts=["*.test"])

    def configure(self, **settings):
        self.bench.tools["web_fetch"] = WebFetch(WebSettings(**settings), ChildMedia(), self._resolve)

    @asynccontextmanager
    async def serving(self, tls=None):
        runner = web.ServerRunner(web.Server(self._answer, handler_cancellation=True), shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        self.port = runner.addresses[0][1]
        try:
            yield self
        finally:
            await runner.cleanup()

    def url(self, path="/", host="a.test"):
        return f"http://{host}:{self.port}{path}"

    def put(self, path, body=b"", kind="text/plain", status=200, **headers):
        async def page(request):
            return web.Response(body=body, status=status, headers={"Content-Type": kind, **headers})

        self.pages[path] = page

    async def fetch(self, path="/", host="a.test"):
        return await self.bench.call("web_fetch", url=self.url(path, host))

    async def body(self, path="/", host="a.test"):
        return (await self.fetch(path, host)).text.partition("\n\n")[2]

    async def error(self, path="/", host="a.test"):
        return await self.bench.error("web_fetch", url=self.url(path, host))

    async def _resolve(self, host, port):
        self.lookups.append(host)
        if host == "missing.test":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return ["127.0.0.1"]

    async def _answer(self, request):
        self.requests.append(request)
        return await self.pages[request.path](request)


@pytest.fixture
async def origin(tmp_path):
    async with Web(tmp_path).serving() as served:
        yield served
