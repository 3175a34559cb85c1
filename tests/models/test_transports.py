"""What the adapters assume of each SDK: its route, its headers, its pool and its errors."""

import asyncio
import gc
import logging
import socket
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from adapters.models.provider import resolve_provider
from adapters.models.transports.network import proxy_url, ssl_context
from ports.model import ModelError
from ports.providers import ProviderSettings
from tests.models.conftest import Client
from tests.models.replay import Answer
from tests.models.streams import event, opening, stream
from tests.models.support import KEY, request_for, user

# The SDKs' own transport passes a proxy's password in a way that aiohttp has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:.*(BasicAuth|proxy_auth).*:DeprecationWarning")

PATHS = {
    "openai-chat": "/prefix/chat/completions",
    "openai-responses": "/prefix/responses",
    "anthropic": "/prefix/v1/messages",
    "gemini": "/prefix/v1/models/m:streamGenerateContent?alt=sse",
}
AMBIENT = {
    **dict.fromkeys(("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"), "ambient"),
    **dict.fromkeys(
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "GEMINI_API_KEY"), "ambient"
    ),
    **dict.fromkeys(
        ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"),
        "X-Team: ambient\nAuthorization: ambient\nX-Api-Key: ambient\nuser-agent: ambient\nAccept: ambient",
    ),
    "GOOGLE_GENAI_USE_VERTEXAI": "true",
    "GOOGLE_GENAI_API_VERSION": "ambient",
    "GOOGLE_GENAI_CLIENT_MODE": "replay",
    "GOOGLE_CLOUD_PROJECT": "ambient",
}


@pytest.fixture
def ambient(monkeypatch):
    for name, value in AMBIENT.items():
        monkeypatch.setenv(name, value)


def credentials(request):
    return {
        name: value for name, value in request.headers.items() if "key" in name or name == "authorization"
    }


async def test_the_request_goes_under_the_base_url_with_its_key_headers_and_extras(connect, server, api):
    client = connect(
        api,
        base_url=f"{server.url}/prefix",
        headers={"X-Team": "blue"},
        extra_body={"routing": {"a": 1, "b": 1}},
        model={"extra_body": {"routing": {"b": 2}}},
    )
    await client.ask(stream(api, "Hi"))
    (request,) = server.requests
    assert request.target == PATHS[api]
    assert request.headers["x-goog-api-key" if api == "gemini" else "authorization"].endswith(KEY)
    assert (request.headers["x-team"], request.headers["content-type"]) == ("blue", "application/json")
    assert request.body["routing"] == {"a": 1, "b": 2}


async def test_a_query_in_the_base_url_comes_after_the_route(connect, server, api):
    await connect(api, base_url=f"{server.url}/prefix/?api-version=1&sig=a%2Bb").ask(stream(api, "Hi"))
    assert (
        server.requests[0].target == f"{PATHS[api]}{'&' if api == 'gemini' else '?'}api-version=1&sig=a%2Bb"
    )


async def test_a_gemini_base_url_may_end_with_the_api_version(connect, server):
    await connect("gemini", base_url=f"{server.url}/prefix/v1beta/").ask(stream("gemini", "Hi"))
    assert server.requests[0].target == PATHS["gemini"].replace("/v1/", "/v1beta/")


def test_google_is_asked_in_the_version_that_has_every_model():
    from adapters.models.transports.google_sdk import endpoint

    assert endpoint(resolve_provider("gemini", None, {}))[1] == "v1beta"


@pytest.mark.usefixtures("ambient")
@pytest.mark.parametrize("variable", ["P_KEY", None])
async def test_a_custom_provider_gets_nothing_from_the_operators_environment(connect, server, api, variable):
    await connect(api, api_key_env=variable, environ=AMBIENT).ask(stream(api, "Hi"))
    (request,) = server.requests
    assert "ambient" not in repr(request)
    assert bool(credentials(request)) == bool(variable)


async def test_the_key_can_go_in_another_header(connect, server, api):
    await connect(api, api_key_header="Api-Key").ask(stream(api, "Hi"))
    assert credentials(server.requests[0]) == {"api-key": KEY}


@pytest.mark.usefixtures("ambient")
@pytest.mark.parametrize(
    ("name", "api", "variable", "header"),
    [
        ("openai", "openai-responses", "OPENAI_BASE_URL", "openai-organization"),
        ("anthropic", "anthropic", "ANTHROPIC_BASE_URL", "x-team"),
        ("gemini", "gemini", "GOOGLE_GEMINI_BASE_URL", "x-goog-api-key"),
    ],
)
async def test_a_built_in_provider_honours_its_sdks_variables(
    make_router, server, name, api, variable, header
):
    router = make_router(environ={**AMBIENT, variable: server.url})
    await Client(router, server, f"{name}/m").ask(stream(api, "Hi"))
    assert server.requests[0].headers[header] == "ambient"


async def test_the_sdks_log_nothing_of_agentds_requests_but_are_not_silenced(connect, server, api, caplog):
    client = connect(api, api_key_header="X-Secret", base_url=f"{server.url}?key={KEY}")
    await client.ask(stream(api, "Hi"))
    caplog.set_level(logging.DEBUG)
    await client.ask(stream(api, "Hi"))
    assert caplog.messages == []
    for name in ("openai._base_client", "anthropic._base_client", "google_genai.models"):
        logging.getLogger(name).info("the program's own")
    assert len(caplog.messages) == 3


async def test_connecting_has_a_timeout_of_its_own(connect, api, monkeypatch):
    monkeypatch.setattr("adapters.models.transports.connections._CONNECT_TIMEOUT", 0.01)
    with socket.create_server(("127.0.0.1", 0)) as deaf:  # the handshake gets no answer
        client = connect(api, base_url=f"https://127.0.0.1:{deaf.getsockname()[1]}", idle_timeout=20)
        assert (await client.failure(b"")).kind == "unavailable"


async def test_steps_share_one_connection(client, server, api):
    for _ in range(3):
        await client.ask(stream(api, "Hi"))
    assert [request.connection for request in server.requests] == [1, 1, 1]


async def test_a_pooled_connection_that_the_server_closed_costs_no_attempt(client, server, api, monkeypatch):
    monkeypatch.setattr("adapters.models.transports.keep_alive._AT_ONCE", 60)
    for _ in range(3):
        await client.ask(Answer(stream(api, "Hi"), then="hang_up"))
    assert [request.connection for request in server.requests] == [1, 2, 3]


async def test_a_fresh_connection_that_breaks_is_not_tried_again(client, server):
    assert (await client.failure(Answer(None, then="drop"))).kind == "unavailable"
    assert len(server.requests) == 1


async def test_a_refused_connection_names_the_address(connect, api):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        failure = await connect(api, base_url=url).failure(b"")
    assert failure.kind == "unavailable"
    assert url in str(failure)


async def test_concurrent_requests_keep_their_own_bodies(client, server, api):
    prompts = [f"Prompt {number}." for number in range(20)]
    await asyncio.gather(*(client.ask(stream(api, "Hi"), [user(prompt)]) for prompt in prompts))
    assert all(sum(prompt.encode() in request.raw for request in server.requests) == 1 for prompt in prompts)


@pytest.mark.parametrize("headers_sent", [False, True])
async def test_a_cancel_closes_the_connection(client, server, api, headers_sent):
    server.add(Answer(opening(api, "Hel") if headers_sent else None, then="hold"))
    streaming = asyncio.Event()
    async with anyio.create_task_group() as group:
        group.start_soon(client.router.reply, request_for("p/m"), lambda *_: streaming.set())
        await (streaming if headers_sent else server.received).wait()
        group.cancel_scope.cancel()
    await server.client_left.wait()
    assert (await client.ask(stream(api, "Hi"))).message.text == "Hi"


async def test_a_slow_stream_outlives_the_idle_timeout(connect, server, api, monkeypatch):
    """Each delta moves the clock most of a timeout on, and only then is the next one sent."""
    client, loop, pace = connect(api, idle_timeout=1000), asyncio.get_running_loop(), asyncio.Semaphore()
    real_time, skipped = loop.time, []
    monkeypatch.setattr(loop, "time", lambda: real_time() + sum(skipped))

    def on_delta(channel, text):
        loop.call_soon(skipped.append, 900)
        loop.call_soon(pace.release)

    events, start = stream(api, *"abcde"), len(opening(api, "a"))
    server.add(
        Answer(
            [b"".join(events[:start]), *events[start : start + 3], b"".join(events[start + 3 :])], pace=pace
        )
    )
    assert (await client.router.reply(request_for("p/m"), on_delta)).message.text == "abcde"


async def test_no_task_is_left_behind(client, server, api):
    await client.ask(stream(api, "Hi"))
    await client.failure(Answer(event({"error": "Busy"}), then="hold"))
    await client.router.aclose()
    await server.client_left.wait()
    gc.collect(1)
    others = asyncio.all_tasks() - {asyncio.current_task()}
    assert not others or not (await asyncio.wait(others, timeout=30))[1]


async def test_the_proxy_variables_are_honoured(connect, server, api):
    proxy = server.url.replace("//", "//me:proxy-secret@")
    client = connect(api, base_url="http://models.invalid/prefix", environ={"HTTP_PROXY": proxy})
    await client.ask(stream(api, "Hi"))
    assert server.requests[0].target == f"http://models.invalid{PATHS[api]}"
    assert server.requests[0].headers["proxy-authorization"].startswith("Basic ")


async def test_a_proxy_that_refuses_a_tunnel_does_not_leak_its_password(connect, server, api):
    proxy = server.url.replace("//", "//me:proxy-secret@")
    client = connect(api, base_url="https://models.invalid", environ={"https_proxy": proxy})
    message = str(await client.failure(Answer(b"", 407)))
    assert server.requests[0].target == "models.invalid:443"
    assert "407" in message
    assert "proxy-secret" not in message


@pytest.mark.parametrize(
    ("base_url", "environ", "expected"),
    [
        ("https://a.example", {"HTTP_PROXY": "http://p"}, None),
        ("https://a.example", {"ALL_PROXY": "p:3128"}, "http://p:3128"),
        ("https://a.example", {"https_proxy": "http://p", "NO_PROXY": "other, .example"}, None),
        ("http://localhost:8080", {"http_proxy": "http://p"}, None),
        ("http://0.0.0.0:8080", {"http_proxy": "http://p"}, None),
        ("http://llama.localhost", {"http_proxy": "http://p"}, None),
    ],
)
def test_which_proxy_applies(base_url, environ, expected):
    assert (
        proxy_url(resolve_provider("p", ProviderSettings(api="gemini", base_url=base_url), environ))
        == expected
    )


@pytest.mark.parametrize("environ", [{"ALL_PROXY": "socks5://p"}, {"SSL_CERT_FILE": "/nowhere"}])
def test_an_unusable_network_variable_is_named(environ):
    provider = resolve_provider("p", ProviderSettings(api="gemini", base_url="https://a.example"), environ)
    with pytest.raises(ModelError, match=next(iter(environ))):
        (proxy_url if "ALL_PROXY" in environ else ssl_context)(provider)


LAZY_IMPORTS = """
import asyncio, sys, threading
import anyio.to_thread
from adapters.models.router import ModelRouter
from ports.providers import ProviderSettings as Table
from tests.models.replay import ReplayServer
from tests.models.streams import APIS, stream
from tests.models.support import request_for

HEAVY = {"openai", "anthropic", "google", "genai_prices", "aiohttp", "httpx2"}

class Spy:
    def find_spec(self, name, *_):
        if threading.current_thread() is threading.main_thread() and name.partition(".")[0] in HEAVY:
            print("on the loop:", name)

async def main():
    async with ReplayServer() as server:
        tables = {f"p{api}": Table(api=api, base_url=server.url, priced_as="openai") for api in APIS}
        router = ModelRouter(tables, {}, {}, {})
        print(HEAVY & set(sys.modules))
        sys.meta_path.insert(0, Spy())
        for api in APIS:
            server.add(stream(api, "Hi"))
            await router.reply(request_for(f"p{api}/gpt-4o"), lambda *_: None)
        await router.aclose()

asyncio.run(main())
"""


def test_sdks_are_imported_late_off_the_loop_and_close_cleanly():
    root = Path(__file__).parents[2]
    run = subprocess.run([sys.executable, "-c", LAZY_IMPORTS], cwd=root, capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("set()\n", "")
