import json
import socket

import pytest
from anyio import to_thread

from agentd.api import HostOptions, Settings, UsageError
from agentd.config import check_servable
from agentd.http.addresses import bound, url_of
from agentd.http.hosted import open_hosted
from agentd.http.server import serving
from tests.http.support import TOKEN, Wire, configure, reload, serve, start_of
from tests.http.toy import Toy
from tests.support.waiting import until


def test_everything_but_health_needs_the_token(wire):
    for given in (None, "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", TOKEN, "Bearer é"):
        assert wire.get("/health", Authorization=given).status == 200
        for line in ("POST /executions:start", "GET /executions/a/events/stream", "GET /x", "POST /health"):
            assert wire.send(*line.split(), Authorization=given).error == (401, "UNAUTHORIZED")
    assert wire.get("/x", Authorization=f"bearer {TOKEN}").status == 404
    with wire.open("GET", "/metrics", Authorization=None) as response:
        assert (response.status, response.getheader("WWW-Authenticate")) == (401, "Bearer")
        assert response.getheader("Fenced-Runtime-Interface") is None


def test_host_and_origin(wire):
    for host in ("localhost:1", "[::1]", "agents.TEST:443"):
        assert wire.get("/health", Host=host).status == 200
    for host in ("other.test", "localhost.other.test", "127.0.0.1@other.test", "agents.test.other.test"):
        assert wire.get("/health", Host=host).error == (403, "FORBIDDEN")
    assert wire.get("/health", Origin="https://ui.test").status == 200
    for origin in ("null", "http://ui.test", wire.url):
        assert wire.post("/executions:start", start_of("a"), Origin=origin).error == (403, "FORBIDDEN")


def test_a_body_is_bounded_before_it_is_read_or_parsed(daemon):
    announced = daemon.post("/executions:start", None, **{"Content-Length": str(1 << 40)})
    chunked = daemon.post("/executions:start", iter([b" " * (1 << 20)] * 3))
    assert [answer.body["detail"] for answer in (announced, chunked)] == ["the body is over 2 MiB"] * 2


def test_callers_reach_no_session_by_its_own_id(shared, daemon):
    shared.server.add("Private.", "Other.")
    shared.client.run("Go.", shared.cwd, session_id="mine", turn_id="mine")
    assert daemon.get("/executions/mine/events").status == 404
    assert daemon.run("mine")["output"]["text"] == "Other."
    assert "Private." not in json.dumps(shared.server.requests[-1].body)
    session = daemon.events("mine")[0]["payload"]["turn_id"]
    assert daemon.get(f"/executions/{session}/result").status == 404


def _closed(connection):
    try:
        return b"".join(iter(lambda: connection.recv(1 << 20), b""))
    except ConnectionResetError:
        return b""


def test_slow_and_idle_connections_are_dropped(host):
    wire = host(io_timeout=0.3)
    head = f"POST /v1/executions:start HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
    with wire.socket() as silent, wire.socket() as half_a_head, wire.socket() as half_a_body:
        half_a_head.sendall(head.encode())
        half_a_body.sendall(f"{head}Content-Length: 9\r\n\r\n{{".encode())
        assert (_closed(silent), _closed(half_a_head)) == (b"", b"")
        assert b"REQUEST_TIMEOUT" in _closed(half_a_body)


def test_a_client_that_does_not_read_loses_its_place(host):
    wire = host(io_timeout=0.5, max_connections=1)

    def has_room():
        try:
            return wire.start("a", input={"events": 100, "size": 200_000, "blockUntilStopped": True})
        except OSError:
            return False

    def streaming():
        connection = wire.socket()
        request = (
            f"GET /v1/executions/a/events/stream HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}"
        )
        try:
            connection.sendall(f"{request}\r\n\r\n".encode())
            if connection.recv(1):
                return connection
        except OSError:
            pass
        return connection.close()

    has_room()
    with until(streaming):
        assert until(has_room).status == 200


def test_connections_are_counted(host):
    wire = host(max_connections=1)
    with wire.socket(), wire.socket() as second:
        second.settimeout(20)  # under io_timeout
        assert _closed(second) == b""


@pytest.mark.parametrize(
    ("config", "complaint"),
    [
        ({"http": {"listen": "0.0.0.0:1", "auth": "none"}}, "only loopback"),
        ({"http": {"auth": "none", "token_env": "T"}}, "remove one"),
        ({"http": {"cwd": "/a", "workspace_root": "/b"}}, "remove one"),
        ({"http": {"secrets": ["AGENTD_HTTP_TOKEN"]}}, "http.secrets would give commands"),
        ({"http": {"token_env": "T"}, "sandbox": {"env": ["T"]}}, "sandbox.env would give commands"),
    ],
)
def test_configs_that_cannot_be_served(config, complaint):
    with pytest.raises(UsageError, match=complaint):
        check_servable(Settings(**config | {"http": {"listen": "127.0.0.1:1", **config["http"]}}))


@pytest.mark.parametrize("listen", ["8088", ":8088", "localhost", "::1:80", "a:99999", "http://a:1"])
def test_a_bad_address(listen):
    with pytest.raises(ValueError, match=r"like 127\.0\.0\.1:8088"):
        Settings(http={"listen": listen})


def test_what_stops_the_daemon_at_its_start(site):
    def complaint(token=TOKEN, **http):
        configure(site, http)
        ended = site.agentd("serve", env={"AGENTD_HTTP_TOKEN": token})
        assert ended.returncode == 2
        return ended.stderr

    assert "needs a token: set AGENTD_HTTP_TOKEN" in complaint(token="")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        listen = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"cannot serve HTTP on {listen}: Address already in use" in complaint(listen=listen)
    assert "cannot work in http.workspace_root" in complaint(workspace_root=str(site.home / "work"))


def test_a_reload_reads_the_token_again_and_keeps_the_port(site):
    (credentials := site.folder / "credentials").mkdir()
    (file := credentials / "AGENTD_HTTP_TOKEN").write_text("first\n")
    configure(site)
    url = serve(site, token=None, CREDENTIALS_DIRECTORY=str(credentials)).url

    def admitted():
        return [
            token for token in ("first", "second", None) if Wire(url, token=token).get("/x").status == 404
        ]

    assert admitted() == ["first"]
    file.write_text("second")
    assert (reload(site), admitted()) == (True, ["second"])
    file.unlink()
    assert (reload(site), admitted()) == (False, ["second"])
    configure(site, {"auth": "none", "listen": "localhost:0"})
    assert (reload(site), admitted()) == (True, ["first", "second", None])
    assert '"key": "http.listen"' in site.log.read_text()


async def test_metrics_are_served_if_there_are_any():
    class Counted:
        async def render(self):
            return b"turns 1\n", "text/plain; version=0.0.4"

    def fetch():
        with Wire(url_of(listener)).open("GET", "/metrics") as response:
            return response.status, response.getheader("Content-Type"), response.read()

    options, metrics = HostOptions(token=TOKEN), None
    with bound("127.0.0.1:0") as listener:
        async with (
            open_hosted(Toy(), options) as hosted,
            serving(hosted, listener, lambda: options, lambda: metrics),
        ):
            assert (await to_thread.run_sync(fetch))[0] == 404
            metrics = Counted()
            assert await to_thread.run_sync(fetch) == (200, "text/plain; version=0.0.4", b"turns 1\n")
