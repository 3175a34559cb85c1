import gzip
import ssl
import subprocess

import anyio
import pytest
from aiohttp import web

from adapters.web import content
from ports.tools import Action, ToolError
from tests.media.samples import opened, pdf, plain, words
from tests.web.conftest import Web


async def test_the_plan_names_the_host_and_looks_nothing_up(origin):
    async def plan(url):
        return await origin.bench.plan("web_fetch", url=url)

    assert await plan("https://A.test./x") == Action("web_fetch", read_only=True, host="a.test")
    origin.configure(allowed_domains=["a.test"])
    assert (await plan("https://A.test./x")).approval == "allow"
    for allowed in (["a.test"], []):
        origin.configure(allowed_domains=allowed)
        with pytest.raises(ToolError, match=r"not in web\.allowed_domains"):
            await plan("https://b.test")
    assert origin.lookups == []


async def test_a_page_comes_as_markdown_from_the_address_that_was_judged(origin):
    origin.put("/a/b", b"<h1>Caf\xe9</h1><a href=c>next</a>", "text/html; charset=latin1")
    heading = f"{origin.url('/a/b')} (HTTP 200, text/html)"
    assert (await origin.fetch("/a/b")).text == f"{heading}\n\n# Café\n\n[next]({origin.url('/a/c')})"
    assert origin.lookups == ["a.test"]
    assert origin.requests[0].host == f"a.test:{origin.port}"


async def test_a_page_that_converts_too_slowly_comes_as_its_source(origin, monkeypatch):
    monkeypatch.setattr(content, "CONVERSION_SECONDS", 0.001)
    origin.put("/", b"<b>x</b>", "text/html")
    assert (await origin.body()).endswith("This is its source.]\n<b>x</b>")


async def test_no_cookie_proxy_or_netrc_is_used(origin, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login ana password dummy\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("http_proxy", origin.url(host="127.0.0.1"))
    origin.put("/", status=302, **{"Location": "/next", "Set-Cookie": "a=b"})
    origin.put("/next", b"arrived")
    assert await origin.body() == "arrived"
    assert [request.raw_path for request in origin.requests] == ["/", "/next"]
    assert not any({"Cookie", "Authorization"} & set(request.headers) for request in origin.requests)


@pytest.mark.parametrize("host", ["a.test", "localhost", "127.0.0.1", "0x7f.1"])
async def test_loopback_is_refused_unless_named(origin, host):
    origin.put("/", b"inside")
    origin.configure()
    assert "web.private_hosts" in await origin.error(host=host)
    assert origin.requests == []
    origin.configure(private_hosts=[f"127.0.0.1:{origin.port}"])
    assert await origin.body(host=host) == "inside"


async def test_a_redirect_to_another_host_needs_the_policy_the_list_and_a_fit_address(origin):
    asked = []

    async def permits(action):
        asked.append(action)
        return len(asked) > 1

    origin.put("/", status=307, Location=origin.url("/b", "b.test"))
    origin.put("/b", b"arrived")
    for origin.bench.context["permits"] in (None, permits):
        assert f"redirects to {origin.url('/b', 'b.test')}\nThat is another" in (await origin.fetch()).text
    assert asked == [Action("web_fetch", read_only=True, host="b.test")]
    origin.configure(private_hosts=["*.test"], allowed_domains=["a.test"])
    assert "not in web.allowed_domains" in await origin.error()
    assert "b.test" not in origin.lookups
    origin.configure(private_hosts=["a.test"])
    assert "web.private_hosts" in await origin.error()
    assert {request.path for request in origin.requests} == {"/"}
    origin.configure(private_hosts=["*.test"])
    assert await origin.body() == "arrived"


@pytest.mark.parametrize(
    ("location", "cause", "requests"),
    [("/", "more than 5 redirects", 6), ("file:///a", "must start with", 1), ("//u:p@a.test", "password", 1)],
)
async def test_a_bad_redirect_is_an_error(origin, location, cause, requests):
    origin.put("/", status=301, Location=location)
    assert cause in await origin.error()
    assert len(origin.requests) == requests


async def test_size_counts_after_decompression_and_time_is_bounded(origin):
    async def stall(request):
        await web.StreamResponse().prepare(request)
        await anyio.sleep_forever()

    origin.pages["/stall"] = stall
    origin.put("/fits", gzip.compress(b"a" * 100_000), **{"Content-Encoding": "gzip"})
    origin.put("/swells", gzip.compress(bytes(20_000_000)), **{"Content-Encoding": "gzip"})
    origin.put("/large", b"a" * 100_001)
    origin.configure(private_hosts=["a.test"], max_mb=0.1)
    assert await origin.body("/fits") == "a" * 100_000
    for path in ("/swells", "/large"):
        assert "larger than 0.1 MB" in await origin.error(path)
    origin.configure(private_hosts=["a.test"], timeout=0.05)
    assert "within 0.05 s" in await origin.error("/stall")


async def test_failures_are_explained(origin):
    async def break_off(request):
        response = web.StreamResponse(headers={"Content-Length": "100"})
        await response.prepare(request)
        await response.write(b"half")
        request.transport.close()
        return response

    origin.pages["/half"] = break_off
    origin.put("/garbled", b"not gzip", **{"Content-Encoding": "gzip"})
    origin.put("/gone", b"No such page", status=404)
    for path in ("/half", "/garbled"):
        assert "broken or incomplete" in await origin.error(path)
    assert "could not be resolved" in await origin.error(host="missing.test")
    gone = await origin.fetch("/gone")
    assert gone.is_error
    assert gone.text.endswith("(HTTP 404, text/plain)\n\nNo such page")


async def test_images_and_pdfs_are_known_by_their_content(origin):
    origin.put("/image", plain(), "application/octet-stream")
    origin.put("/paper", pdf(words("Abstract")), "application/pdf")
    origin.put("/binary", b"\0\1\2", "application/zip")
    assert opened(*(await origin.fetch("/image")).images).size == (40, 20)
    assert await origin.body("/paper") == "[Page 1]\nAbstract"
    assert "3 bytes of binary data" in await origin.error("/binary")


async def test_a_certificate_must_be_trusted_and_match_the_name(tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key -out cert"
    names = ["-subj", "/CN=a.test", "-addext", "subjectAltName=DNS:a.test"]
    subprocess.run([*make.split(), *names], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    async with Web(tmp_path).serving(tls) as origin:
        origin.put("/", b"safe")
        good, other = (f"https://{host}:{origin.port}/" for host in ("a.test", "b.test"))
        assert "certificate of a.test was refused" in await origin.bench.error("web_fetch", url=good)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
        origin.configure(private_hosts=["*.test"])
        assert (await origin.bench.text("web_fetch", url=good)).endswith("safe")
        assert "mismatch" in await origin.bench.error("web_fetch", url=other)
