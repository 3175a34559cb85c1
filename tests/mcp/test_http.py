import asyncio
import json
import logging
import socket
from contextlib import asynccontextmanager

import anyio
import pytest
import uvicorn
from aiohttp import web
from mcp.server.mcpserver import MCPServer

from adapters.mcp.connection import Connection
from adapters.mcp.launch import Declared, Launch
from adapters.mcp.variables import Secrets
from ports.mcp import McpServerSettings
from tests.mcp.support import DONE, nested, offered, results, texts, tool, use, warnings
from tests.support.waiting import eventually

TOKEN = "secret-0123456789"


def config(url):
    server = {"url": url + "?key=${TOKEN}", "headers": {"Authorization": "Bearer ${TOKEN}"}}
    return {"mcp": {"servers": {"fake": server}, "wait": 60}}


@pytest.fixture(autouse=True)
def token(monkeypatch, clean_environment):
    monkeypatch.setenv("TOKEN", TOKEN)


class Mock:
    def __init__(self, *, modern=False, token=TOKEN, streams=False, more=()):
        self.streams, self.more = streams, more
        self.modern, self.token, self.sessions, self.called = modern, token, 0, []

    @asynccontextmanager
    async def serving(self):
        app = web.Application()
        app.router.add_post("/mcp", self.handle)
        await (runner := web.AppRunner(app, access_log=None)).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        try:
            yield f"http://127.0.0.1:{runner.addresses[0][1]}/mcp"
        finally:
            await runner.cleanup()

    async def handle(self, request):
        def reply(headers=None, **body):
            text = json.dumps({"jsonrpc": "2.0", "id": message["id"], **body})
            if self.streams:
                return web.Response(
                    text=f"data: {text}\r\n\r\n", content_type="text/event-stream", headers=headers
                )
            return web.json_response(text=text, headers=headers)

        message = await request.json()
        method, fresh = message["method"], {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return web.Response(status=401)
        if method == "initialize" and self.modern:
            return reply(error={"code": -32601, "message": "Method not found"})
        if method == "server/discover":
            return reply(result={"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}, **fresh})
        if method == "initialize":
            self.sessions += 1
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "mock", "version": "1"}}
            return reply(
                {"mcp-session-id": str(self.sessions)}, result={"protocolVersion": "2025-06-18", **about}
            )
        if not self.modern and request.headers["mcp-session-id"] != str(self.sessions):
            return web.Response(status=404)
        if method == "tools/list":
            return reply(
                result={"tools": [*map(tool, ("ok", "forget", "drop", "flood")), *self.more], **fresh}
            )
        if method != "tools/call":
            return web.Response(status=202)
        self.called.append(name := message["params"]["name"])
        self.sessions += name == "forget"
        if name == "drop":
            request.transport.close()
        text = "x" * (17 << 20) if name == "flood" else name
        return reply(result={"content": [{"type": "text", "text": text}], "resultType": "complete"})


async def test_the_official_server(rig):
    official = MCPServer("official", log_level="CRITICAL")

    @official.tool()
    def add(a: int, b: int) -> int:
        return a + b

    server = uvicorn.Server(uvicorn.Config(official.streamable_http_app(), log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        serving = asyncio.ensure_future(server.serve([listener]))
        try:
            await eventually(lambda: server.started)
            await rig.run(use("add", a=2, b=3), use("add", a="x"), DONE, config=config(url))
        finally:
            server.should_exit = True
            with anyio.fail_after(30):
                await serving
    good, bad = results(rig.events)
    assert (good.text, good.is_error, bad.is_error) == ("5", False, True)


async def test_a_server_with_no_handshake(rig):
    async with Mock(modern=True).serving() as url:
        await rig.run(use("ok"), DONE, config=config(url))
    assert texts(rig.events) == ["ok"]


async def test_faults_fail_one_call_which_is_never_repeated(rig):
    script = map(use, ("forget", "ok", "ok", "drop", "flood", "ok"))
    async with (mock := Mock()).serving() as url:
        await rig.run(*script, DONE, config=config(url))
    _, lost, again, dropped, flooded, last = texts(rig.events)
    assert "no longer knows this session" in lost
    assert "may have had its effect" in dropped
    assert "over 16 MiB" in flooded
    assert (again, last, mock.called) == ("ok", "ok", ["forget", "ok", "drop", "flood", "ok"])


@pytest.mark.parametrize("streams", [False, True])
async def test_a_schema_of_any_depth_costs_only_its_tool(rig, streams):
    async with Mock(streams=streams, more=[tool("deep", nested(110))]).serving() as url:
        await rig.run(DONE, config=config(url))
    assert len(offered(rig.server.requests[0])) == 4
    assert "'deep' is left out" in warnings(rig.events)


async def test_loopback_traffic_skips_the_proxy(rig, monkeypatch):
    seen = []

    async def note(request):
        seen.append(request.raw_path)
        return web.Response()

    collector, proxy = Mock(), Mock()
    collector.handle = proxy.handle = note
    async with Mock().serving() as url, collector.serving() as spans, proxy.serving() as proxy_url:
        for name in ("HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy_url.removesuffix("/mcp"))
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", spans)
        await rig.run(use("ok"), DONE, config=config(url))
    assert (texts(rig.events), set(seen)) == (["ok"], {"/mcp"})  # a proxy is sent the whole URL


async def test_the_libraries_log_no_url_and_are_not_silenced(rig, caplog):
    caplog.set_level(logging.DEBUG)
    async with Mock().serving() as url:
        await rig.run(use("ok"), DONE, config=config(url))
    logging.getLogger("client").info("the program's own")
    assert texts(rig.events) == ["ok"]
    assert TOKEN not in caplog.text
    assert "the program's own" in caplog.text


async def test_calls_do_not_wait_for_one_anothers_connections():
    count = 101  # one more than httpx2's own limit
    together = asyncio.Barrier(count)

    class Slow(Mock):
        async def handle(self, request):
            if (await request.json())["method"] == "tools/call":
                await together.wait()
            return await super().handle(request)

    async with (mock := Slow()).serving() as url:
        settings = McpServerSettings(url=url, headers={"Authorization": f"Bearer {TOKEN}"})
        connection = Connection(Launch(Declared("fake", settings), settings, Secrets(settings, {}), {}))
        async with connection.open():
            await connection.greet()
            try:
                await asyncio.gather(*(connection.call("ok", {}, None) for _ in range(count)))
            finally:
                await together.abort()
    assert len(mock.called) == count


async def test_a_refusal_names_its_status_and_no_secret(rig, caplog):
    async with Mock(token="another").serving() as url:
        await rig.run(DONE, config=config(url))
    assert "HTTP 401; check its headers" in warnings(rig.events)
    assert TOKEN not in warnings(rig.events) + caplog.text
